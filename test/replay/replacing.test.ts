import { describe, expect, test } from "vitest";
import { batchJob, kubeflowJob, volcanoJob } from "../builders/controllers.ts";
import { expectAction, expectOnlyReports } from "../builders/expect.ts";
import { DENIED, notFound, quick, UNAVAILABLE } from "../builders/kubelet.ts";
import { every, Stream } from "../builders/stream.ts";

function oneOfFour(options, stream = new Stream()) {
  const job = batchJob(stream, { pods: 4, ...options });
  job.healthyPods([1, 2, 3]);
  return { stream, job };
}

describe("one pod stuck where its peers started", () => {
  test("is replaced, and the job is reported recovered once its successor runs", async () => {
    const { stream, job } = oneOfFour();
    job.pod({ node: "bad" }).pullFails(DENIED);
    job.pod({ at: 320, node: "good" }).waits(321).runs(400);
    const result = await stream.play();
    expect(expectAction(result, "replaced", "ImagePullDenied", [300, 310])).toMatchObject({
      class: "node",
      pods: [{ node: "bad" }],
      gpus: 4,
    });
    expect(result.events.at(-1)).toMatchObject({ what: "recovered", cause: "ImagePullDenied", at: 401 });
    expect(result.notices.map(({ reason }) => reason)).toEqual(["PodWillBeReplaced", "PodReplaced"]);
  });

  function successors(nodes) {
    const { stream, job } = oneOfFour();
    for (const [turn, node] of nodes.entries())
      job.pod({ at: 1 + turn * 330, node }).pullFails(UNAVAILABLE, { from: 4 + turn * 330 });
    return stream.play({ until: 4000 });
  }

  test("is replaced three times at most", async () => {
    const { actions } = await successors(["a", "b", "c", "d"]);
    expect(actions.map(({ what, replacements }) => replacements ?? what)).toEqual([1, 2, 3, "failed"]);
    expect(actions[3].at).toBeGreaterThan(990 + 1800);
  });

  test("is not replaced again on the same node, which is named", async () => {
    const { actions } = await successors(["a", "a"]);
    expect(actions.map(({ what }) => what)).toEqual(["replaced", "failed"]);
    expect(actions[1].evidence).toContain("the pod cannot be replaced: its replacement is stuck on node a again");
  });

  test("does not spend more of a Job's backoffLimit than it has", async () => {
    const stream = new Stream();
    const job = batchJob(stream, { pods: 8, spec: { backoffLimit: 2 } });
    job.healthyPods([4, 5, 6, 7]);
    for (const index of [0, 1, 2, 3]) job.pod({ index, node: "bad" }).pullFails(UNAVAILABLE);
    job.change(316, ({ status }) => Object.assign(status, { failed: 2 }));
    expect((await stream.play({ until: 1500 })).actions.map(({ what }) => what)).toEqual(["replaced", "replaced"]);
  });

  test("does not count towards a Kubeflow job's backoffLimit", async () => {
    const stream = new Stream();
    const job = kubeflowJob(stream, "TFJob", { Worker: 3 }, { spec: { runPolicy: { backoffLimit: 1 } } });
    job.healthyPods([1, 2]);
    job.pod().pullFails(UNAVAILABLE);
    job.pod({ at: 320 }).runs(330);
    const result = await stream.play();
    expectAction(result, "replaced", "ImagePullFailed", [300, 320]);
    expect(result.writes.find(({ target }) => target.resource.kind === "Pod")).toMatchObject({ graceSeconds: 0 });
  });

  test("is replaced for a wording that the site lists", async () => {
    const stream = new Stream();
    batchJob(stream).pod().warns("RdmaSetupFailed", "Device mlx5_3 is DOWN on this host");
    expectOnlyReports(await stream.play(), "SlowStart");
    const policy = { patterns: [{ reason: "RdmaSetupFailed", message: "device * is down", cause: "NodeFault" }] };
    expectAction(await stream.play({ policy }), "replaced", "NodeFault", [300, 315]);
  });
});

describe("many pods stuck", () => {
  function halfStuck(message, until) {
    const stream = new Stream();
    const job = batchJob(stream, { pods: 20 });
    job.healthyPods(every(1, 0, 10));
    for (const index of every(1, 10, 20)) job.pod({ index }).pullFails(message, { until }).runs(until);
    return stream.play();
  }

  test("a wide job that throttles its own pulls is left alone", async () => {
    expectOnlyReports(await halfStuck("pull QPS exceeded", 1200), "RegistryRateLimited");
  });

  test("a job that is half started is not failed in a hurry", async () => {
    const { affectedPods, pods } = expectAction(
      await halfStuck(notFound(), 9000),
      "failed",
      "ImageNotFound",
      [1800, 1830],
    );
    expect([affectedPods, pods.length]).toEqual([10, 10]);
  });
});

