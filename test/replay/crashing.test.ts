import { describe, expect, test } from "vitest";
import { batchJob, kubeflowJob } from "../builders/controllers.ts";
import { expectAction, expectOnlyReports } from "../builders/expect.ts";
import { quick } from "../builders/kubelet.ts";
import { every, Stream } from "../builders/stream.ts";

const restarting = (stream, options) => batchJob(stream, { restartPolicy: "OnFailure", ...options });

describe("a container that restarts in place", () => {
  test.each([
    ["main", {}, {}, "CrashLoop"],
    ["main", {}, { reason: "OOMKilled", exitCode: 137 }, "OutOfMemory"],
    ["init", { init: true }, {}, "CrashLoop"],
    ["init", { nativeSidecar: true }, {}, "CrashLoop"],
  ])("%s %o %o is failed after five restarts", async (container, shape, crash, cause) => {
    const stream = new Stream();
    restarting(stream)
      .pod(shape)
      .crashes(quick(12), { container, ...crash });
    const { pods } = expectAction(await stream.play(), "failed", cause, [327, 345]);
    expect(pods[0]).toMatchObject({ container, restarts: 5, exitCode: crash.exitCode ?? 1 });
  });

  test("is spared when its sixth run lasts", async () => {
    const stream = new Stream();
    restarting(stream).pod().crashes(quick(5)).recovers();
    expect((await stream.play()).actions).toEqual([]);
  });

  test("is spared while runs between its crashes make progress", async () => {
    const stream = new Stream();
    restarting(stream).pod().crashes([2, 2, 2, 400, 2, 2, 2, 400, 2, 2, 2, 400]).recovers();
    expectOnlyReports(await stream.play({ until: 9000 }));
  });

  test("is given half an hour if it once ran stably", async () => {
    const stream = new Stream();
    restarting(stream)
      .pod()
      .crashes([3600, ...quick(20)]);
    expectAction(await stream.play({ until: 9000 }), "failed", "CrashLoop", [5400, 5420]);
  });

  test("is given half an hour if it ran stably before unstick was watching", async () => {
    const stream = new Stream();
    restarting(stream)
      .pod()
      .crashes([3600, ...quick(30)]);
    const [job] = stream.notifications;
    stream.notifications = stream.notifications.filter(({ time }) => time > job.time + 4_500_000);
    stream.notifications.unshift({ ...job, time: job.time + 4_500_000 });
    expectAction(await stream.play({ until: 9000 }), "failed", "CrashLoop", [6300, 6700]);
  });

  test("is given half an hour if its preempted predecessor ran stably", async () => {
    const stream = new Stream();
    const job = restarting(stream);
    job
      .pod()
      .runs(5)
      .terminating(3600)
      .exits(3601, 143, { ran: 3596, phase: "Failed" })
      .deleted(3602, "PreemptionByScheduler");
    job.pod({ at: 3610 }).crashes(quick(8), { from: 3615 }).recovers();
    expectOnlyReports(await stream.play({ until: 9000 }), "CrashLoop");
  });

  test("is left to a job whose own limit is low", async () => {
    const stream = new Stream();
    restarting(stream, { spec: { backoffLimit: 8 } })
      .pod()
      .crashes(quick(7))
      .recovers();
    expectOnlyReports(await stream.play(), "CrashLoop");
  });

  test("is only reported if it is a native sidecar beside a main container that runs", async () => {
    const stream = new Stream();
    restarting(stream).pod({ nativeSidecar: true }).runs(4).crashes(quick(15), { container: "init" });
    expectOnlyReports(await stream.play(), "SidecarCrashLoop");
  });

  test("keeps its last words in its own namespace, and out of every published event", async () => {
    const stream = new Stream();
    restarting(stream).pod().crashes(quick(8), { message: "KeyError: patient 4711" });
    const { events, notices, incidents } = await stream.play();
    expect(incidents[0].status.output.terminationMessage).toBe("KeyError: patient 4711");
    expect(events).toHaveLength(2);
    expect(notices.at(-1).message).toContain("KeyError: patient 4711");
    expect(JSON.stringify(events)).not.toContain("4711");
  });
});

