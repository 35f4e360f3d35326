import { describe, expect, test } from "vitest";
import { JOBS } from "../../shared/kinds/batch-job.ts";
import { ApiError } from "../../shared/kubernetes/api/cluster.ts";
import { ALL_RIGHTS } from "../../shared/kubernetes/api/rights.ts";
import { INCIDENTS, PODS } from "../../shared/kubernetes/objects/resource.ts";
import { REQUEUED } from "../../shared/requeue/mark.ts";
import { batchJob, kubeflowJob } from "../builders/controllers.ts";
import { expectAction, expectOnlyReports } from "../builders/expect.ts";
import { Fleet, NO_DRIVER } from "../builders/fleet.ts";
import { notFound, pullFailsThenWorks, quick, UNAVAILABLE } from "../builders/kubelet.ts";
import { Monitored, SPINS, TRAINS } from "../builders/signals.ts";
import { Stream, stamp } from "../builders/stream.ts";

const HOUR = 3600;
const play = (stream, options = {}) => stream.play({ requeues: true, ...options });
const secondsOf = (time) => Math.round((Date.parse(time) - Date.parse(stamp(0))) / 1000);
const timesOf = ({ actions }, kind) => actions.filter(({ what }) => what === kind).map(({ at }) => at);
const suspensions = ({ writes }) =>
  writes.filter(({ body }) => body?.spec?.suspend !== undefined).map(({ at, body }) => [at, body.spec.suspend]);

/** Its image has been missing since second 4, so it is first requeued at 95 and retried at 155. */
function typo(options) {
  const stream = new Stream();
  const job = batchJob(stream, options);
  job.pod().pullFails(notFound(), { detailed: true });
  return { stream, job };
}

/** Another client changes the job as it is in the cluster. */
const edit = (stream, at, change) =>
  stream.meanwhile(at, ({ cluster }) => {
    const job = structuredClone(cluster.table(JOBS).select({})[0]);
    change(job);
    cluster.put(JOBS, job);
  });

describe("a job whose image is missing", () => {
  test("is freed after its grace, retried ever more slowly, and failed after patience", async () => {
    const result = await play(typo().stream);
    const requeues = result.actions.filter(({ what }) => what === "requeued");
    expect(requeues.map(({ requeued }) => requeued.count)).toEqual([1, 2, 3, 4, 5, 6]);
    expect(requeues[0].at).toBe(95);
    const waits = requeues.map(({ at, requeued }) => secondsOf(requeued.retryAt) - at);
    expect(waits.slice(0, 5)).toEqual([60, 120, 240, 480, 600]);
    expect(result.actions.at(-1)).toMatchObject({ what: "failed", cause: "ImageNotFound", at: 95 + 1800 + 2 });
    expect(result.events.map(({ what }) => what)).not.toContain("recovered");
  });

  test("is told beforehand when it will be requeued and failed, and then how to try at once", async () => {
    const { events, notices } = await play(typo().stream, { until: 100 });
    expect(events[0].plan).toEqual({ action: "fail", requeueAt: expect.any(String), at: expect.any(String) });
    expect([events[0].plan.requeueAt, events[0].plan.at].map(secondsOf)).toEqual([95, 1895]);
    expect(notices.map(({ reason }) => reason)).toEqual(["WillBeRequeued", "Requeued"]);
    expect(notices[1].message).toMatch(
      /again at 2026-06-01 08:02:35 UTC.* 08:31:35 UTC.*unstick release -n team job.batch\/train/,
    );
  });

  test("holds no pod while it is suspended, and counts the GPU time that it gave back", async () => {
    const { stream } = typo();
    const seen = [];
    stream.meanwhile(120, ({ cluster }) => seen.push(cluster.table(PODS).select({})));
    const { incidents } = await play(stream, { until: 156 });
    expect(seen).toEqual([[]]);
    expect(incidents[0].status).toMatchObject({ gpuSeconds: 90, requeues: { count: 1, freedGpuSeconds: 60 } });
  });

  test("runs once the image is there, and starts its clocks afresh", async () => {
    const stream = new Stream();
    pullFailsThenWorks(batchJob(stream).pod(), notFound(), 5, { detailed: true });
    const result = await play(stream);
    expect(timesOf(result, "failed")).toEqual([]);
    expect(result.events.at(-1)).toMatchObject({ what: "recovered", outcome: "running" });
    expect(suspensions(result).at(-1)[1]).toBe(false);
    expect(result.incidents[0].status.requeue).toBeUndefined();
  });

  test.each([
    ["action: fail on its cause", { causes: { ImageNotFound: { action: "fail" } } }],
    ["action: fail on its class", { classes: { missing: { action: "fail" } } }],
    ["requeues turned off", { requeue: { enabled: false } }],
  ])("is failed after its grace under %s", async (_, policy) => {
    expectAction(await play(typo().stream, { policy }), "failed", "ImageNotFound", [95, 95]);
  });

  test("is failed, with the reason, if a suspension could trip its FailJob rule", async () => {
    const rules = [{ action: "FailJob", onExitCodes: { operator: "In", values: [137] } }];
    const result = await play(typo({ spec: { podFailurePolicy: { rules } } }).stream);
    expect(expectAction(result, "failed", "ImageNotFound", [95, 95]).evidence.join()).toContain("FailJob rule");
  });

  test("is failed if unstick lacks the right to suspend it", async () => {
    const stream = typo().stream.meanwhile(0, ({ host }) => {
      host.rights = async () => ({ ...ALL_RIGHTS, requeue: false });
    });
    expectAction(await play(stream), "failed", "ImageNotFound", [95, 95]);
  });

  test("is failed if a webhook refuses its suspension", async () => {
    const stream = typo().stream.meanwhile(0, ({ host: { cluster } }) => {
      const { write } = cluster;
      cluster.write = (one) => (one.body?.spec?.suspend ? Promise.reject(new ApiError(403, "denied")) : write(one));
    });
    expect(expectAction(await play(stream), "failed", "ImageNotFound", [95, 100]).evidence.join()).toContain("refused");
  });

  test("is only told what would have happened in observe mode", async () => {
    const { events, writes } = await play(typo().stream, { enforce: false });
    const told = events.map(({ at, wouldRequeue, wouldHave, requeued }) => [at, wouldRequeue, wouldHave, requeued]);
    expect(told).toEqual([
      [35, undefined, undefined, undefined],
      [95, true, undefined, undefined],
      [1895, undefined, "fail", undefined],
    ]);
    expect(writes.filter(({ target }) => target.resource === JOBS)).toEqual([]);
  });
});

