import { describe, expect, test } from "vitest";
import { ALL_RIGHTS } from "../../shared/kubernetes/api/rights.ts";
import { batchJob } from "../builders/controllers.ts";
import { expectAction, expectOnlyReports } from "../builders/expect.ts";
import { Fleet, NO_DRIVER } from "../builders/fleet.ts";
import { every, Stream, stamp } from "../builders/stream.ts";

const NO_MAP = ["CreateContainerConfigError", 'configmap "settings" not found'];

/** So many jobs of one namespace, a second apart, each of which falls due three minutes later. */
function addDoomed(fleet: Fleet, namespace: string, count: number, from: number) {
  for (const at of every(1, from, from + count)) fleet.submit(at, "n0", { namespace }).pod.waits(at + 1, ...NO_MAP);
  return fleet;
}

const timesIn = ({ actions }, namespace: string) =>
  actions.filter(({ job }) => job.namespace === namespace).map(({ at }) => at);
const inWindows = (times: number[]) => [0, 1, 2].map((n) => times.filter((at) => Math.floor(at / 480) === n).length);

describe("a budget of 10 jobs in 8 minutes", () => {
  const policy = { budget: { jobs: 10, window: "8m" } };

  test("brakes a flood, and lets another namespace's one job through at once", async () => {
    const result = await addDoomed(addDoomed(new Fleet(), "flood", 40, 1), "other", 1, 100).play({
      policy,
      until: 1440,
    });
    expect(inWindows(timesIn(result, "flood"))).toEqual([8, 8, 8]);
    expect(timesIn(result, "other")).toEqual([expect.closeTo(283, -1)]);
  });

  test("is split between two floods, although one came first", async () => {
    const result = await addDoomed(addDoomed(new Fleet(), "early", 40, 1), "late", 20, 200).play({
      policy,
      until: 1440,
    });
    const [early, late] = ["early", "late"].map((namespace) => inWindows(timesIn(result, namespace)));
    expect([early.slice(1), late.slice(1)]).toEqual([
      [4, 4],
      [4, 4],
    ]);
  });

  test("is in the time that each job is promised", async () => {
    const { events, actions } = await addDoomed(new Fleet(), "flood", 30, 1).play({ policy, until: 2000 });
    const promised = new Map(events.filter(({ what }) => what === "stuck").map(({ job, plan }) => [job.uid, plan.at]));
    const errors = actions.map(({ job, at }) => (Date.parse(stamp(at)) - Date.parse(promised.get(job.uid))) / 1000);
    expect(errors).toHaveLength(30);
    expect(Math.max(...errors.map(Math.abs))).toBeLessThan(35);
  });
});

describe("a queued job", () => {
  const refusal = (busy: number) => `0/${busy} nodes are available: ${busy} Insufficient nvidia.com/gpu.`;

  test("causes no write after its report, however the scheduler's counts change", async () => {
    const fleet = new Fleet();
    for (const gpus of [2, 64]) {
      const { pod } = fleet.submit(1, undefined, { gpus });
      for (const [turn, at] of every(170, 1, 6 * 3600).entries()) pod.unschedulable(at, refusal(4 + (turn % 5)));
    }
    const result = await fleet.play({ until: 6 * 3600 });
    expectOnlyReports(result, "NeverFits", "Unschedulable");
    expect(result.writes.filter(({ at }) => at > result.events.at(-1).at)).toEqual([]);
  });

  test("is known to have recovered as soon as it starts", async () => {
    const fleet = new Fleet();
    fleet.submit(1, "n1").pod.unschedulable(1).waits(9000).runs(9005);
    expect((await fleet.play({ until: 9015 })).events).toMatchObject([{ what: "stuck" }, { what: "recovered" }]);
  });

  test("is failed at its start deadline, although nine teams wait at once", async () => {
    const fleet = new Fleet();
    for (const at of every(5, 1, 46)) fleet.submit(at, undefined).pod.unschedulable(at);
    const { actions } = await fleet.play({ until: 800, policy: { startDeadline: "12m" } });
    expect(actions.map(({ cause }) => cause)).toEqual(Array(9).fill("StartDeadlineExceeded"));
  });

  test("is failed when one more pod, after 30 that wait, lacks its ConfigMap", async () => {
    const stream = new Stream();
    const job = batchJob(stream, { pods: 31 });
    for (let index = 0; index < 30; index++) job.pod({ index }).unschedulable(2);
    job
      .pod({ index: 30 })
      .unschedulable(2)
      .waits(1500, ...NO_MAP);
    expectAction(await stream.play({ until: 1800 }), "failed", "ConfigMapMissing", [1680, 1700]);
  });
});

test("eight teams' pods on one broken node are no outage", async () => {
  const fleet = new Fleet();
  for (const at of every(7, 1, 57)) fleet.gang(at, "n0", ["n1", "n2"]);
  const { actions } = await fleet.play({ until: 420 });
  expect(actions).toMatchObject(Array(8).fill({ what: "replaced", message: expect.stringContaining(NO_DRIVER) }));
});

test("a namespace that was off for five hours is noticed within five minutes of being switched on", async () => {
  const stream = new Stream();
  stream.namespace("team", { "unstick.dev/mode": "off" });
  stream.namespace("team", { "unstick.dev/mode": "enforce" }, 18_000);
  batchJob(stream)
    .pod()
    .waits(2, ...NO_MAP);
  expectAction(await stream.play({ until: 19_000 }), "failed", "ConfigMapMissing", [18_180, 18_480]);
});

test("without the right to read its Lease, it reports and does not act", async () => {
  const fleet = addDoomed(new Fleet(), "team", 1, 5).meanwhile(0, ({ host }) => {
    host.rights = async () => ({ ...ALL_RIGHTS, controlLease: false });
  });
  const result = await fleet.play({ until: 1200 });
  expectOnlyReports(result, "ConfigMapMissing");
  expect(result.incidents[0].status.plan.blockers).toMatchObject([{ rule: "noLease" }]);
});

test("a job that is seen 40 seconds after its pod is judged at once", async () => {
  const stream = new Stream();
  const job = batchJob(stream, { at: 40 });
  job
    .pod({ at: 0 })
    .waits(1, "InvalidImageName", 'Failed to apply default image tag "A:b:c": invalid reference format');
  expectAction(await stream.play({ until: 300 }), "failed", "InvalidImage", [55, 60]);
});

test("a stuck job whose namespace is deleted is not said to run", async () => {
  const stream = new Stream();
  const metadata = { name: "team", uid: "team", deletionTimestamp: stamp(100) };
  stream.emit(100, { apiVersion: "v1", kind: "Namespace", metadata });
  const job = batchJob(stream);
  job
    .pod()
    .waits(2, ...NO_MAP)
    .deleted(101);
  stream.emit(130, job.object, true);
  const { events } = await stream.play({ until: 400 });
  expect(events).toMatchObject([{ what: "stuck" }, { what: "recovered", outcome: "deleted" }]);
});