describe("pods that fail one after another", () => {
  function attempts(job, times, { index = 0, ran = 2 } = {}) {
    return times.map((at) =>
      job
        .pod({ at, index })
        .runs(at + 1)
        .exits(at + 1 + ran, 1, { ran, phase: "Failed" }),
    );
  }
  const BACKING_OFF = [1, 15, 40, 85, 170, 335, 660];

  test("are not waited out under a huge limit", async () => {
    const stream = new Stream();
    attempts(batchJob(stream), BACKING_OFF);
    expectAction(await stream.play(), "failed", "CrashLoop", [338, 360]);
  });

  test("may use every retry of an ordinary limit, and the owner's failure is published", async () => {
    const stream = new Stream();
    const job = batchJob(stream, { spec: { backoffLimit: 6 } });
    attempts(job, BACKING_OFF);
    job.ends(665, "Failed", "BackoffLimitExceeded");
    const { events } = await stream.play();
    expect(events).toMatchObject([
      { what: "failed", failedBy: "owner", reason: "BackoffLimitExceeded", pods: [{ name: "train-0-660" }] },
    ]);
  });

  test("count as one attempt when they fail side by side", async () => {
    const stream = new Stream();
    const job = batchJob(stream, { pods: 10, spec: { completionMode: "NonIndexed" } });
    for (const index of every(1, 0, 10)) attempts(job, [1, 15], { index });
    const result = await stream.play();
    // No third attempt ever comes. unstick's own warning of the crashes is not quoted as the reason.
    expectOnlyReports(result, "NoProgress");
    expect(result.events[0].message).toBe("it has no pod, and none is on its way");
  });

  test("are tolerated under a limit per index while other indexes work", async () => {
    const stream = new Stream();
    const job = batchJob(stream, { pods: 3, spec: { backoffLimitPerIndex: 50 } });
    job.healthyPods([1, 2]);
    attempts(job, BACKING_OFF);
    expectOnlyReports(await stream.play(), "CrashLoop");
  });

  test("end an ExitCode replica that its operator recreates at once, for ever", async () => {
    const stream = new Stream();
    const job = kubeflowJob(stream, "PyTorchJob", { Master: 1, Worker: 1 }, { restartPolicy: "ExitCode" });
    job.healthyPods([0], { role: "master" });
    for (const at of every(32, 1, 2000)) {
      job
        .pod({ at })
        .runs(at)
        .exits(at + 30, 137, { ran: 30, reason: "OOMKilled", phase: "Failed" })
        .deleted(at + 30);
    }
    const { pods } = expectAction(await stream.play(), "failed", "OutOfMemory", [190, 215]);
    expect(pods[0]).toMatchObject({ name: "train-worker-0", exitCode: 137 });
  });

  test("are nobody's fault when the kubelet refuses or evicts them", async () => {
    const stream = new Stream();
    const job = batchJob(stream);
    for (const at of [...BACKING_OFF, 1020, 1380]) {
      const status = {
        phase: "Failed",
        reason: "UnexpectedAdmissionError",
        message: "Allocate failed due to no healthy devices present",
      };
      job
        .pod({ at, node: "node-7" })
        .waits(at)
        .change(at + 1, (pod) => Object.assign(pod.status, status));
    }
    const result = await stream.play();
    expectOnlyReports(result, "NodeFault");
    expect(result.events[0].pods[0].node).toBe("node-7");
  });
});

describe("victims", () => {
  test("the master is blamed when its workers crash for want of it", async () => {
    const stream = new Stream();
    const job = kubeflowJob(stream, "PyTorchJob", { Master: 1, Worker: 2 });
    for (const index of [0, 1]) job.pod({ index }).crashes(quick(12, 1), { from: 3 });
    job.pod({ role: "master" }).crashes(quick(12, 9));
    expect(expectAction(await stream.play(), "failed", "CrashLoop", [360, 400]).pods).toMatchObject([
      { role: "master" },
    ]);
  });

  test("a launcher's crashes count only from when its workers are up", async () => {
    const stream = new Stream();
    const job = kubeflowJob(stream, "MPIJob", { Launcher: 1, Worker: 1 });
    job.pod().waits(2).pulls(3).runs(800);
    job.pod({ role: "launcher" }).crashes(quick(8)).recovers();
    expect((await stream.play({ until: 4000 })).actions).toEqual([]);
  });

  test("a launcher that goes on crashing after that is failed", async () => {
    const stream = new Stream();
    const job = kubeflowJob(stream, "MPIJob", { Launcher: 1, Worker: 1 });
    job.pod().waits(2).runs(800);
    job.pod({ role: "launcher" }).crashes(quick(20));
    expectAction(await stream.play({ until: 4000 }), "failed", "CrashLoop", [1800, 2300]);
  });

  test("the one pod with a broken GPU is replaced, and not the peers that crash without it", async () => {
    const stream = new Stream();
    const job = kubeflowJob(stream, "PyTorchJob", { Worker: 3 });
    for (const index of [0, 1]) job.pod({ index }).crashes(quick(6, 1));
    const message = "nvidia-container-cli: device error: GPU-1: unknown device";
    job.pod({ index: 2 }).crashes(quick(12, 0), { reason: "StartError", exitCode: 128, message });
    const { pods } = expectAction(await stream.play({ until: 330 }), "replaced", "GpuFault", [300, 320]);
    expect(pods[0].node).toBe("node-train-worker-2");
  });
});

