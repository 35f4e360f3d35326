import { describe, expect, it } from "vitest";
import { createEvent } from "../../events/envelope.ts";
import { batchOf, handleBatch } from "../../functions/reconcile/handler.ts";
import { ApiError } from "../../shared/kubernetes/api/cluster.ts";
import { ALL_RIGHTS } from "../../shared/kubernetes/api/rights.ts";
import { EVENTS, INCIDENTS, PODS } from "../../shared/kubernetes/objects/resource.ts";
import { HOUR, MINUTE, SECOND } from "../../shared/runtime/duration.ts";
import { silentLog } from "../../shared/runtime/log.ts";
import { lacksImage, onBrokenGpu, runs } from "./kubelet.ts";
import { World } from "./world.ts";

/** Jobs without an exporter or a queue: the test says when the handler looks. */
function setUp(plans, policy = {}) {
  const world = new World({ jobs: plans, policy }, { seed: 0 });
  const { cluster, timeline, installation, jobs } = world;
  const host = {
    cluster: { get: cluster.get.bind(cluster), list: cluster.list.bind(cluster), write: world.write.bind(world) },
    publisher: { publish: async (events) => world.publish(events) },
    installation,
    rights: async () => ALL_RIGHTS,
    now: () => timeline.now,
    log: silentLog,
  };
  for (const job of jobs) job.submit();

  /** Resolves to the names of the jobs whose looks failed. */
  async function lookAfter(ms) {
    await timeline.runFor(ms);
    const about = ({ ref }) => ({ cluster: "simulated", job: ref, suspects: [], gone: [], longestRunSeconds: 0 });
    const events = jobs.map((job) => createEvent("dev.unstick.job.due.v1", "id", timeline.now, about(job)));
    const { batchItemFailures } = await handleBatch(batchOf(events), host);
    return batchItemFailures.map(({ itemIdentifier }) => jobs[itemIdentifier].ref.name);
  }
  const failed = () => world.actions.filter(({ what }) => what === "fail").map(({ job }) => job.ref.name);
  return { world, host, lookAfter, failed };
}

const doomed = (name) => ({ name, outcome: () => lacksImage() });

it("does not act on what it read before its process was suspended", async () => {
  const { world, host, lookAfter, failed } = setUp([{ name: "late", outcome: () => lacksImage(5 * MINUTE) }]);
  for (const ms of [10 * SECOND, MINUTE]) await lookAfter(ms);
  const { write } = host.cluster;
  host.cluster.write = async (request) => {
    const written = await write(request);
    // The evidence is saved, and the job's status would be next.
    if (request.target.resource === INCIDENTS) await world.timeline.runFor(HOUR);
    return written;
  };
  expect(await lookAfter(MINUTE)).toEqual(["late"]);
  host.cluster.write = write;
  expect(await lookAfter(0)).toEqual([]);
  expect(failed()).toEqual([]);
  expect(world.published.at(-1).data.outcome).toBe("running");
});

it("warns once more after a late check, however often that check meets a conflict", async () => {
  const { world, host, lookAfter } = setUp([doomed("doomed")]);
  const warnings = new Set();
  let conflicts = 0;
  const { write } = host.cluster;
  host.cluster.write = async (request) => {
    if (request.target.resource === EVENTS) warnings.add(request.target.name);
    if (request.target.resource !== INCIDENTS || conflicts === 0) return write(request);
    conflicts--;
    await world.timeline.runFor(SECOND);
    throw new ApiError(409, "the object has been modified");
  };
  for (const ms of [10 * SECOND, 30 * SECOND]) await lookAfter(ms);
  expect(warnings.size).toBe(1);
  conflicts = 3;
  expect(await lookAfter(HOUR)).toEqual([]);
  expect({ conflicts, warnings: warnings.size }).toEqual({ conflicts: 0, warnings: 2 });
});

describe("when a pod goes between the reading of its job and of the pods", () => {
  function deletingPodAtNextList({ world, host }, index) {
    const { list } = host.cluster;
    host.cluster.list = async (...request) => {
      host.cluster.list = list;
      const { namespace, name, uid } = world.jobs[0].pods()[index].metadata;
      await world.write({ verb: "delete", target: { resource: PODS, namespace, name }, uid });
      world.actions.pop();
      await world.timeline.runFor(10 * SECOND);
      return list(...request);
    };
  }

  it("does not say that a job has recovered which has failed", async () => {
    const facts = setUp([{ ...doomed("doomed"), backoffLimit: 0 }]);
    for (const ms of [10 * SECOND, MINUTE]) await facts.lookAfter(ms);
    deletingPodAtNextList(facts, 0);
    await facts.lookAfter(SECOND);
    const types = facts.world.published.map(({ type }) => type);
    expect(types).toEqual(["dev.unstick.job.stuck.v1", "dev.unstick.job.failed.v1"]);
  });

  it("does not replace a pod that the job can no longer afford to lose", async () => {
    const facts = setUp([
      { name: "two", replicas: 4, backoffLimit: 1, outcome: (index) => (index ? runs : onBrokenGpu) },
    ]);
    await facts.lookAfter(10 * SECOND);
    deletingPodAtNextList(facts, 1);
    await facts.lookAfter(2 * MINUTE);
    expect(facts.world.actions).toEqual([]);
  });
});