test("a job whose registry is away is retried for six hours", async () => {
  const stream = new Stream();
  batchJob(stream)
    .pod()
    .pullFails(UNAVAILABLE, { detailed: true, until: 8 * HOUR });
  const result = await play(stream, { until: 8 * HOUR });
  const [first] = timesOf(result, "requeued");
  expect(Math.round(first / 60)).toBe(30);
  expect(timesOf(result, "failed").map((at) => Math.round((at - first) / 60))).toEqual([360]);
});

test("a resumed job that queues for hours is not failed at its next fault", async () => {
  const stream = new Stream();
  const job = batchJob(stream);
  job.pod().pullFails(notFound(), { detailed: true, until: 100 }).deleted(100);
  job
    .pod({ at: 160 })
    .unschedulable(161)
    .condition(3 * HOUR, { type: "PodScheduled", status: "True" })
    .waits(3 * HOUR + 1, "CreateContainerConfigError", 'secret "token" not found')
    .runs(3 * HOUR + 600);
  const result = await play(stream, { until: 4 * HOUR });
  expect(result.actions.map(({ what, cause }) => `${what} ${cause}`)).toContain("requeued SecretMissing");
  expect(timesOf(result, "failed")).toEqual([]);
});

test("a crash loop is failed, and never requeued", async () => {
  const stream = new Stream();
  kubeflowJob(stream, "PyTorchJob", { Worker: 1 }).pod().crashes(quick(30));
  expectAction(await play(stream), "failed", "CrashLoop", [120, 600]);
});

describe("a requeued job is resumed", () => {
  const resumedAt = async (stream) =>
    suspensions(await play(stream, { until: 1200 })).find(([, suspends]) => !suspends)?.[0];

  test("on time while unstick is paused, and then left alone", async () => {
    const result = await play(typo().stream.pause(100));
    expect(suspensions(result)).toEqual([
      [95, true],
      [155, false],
    ]);
  });

  test("at once when it opts out", async () => {
    const { stream } = typo();
    edit(stream, 100, ({ metadata }) => Object.assign(metadata.annotations, { "unstick.dev/mode": "off" }));
    expect(await resumedAt(stream)).toBe(100);
  });

  test("when the installation has been switched to observe", async () => {
    const stream = typo().stream.meanwhile(100, ({ host }) => Object.assign(host.installation, { enforce: false }));
    expect(await resumedAt(stream)).toBeLessThan(600);
  });

  test("when a webhook refuses the write to its status", async () => {
    const stream = typo().stream.meanwhile(100, ({ host: { cluster } }) => {
      const { write } = cluster;
      cluster.write = (one) =>
        one.subresource === "status" && one.target.resource === JOBS
          ? Promise.reject(new ApiError(403, "denied"))
          : write(one);
    });
    expect(await resumedAt(stream)).toBe(155);
  });

  test("when its incident has been deleted", async () => {
    const stream = typo().stream.meanwhile(100, ({ cluster }) => {
      for (const incident of cluster.table(INCIDENTS).select({})) cluster.remove(INCIDENTS, incident);
    });
    expect(await resumedAt(stream)).toBeLessThan(230);
  });

  test("never if its owner has taken the mark off to keep it suspended", async () => {
    const { stream } = typo();
    edit(stream, 100, ({ metadata }) => delete metadata.annotations[REQUEUED]);
    const result = await play(stream);
    expect(suspensions(result)).toEqual([[95, true]]);
    expect(result.events.at(-1)).toMatchObject({ what: "recovered", outcome: "suspended", at: 100 });
  });
});