describe("a Kubeflow job's own backoffLimit", () => {
  function losing(pods, { disruption, spec = {}, step = 40, edit = () => {} } = {}) {
    const stream = new Stream();
    const job = kubeflowJob(
      stream,
      "PyTorchJob",
      { Master: 1, Worker: 1 },
      { spec: { runPolicy: { backoffLimit: 3 }, ...spec } },
    );
    job.healthyPods([0], { role: "master" });
    const times = every(step, 1, 1 + step * pods);
    for (const at of times)
      job
        .pod({ at })
        .runs(at + 2)
        .deleted(at + step - 2, disruption);
    job.pod({ at: 1 + step * pods }).runs(3 + step * pods);
    edit(job, stream);
    return stream;
  }

  test("holds across deleted pods", async () => {
    expectOnlyReports(await losing(2).play());
    expectAction(await losing(3).play(), "failed", "RetryLimitExceeded", [120, 135]);
  });

  test("holds when it is more than an incident keeps pods for", async () => {
    const spec = { runPolicy: { backoffLimit: 70 } };
    expectOnlyReports(await losing(69, { spec }).play({ until: 4000 }));
    expectAction(await losing(70, { spec }).play({ until: 4000 }), "failed", "RetryLimitExceeded", [2800, 2815]);
  });

  test("adds the restarts of pods that are gone", async () => {
    const stream = new Stream();
    const job = kubeflowJob(stream, "PyTorchJob", { Worker: 1 }, { spec: { runPolicy: { backoffLimit: 3 } } });
    job.pod().crashes([400, 400]).recovers().deleted(2000, "EvictionByEvictionAPI");
    job.pod({ at: 2002 }).crashes([400], { from: 2005 }).recovers();
    expectAction(await stream.play({ until: 4000 }), "failed", "RetryLimitExceeded", [2415, 2730]);
  });

  test("counts a deletion once however often it is heard of", async () => {
    const stream = losing(2);
    stream.notifications.push(
      ...stream.notifications.filter(({ deleted }) => deleted).map((gone) => ({ ...gone, time: gone.time + 200_000 })),
    );
    expectOnlyReports(await stream.play());
  });

  test.each([
    ["preemption", { disruption: "PreemptionByScheduler" }],
    ["eviction", { disruption: "EvictionByEvictionAPI" }],
    ["an elastic job's scaling", { spec: { elasticPolicy: { minReplicas: 1 } } }],
    [
      "scaling down",
      { edit: (job) => job.change(10, ({ spec }) => Object.assign(spec.pytorchReplicaSpecs.Worker, { replicas: 0 })) },
    ],
    ["suspension", { edit: (job) => every(40, 39, 240).map((at) => job.suspend(at).suspend(at + 1.5, false)) }],
  ])("does not count %s", async (_, options) => {
    expectOnlyReports(await losing(6, options).play());
  });

  test("does not count a pod that was deleted while it waited for a node", async () => {
    const stream = new Stream();
    const job = kubeflowJob(stream, "PyTorchJob", { Worker: 1 }, { spec: { runPolicy: { backoffLimit: 0 } } });
    job.pod().unschedulable(2).deleted(100);
    job.pod({ at: 102 }).runs(105);
    expectOnlyReports(await stream.play());
  });

  test("is not held when the policy says so", async () => {
    expectOnlyReports(await losing(6).play({ policy: { countRetries: false } }));
  });
});