describe("losses that the job tolerates", () => {
  const tasks = [{ name: "worker", replicas: 4, minAvailable: 4 }];
  const policies = [{ event: "PodEvicted", action: "RestartJob" }];
  function volcano(minAvailable) {
    const stream = new Stream();
    const job = volcanoJob(stream, { minAvailable, tasks, policies });
    job.healthyPods([1, 2, 3]);
    job.pod().crashes(quick(30));
    return stream.play({ until: 7200 });
  }

  test("a Volcano job above its minAvailable is only reported", async () => {
    const result = await volcano(3);
    expectOnlyReports(result, "CrashLoop");
    expect(result.events[0].evidence).toContain("the job can go on without this pod");
  });

  test("one below it is failed, since a deletion would restart all of it", async () => {
    expectAction(await volcano(4), "failed", "CrashLoop", [360, 400]);
  });

  test.each([
    [2, []],
    [3, ["failed"]],
  ])("an elastic job that needs %i of 4 workers and loses 2: %o", async (minReplicas, actions) => {
    const stream = new Stream();
    const job = kubeflowJob(stream, "PyTorchJob", { Worker: 4 }, { spec: { elasticPolicy: { minReplicas } } });
    job.healthyPods([2, 3]);
    for (const index of [0, 1]) job.pod({ index }).pullFails(UNAVAILABLE);
    expect((await stream.play()).actions.map(({ what }) => what)).toEqual(actions);
  });
});

describe("pods that should be over", () => {
  function withSidecar(exitCode, spec, sidecar = "istio-proxy") {
    const stream = new Stream();
    batchJob(stream, { spec }).pod({ sidecar }).runs(2, sidecar).runs(3).exits(20, exitCode);
    return stream;
  }

  test("a pod that a sidecar keeps alive after a failure is retried, or its job failed if it allows no retry", async () => {
    expectAction(await withSidecar(1).play(), "replaced", "SidecarOutlivedMain", [80, 85]);
    expectAction(await withSidecar(1, { backoffLimit: 0 }).play(), "failed", "SidecarOutlivedMain", [80, 145]);
  });

  test("after a success it is only reported", async () => {
    expectOnlyReports(await withSidecar(0).play(), "SidecarBlocksCompletion");
  });

  test("a container that is not known to be a sidecar may be doing the work", async () => {
    expectOnlyReports(await withSidecar(0, {}, "uploader").play());
    // Whatever it does, the pod can now only fail.
    expectOnlyReports(await withSidecar(1, {}, "uploader").play(), "ContainerFailed");
    expectAction(
      await withSidecar(1, {}, "uploader").play({ policy: { sidecars: ["uploader"] } }),
      "replaced",
      "SidecarOutlivedMain",
      [80, 85],
    );
  });

  function onLostNode() {
    const stream = new Stream();
    const pod = batchJob(stream)
      .pod({ node: "dead" })
      .runs(5)
      .condition(5, { type: "ContainersReady", status: "True" });
    pod.condition(100, { type: "Ready", status: "False" }).terminating(450);
    return stream;
  }

  test("a pod on a lost node is reported, and again when its deletion hangs", async () => {
    const result = await onLostNode().play({ until: 7200 });
    expectOnlyReports(result, "NodeLost", "StuckTerminating");
    expect(result.events[0].pods[0].node).toBe("dead");
  });

  test("its deletion is forced only on request", async () => {
    const result = await onLostNode().play({
      policy: { causes: { StuckTerminating: { action: "forceDelete", grace: "10m" } } },
    });
    expectAction(result, "replaced", "StuckTerminating", [1080, 1400]);
    expect(result.writes.find(({ target }) => target.resource.kind === "Pod")).toMatchObject({
      verb: "delete",
      graceSeconds: 0,
    });
  });
});