it("goes on to a verdict while the topic is away for long, and publishes everything afterwards", async () => {
  const policy = { classes: { missing: { grace: "20m", reportAfter: "1m" } } };
  const { world, host, lookAfter, failed } = setUp([doomed("doomed")], policy);
  const { publish } = host.publisher;
  host.publisher.publish = () => Promise.reject(new Error("the topic is away"));
  for (let minute = 0; minute < 23; minute++) await lookAfter(MINUTE);
  expect(failed()).toEqual(["doomed"]);

  host.publisher.publish = publish;
  expect(await lookAfter(MINUTE)).toEqual([]);
  expect(world.published.map(({ type }) => type)).toEqual(["dev.unstick.job.stuck.v1", "dev.unstick.job.failed.v1"]);
});

it("keeps to the budget when many jobs reach for it at the same moment", async () => {
  const { lookAfter, failed } = setUp([..."abcdefgh"].map(doomed), { budget: { jobs: 3 } });
  for (const ms of [10 * SECOND, MINUTE, MINUTE, MINUTE]) await lookAfter(ms);
  expect(failed()).toHaveLength(3);
});

it("fails only the messages of a job that can never be written", async () => {
  const { host, lookAfter, failed } = setUp(["before", "refused", "after"].map(doomed));
  const { write } = host.cluster;
  host.cluster.write = (request) =>
    request.target.name === "refused" ? Promise.reject(new ApiError(500, "failed calling webhook")) : write(request);
  for (const ms of [10 * SECOND, MINUTE]) await lookAfter(ms);
  expect(await lookAfter(MINUTE)).toEqual(["refused"]);
  expect(failed().sort()).toEqual(["after", "before"]);
});

it.for([
  ["its status", "Job", ["stuck"]],
  ["its place in the budget", "Lease", ["stuck"]],
  ["the deletion of its pods", "Pod", ["stuck", "failed"]],
  ["its Warning Events", "Event", ["stuck", "failed"]],
])("publishes what there is to say of a job though a webhook always denies %s", async ([, kind, expected]) => {
  const { world, host, lookAfter } = setUp([{ ...doomed("doomed"), kind: "PyTorchJob" }]);
  const { write } = host.cluster;
  host.cluster.write = (request) =>
    request.target.resource.kind.endsWith(kind)
      ? Promise.reject(new ApiError(400, "denied the request"))
      : write(request);
  // So far behind a backlog that the report and the action fall to one look.
  host.contactSince = () => 0;
  for (const ms of [10 * SECOND, 2 * MINUTE]) await lookAfter(ms);
  expect(await lookAfter(MINUTE)).toEqual(kind === "Event" ? [] : ["doomed"]);
  expect(world.published.map(({ type }) => type.split(".")[3])).toEqual(expected);
});

it("names the field of a malformed pod, and fails only its job's message", async () => {
  const { world, host, lookAfter } = setUp(["malformed", "sound"].map(doomed));
  const reasons = [];
  host.log = { ...silentLog, error: ({ reason }) => reasons.push(reason) };
  await world.timeline.runFor(10 * SECOND);
  world.cluster.put(PODS, { ...world.jobs[0].pods()[0], spec: { containers: "none" } });
  expect(await lookAfter(0)).toEqual(["malformed"]);
  expect(reasons).toEqual([expect.stringMatching(/^a malformed object: spec.containers: .*$/)]);
});

it("gives up on a job that conflicts every time, and not on the others", async () => {
  const { world, host, lookAfter, failed } = setUp(["busy", "quiet"].map(doomed));
  const { write } = host.cluster;
  host.cluster.write = (request) => {
    world.jobs[0].touch();
    return write(request);
  };
  for (const ms of [10 * SECOND, MINUTE]) await lookAfter(ms);
  expect(await lookAfter(MINUTE)).toEqual(["busy"]);
  expect(failed()).toEqual(["quiet"]);
});
