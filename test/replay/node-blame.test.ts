import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { createEvent } from "../../events/envelope.ts";
import { batchOf, handleBatch } from "../../functions/reconcile/handler.ts";
import { blames, judgeNode } from "../../shared/classifier/nodes/blame.ts";
import { batchJob, restartingJob } from "../builders/controllers.ts";
import { Fleet, NO_DRIVER, suspectsOf, taintsOf } from "../builders/fleet.ts";
import { noAddress, pullsThenRuns, quick, UNAVAILABLE } from "../builders/kubelet.ts";
import { nodeEvent } from "../builders/nodes.ts";
import { every } from "../builders/stream.ts";

const START_ERROR = { reason: "StartError", message: NO_DRIVER };

/** Four nodes. A job pulls its image and starts on one of n1 to n3 every half minute, for ten minutes. */
function busyFleet() {
  const fleet = new Fleet();
  for (const [turn, at] of every(30, 1, 600).entries())
    fleet.pulled(fleet.submit(at, `n${1 + (turn % 3)}`).pod.waits(at), at + 1).runs(at + 2);
  return fleet;
}

const TROUBLES = [
  ["pulls fail", (pod, at) => pod.pullFails(UNAVAILABLE, { from: at + 3, until: 1500 })],
  ["pods get no address", (pod, at) => pod.warns("FailedCreatePodSandBox", noAddress(), { from: at + 3, until: 1500 })],
];

describe("a node is suspect", () => {
  test.each(TROUBLES)("when %s there and nowhere else", async (_, fail) => {
    const fleet = busyFleet();
    for (const at of [60, 90]) fail(fleet.submit(at, "n0").pod, at);
    const result = await fleet.play({ until: 900 });
    expect(suspectsOf(result)).toEqual(["n0"]);
    expect(result.nodeEvents[0].at).toBeLessThan(420);
    expect(result.nodeEvents[0].jobs).toHaveLength(2);
  });

  test("when jobs that allow no retry die there, and those after it are retryable", async () => {
    const fleet = busyFleet();
    for (const at of [60, 90, 120, 150, 300]) fleet.dies(at, "n0");
    const result = await fleet.play({ until: 600 });
    expect(suspectsOf(result)).toEqual(["n0"]);
    expect(result.events[0]).toMatchObject({ failedBy: "owner", retryable: false });
    expect(result.events.at(-1)).toMatchObject({ failedBy: "owner", retryable: true, suspectNode: "n0" });
  });

  test("sooner when the message names the node's own fault, or a health agent agrees", async () => {
    async function suspectedAt(conditions, ending) {
      const fleet = busyFleet().node(1, "n0", { conditions });
      for (const at of every(60, 60, 400)) fleet.dies(at, "n0", {}, ending);
      return (await fleet.play({ until: 600 })).nodeEvents[0];
    }
    const plain = await suspectedAt({ GpuMemWatch: "False" });
    const agreed = await suspectedAt({ GpuMemWatch: "True" });
    const named = await suspectedAt({}, START_ERROR);
    expect([plain, agreed, named].map(({ jobs }) => jobs.length)).toEqual([4, 2, 2]);
    expect([plain.evidence, agreed.evidence]).toEqual([[], ["NVSentinel reports GpuMemWatch=True"]]);
  });

  test("until a pod works there again", async () => {
    const fleet = busyFleet();
    for (const at of [60, 130]) fleet.dies(at, "n0", {}, START_ERROR);
    fleet.works(400, "n0");
    const { nodeEvents } = await fleet.play({ until: 900 });
    expect(nodeEvents).toMatchObject([{ what: "suspect" }, { what: "cleared", outcome: "recovered" }]);
  });
});