describe("a job that has long done without one pod", () => {
  function elastic() {
    const stream = new Stream();
    const job = kubeflowJob(stream, "PyTorchJob", { Worker: 4 }, { spec: { elasticPolicy: { minReplicas: 3 } } });
    job.pod().pullFails(UNAVAILABLE);
    job.healthyPods([1, 2, 3])[0].deleted(7000, "PreemptionByScheduler");
    return { job, play: () => stream.play({ until: 9000, policy: { replacements: 0 } }) };
  }

  test("survives the brief absence of another", async () => {
    const { job, play } = elastic();
    job.pod({ index: 1, at: 7060 }).runs(7070);
    expectOnlyReports(await play(), "ImagePullFailed");
  });

  test("is warned, and failed six minutes later, if that one stays away", async () => {
    const result = await elastic().play();
    expectAction(result, "failed", "ImagePullFailed", [7360, 7365]);
    expect(result.notices.find(({ reason }) => reason !== "Stuck")).toMatchObject({ reason: "WillBeFailed", at: 7001 });
  });
});

test("pods without an index do not share one pod's replacements", async () => {
  const stream = new Stream();
  const job = batchJob(stream, { pods: 10, spec: { completionMode: "NonIndexed" } });
  job.healthyPods([1, 2, 3, 4, 5, 6]);
  for (const at of every(1000, 1, 4000)) {
    job.pod({ index: 10 + at, at }).pullFails(UNAVAILABLE, { from: at + 3 });
    job.pod({ index: 20 + at, at: at + 330 }).runs(at + 335);
  }
  const { actions } = await stream.play({ until: 6000 });
  expect(actions.map(({ what }) => what)).toEqual(Array(4).fill("replaced"));
});

test("the policy's grace holds for a pod that cannot be replaced, even where its node is suspect", async () => {
  const stream = new Stream();
  const job = kubeflowJob(stream, "TFJob", { Worker: 4 });
  job.healthyPods([1, 2, 3]);
  job.pod().crashes(quick(30));
  const result = await stream.play({ until: 9000, policy: { causes: { CrashLoop: { grace: "2h" } } } });
  expectAction(result, "failed", "CrashLoop", [7200, 7300]);
});

describe("a lone pod whose runtime does not answer", () => {
  function stuck(options = {}) {
    const stream = new Stream();
    const job = batchJob(stream, options);
    const stick = (at, node) =>
      job.pod({ at, node }).waits(at + 3, "CreateContainerError", "context deadline exceeded");
    stick(1, "bad");
    return { job, stick, done: async () => (await stream.play({ until: 4000 })).actions.map(({ what }) => what) };
  }

  test("is replaced, and its job goes on", async () => {
    const { job, done } = stuck();
    job.pod({ at: 1830, node: "good" }).runs(1840);
    expect(await done()).toEqual(["replaced"]);
  });

  test("has its job failed when the next pod sticks too", async () => {
    const { stick, done } = stuck();
    stick(1830, "other");
    expect(await done()).toEqual(["replaced", "failed"]);
  });

  test("has its job failed if that allows no retry", async () => {
    expect(await stuck({ spec: { backoffLimit: 0 } }).done()).toEqual(["failed"]);
  });

  test("is replaced though a peer is still pulling on another node", async () => {
    const { job, done } = stuck({ pods: 2 });
    job.pod({ at: 1, index: 1, node: "good" }).waits(2).pulls(3).runs(2400);
    job.pod({ at: 1830, node: "good" }).runs(1840);
    expect(await done()).toEqual(["replaced"]);
  });

  test("is left alone if its job can do without it", async () => {
    const stream = new Stream();
    const tasks = [
      { name: "worker", replicas: 1, minAvailable: 1 },
      { name: "eval", replicas: 1, minAvailable: 0 },
    ];
    const job = volcanoJob(stream, { maxRetry: 3, minAvailable: 1, tasks });
    job.pod({ role: "worker", node: "good" }).runs(5);
    job.pod({ role: "eval", node: "bad" }).waits(6, "CreateContainerError", "context deadline exceeded").runs(2000);
    const { events } = await stream.play({ until: 4000 });
    expect(events.map(({ what }) => what)).toEqual(["stuck", "recovered"]);
  });
});

test("two pods without an index, whose node's runtime does not answer, are both replaced", async () => {
  const stream = new Stream();
  const job = batchJob(stream, { pods: 2, spec: { completionMode: "NonIndexed" } });
  const pod = (at, index, node) =>
    job.pod({ at, index, node }).change(at, ({ metadata }) => {
      delete metadata.labels["batch.kubernetes.io/job-completion-index"];
      delete metadata.annotations?.["batch.kubernetes.io/job-completion-index"];
    });
  for (const index of [0, 1]) {
    pod(1, index, "bad").waits(4, "CreateContainerError", "context deadline exceeded");
    pod(1850, index, "good").waits(1851).pulls(1852).runs(2450);
  }
  const { actions } = await stream.play({ until: 4000 });
  expect(actions.map(({ what }) => what)).toEqual(["replaced", "replaced"]);
});