test("a job that its owner has resumed loses unstick's mark", async () => {
  const { stream } = typo();
  edit(stream, 100, ({ spec }) => Object.assign(spec, { suspend: false }));
  const { writes } = await play(stream, { until: 101 });
  expect(writes.findLast(({ target }) => target.resource === JOBS).body.metadata.annotations).toEqual({
    [REQUEUED]: null,
  });
});

describe("a gang that cannot replace its pod on a bad node", () => {
  function gang() {
    const fleet = new Fleet();
    const spec = { backoffLimit: 0, template: { spec: { containers: [{ name: "main" }] } } };
    const job = batchJob(fleet, { pods: 3, spec });
    for (const index of [1, 2]) job.pod({ index, node: `n${index}` }).runs(3);
    job.pod({ node: "n0" }).waits(3, "CreateContainerError", NO_DRIVER);
    return fleet;
  }

  test("is requeued at the node's grace, and resumed at once away from that node, with no taint", async () => {
    const result = await play(gang(), { until: 500 });
    const { at } = expectAction(result, "requeued", "GpuFault", [300, 330]);
    const resume = result.writes.find(({ body }) => body?.spec?.suspend === false);
    expect(resume.at - at).toBeLessThanOrEqual(2);
    expect(resume.body.spec.template.spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution).toEqual(
      {
        nodeSelectorTerms: [{ matchFields: [{ key: "metadata.name", operator: "NotIn", values: ["n0"] }] }],
      },
    );
    expect(result.writes.filter(({ target }) => target.resource.kind === "Node")).toEqual([]);
  });

  test("is resumed as it was if the new affinity is refused", async () => {
    const fleet = gang().meanwhile(0, ({ host: { cluster } }) => {
      const { write } = cluster;
      cluster.write = (one) => (one.body?.spec?.template ? Promise.reject(new ApiError(422, "immutable")) : write(one));
    });
    expect(suspensions(await play(fleet, { until: 500 })).map(([, suspends]) => suspends)).toEqual([true, false]);
  });
});

test("a job that finds no node but those it avoids is allowed them again, and never failed for that", async () => {
  const stream = new Stream();
  const spec = { template: { spec: { containers: [{ name: "main" }] } } };
  batchJob(stream, { spec, annotations: { "unstick.dev/avoided-nodes": "n0" } })
    .pod()
    .unschedulable(2);
  const result = await play(stream, { until: 2800 });
  expectAction(result, "requeued", "Unschedulable", [1800, 2750]);
  const resume = result.writes.find(({ body }) => body?.spec?.suspend === false);
  expect(resume.body.metadata.annotations["unstick.dev/avoided-nodes"]).toBeNull();
});

test("a hung job is restarted three times, and failed when it hangs again with no work between", async () => {
  const cluster = new Monitored();
  cluster.job([
    [0, TRAINS],
    [30, SPINS],
  ]);
  const policy = { causes: { Hang: { action: "requeue", grace: "20m" } } };
  const { actions } = await cluster.playFor(6 * 60, policy, { requeues: true });
  expect(actions.map(({ what }) => what)).toEqual(["requeued", "requeued", "requeued", "failed"]);
});

describe("an administrator", () => {
  const FOR_EVER = { annotations: { "unstick.dev/hold": "3650d" } };

  test("can bound a hold", async () => {
    expectOnlyReports(await play(typo(FOR_EVER).stream), "ImageNotFound");
    expect(timesOf(await play(typo(FOR_EVER).stream, { policy: { maxHold: "10m" } }), "requeued")[0]).toBe(695);
  });

  test.each(["off", "observe", "nonsense"])("can enforce on a job whose mode is %s", async (mode) => {
    const { stream } = typo({ annotations: { "unstick.dev/mode": mode } });
    expect(timesOf(await play(stream, { policy: { minMode: "enforce" } }), "requeued")[0]).toBe(95);
  });
});

test("a job costs no request while it is suspended, and at most 22 for a retry that fails", async () => {
  const stream = new Stream();
  batchJob(stream)
    .pod()
    .pullFails(UNAVAILABLE, { detailed: true, until: 3 * HOUR });
  const seconds = [];
  stream.meanwhile(HOUR, (simulation) => {
    const { cluster } = simulation.host;
    for (const verb of ["get", "list", "write"]) {
      const request = cluster[verb];
      cluster[verb] = (...args) => {
        seconds.push(simulation.now);
        return request(...args);
      };
    }
  });
  await play(stream, { until: 2 * HOUR });
  // Six retries, each with one check that resumes the job and one that suspends it.
  expect(new Set(seconds).size).toBe(12);
  expect(seconds.length).toBeLessThanOrEqual(6 * 22);
});