describe("no node is suspect", () => {
  test("for a health agent's word alone", async () => {
    const fleet = busyFleet().node(1, "n0", { conditions: { GpuMemWatch: "True" } });
    expect(suspectsOf(await fleet.play())).toEqual([]);
  });

  test("for a health agent's word, and a job that fails there as it does everywhere", async () => {
    const fleet = busyFleet().node(1, "n0", { conditions: { GpuMemWatch: "True" } });
    const job = batchJob(fleet, { pods: 3, at: 60 });
    for (const index of [0, 1, 2])
      job
        .pod({ at: 60, index, node: `n${index}` })
        .warns("FailedMount", 'MountVolume.SetUp failed for volume "data" : mount failed: exit status 32', {
          from: 64,
          until: 1200,
        });
    expect(suspectsOf(await fleet.play({ enforce: false, until: 1200 }))).toEqual([]);
  });

  test("for one team's bug, although its image works for others", async () => {
    const fleet = busyFleet();
    for (const at of every(20, 60, 400)) fleet.dies(at, "n0", { namespace: "sweep" });
    expect(suspectsOf(await fleet.play())).toEqual([]);
  });

  test("for users' own mistakes, which no node could cause", async () => {
    const fleet = busyFleet();
    for (const at of every(20, 60, 200))
      fleet.submit(at, "n0").pod.waits(at + 2, "CreateContainerConfigError", 'secret "hub" not found');
    expect(suspectsOf(await fleet.play())).toEqual([]);
  });

  test.each(TROUBLES)("when %s on every node", async (_, fail) => {
    const fleet = busyFleet();
    for (const [turn, at] of every(10, 620, 740).entries()) fail(fleet.submit(at, `n${turn % 4}`).pod, at);
    expect(suspectsOf(await fleet.play({ until: 1500 }))).toEqual([]);
  });

  test("when a registry goes down, and only one node has had new pods since", async () => {
    const fleet = busyFleet();
    for (const at of every(10, 620, 660)) fleet.submit(at, "n0").pod.pullFails(UNAVAILABLE, { from: at + 3 });
    expect(suspectsOf(await fleet.play({ until: 1500 }))).toEqual([]);
  });

  test("when a subnet runs out of addresses, and the only pod to start since had got one before", async () => {
    const fleet = busyFleet();
    pullsThenRuns(fleet.submit(610, "n1").pod.waits(611), 612, 700);
    for (const at of every(10, 620, 660))
      fleet.submit(at, "n0").pod.warns("FailedCreatePodSandBox", noAddress(), { from: at + 3, until: 1500 });
    expect(suspectsOf(await fleet.play({ until: 1500 }))).toEqual([]);
  });

  test("when it is a pool of one, whose programs run nowhere else", async () => {
    const fleet = busyFleet();
    for (const at of every(20, 60, 300)) fleet.dies(at, "n0", { image: `tpu-trainer:${at}` });
    expect(suspectsOf(await fleet.play())).toEqual([]);
  });

  test("in a cluster of one node", async () => {
    const fleet = new Fleet(1);
    fleet.works(1, "n0");
    for (const at of every(20, 60, 300)) fleet.dies(at, "n0");
    expect(suspectsOf(await fleet.play())).toEqual([]);
  });

  test.each([0.1, 0.3])("among 50, where for four hours a share of %d of all jobs dies at random", async (share) => {
    const fleet = new Fleet(50);
    const times = every(20, 1, 4 * 3600);
    const draw = fc.noBias(fc.record({ node: fc.nat(49), team: fc.nat(9), luck: fc.nat(99) }));
    for (const [turn, { node, team, luck }] of fc.sample(draw, { seed: 1, numRuns: times.length }).entries()) {
      const [at, options] = [times[turn], { namespace: `team-${team}`, image: `trainer:${team}` }];
      if (luck < share * 100) fleet.dies(at, `n${node}`, options);
      else {
        const { job, pod } = fleet.submit(at, `n${node}`, options);
        pod.runs(at + 2).exits(at + 600, 0, { ran: 598, phase: "Succeeded" });
        job.ends(at + 601, "Complete");
      }
    }
    const result = await fleet.play({ until: 4 * 3600 });
    expect(result.events.length).toBeGreaterThan((share * times.length) / 2);
    expect(suspectsOf(result)).toEqual([]);
  });

  test("when one pod crash-loops beside its healthy peers", async () => {
    const fleet = new Fleet();
    const job = restartingJob(fleet, { pods: 4 });
    job.healthyPods([1, 2, 3], { node: "n0" });
    job.pod({ node: "n0" }).crashes(quick(15));
    const result = await fleet.play();
    expect(suspectsOf(result)).toEqual([]);
    expect(result.events[0].cause).toBe("CrashLoop");
    for (const { class: causeClass, suspectNode, retryable } of result.events)
      expect([causeClass, suspectNode, retryable]).toEqual(["crashing", undefined, false]);
  });

  test.each([
    ["that do not exist", () => ({ name: "ghost", uid: "ghost" })],
    ["that run", (fleet, namespace) => fleet.works(10, "n0", { namespace }).object.metadata],
    [
      "that fail in another way",
      (fleet, namespace) =>
        fleet.submit(10, "n0", { namespace }).pod.pullFails(UNAVAILABLE, { from: 12 }).object.metadata,
    ],
  ])("for a forged message about pods %s", async (_, podOf) => {
    const fleet = new Fleet();
    const failures = nodeEvent("suspect").data.jobs.map((failure) => {
      const { name, uid } = podOf(fleet, failure.job.namespace);
      const times = { begunAt: fleet.start, since: fleet.start, lastAt: fleet.start };
      const work = { role: "pod", replica: "pod", image: `trainer:${uid}${failure.job.uid}`, gpus: 1, restarts: 0 };
      return { ...failure, ...times, ...work, pod: { name, uid }, otherNodes: { job: 0, kind: 0 } };
    });
    const facts = { failures, successes: [], clusterSince: 0 };
    const inquiry = { name: "n0", grace: 300_000, clearedAt: 0, now: fleet.start + 500_000 };
    expect(judgeNode(facts, inquiry).map(blames)).toEqual([true]);
    fleet.meanwhile(500, async ({ host, now }) => {
      const data = { cluster: "replay", node: { name: "n0" }, facts, idlePeers: 0 };
      const forged = createEvent("dev.unstick.node.changed.v1", "forged", now, data);
      expect(await handleBatch(batchOf([forged]), host)).toEqual({ batchItemFailures: [] });
    });
    const result = await fleet.play({ until: 900, quarantineNodes: true });
    expect([suspectsOf(result), taintsOf(result)]).toEqual([[], []]);
  });
});

test.each([
  ["UnexpectedAdmissionError", "Pod was rejected: Allocate failed due to no healthy devices present"],
  ["Terminated", "Pod was terminated in response to imminent node shutdown."],
])("a job that its node ended with %s is retryable, and names the node", async (reason, message) => {
  const fleet = new Fleet();
  const job = batchJob(fleet, { spec: { backoffLimit: 0 } });
  job
    .pod({ node: "n0" })
    .waits(2)
    .change(3, ({ status }) => Object.assign(status, { phase: "Failed", reason, message }));
  job.ends(4, "Failed", "BackoffLimitExceeded");
  const { events } = await fleet.play();
  expect(events).toMatchObject([{ what: "failed", failedBy: "owner", retryable: true, pods: [{ node: "n0" }] }]);
  expect(events[0].suspectNode).toBeUndefined();
  expect(events[0].message).toContain(reason);
});
