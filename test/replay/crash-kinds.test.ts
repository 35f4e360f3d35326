import { describe, expect, test } from "vitest";
import { batchJob, countsFailure, kubeflowJob, plainJob } from "../builders/controllers.ts";
import { expectAction } from "../builders/expect.ts";
import { NO_DRIVER } from "../builders/fleet.ts";
import { quick } from "../builders/kubelet.ts";
import { Stream, stamp } from "../builders/stream.ts";

const BUG = 'Traceback (most recent call last):\n  File "train.py", line 9, in <module>\nValueError: no tokens';
const MOVABLE = { template: { spec: {} } };
const play = (stream, options = {}) => stream.play({ requeues: true, ...options });
const first = ({ actions: [action] }) => action;

/** The last of three ranks crashes, and the others then lose it. */
function gang(ending, options = {}) {
  const stream = new Stream();
  const job = kubeflowJob(stream, "PyTorchJob", { Worker: 3 }, options);
  for (const index of [0, 1]) job.pod({ index }).crashes(quick(30), { kind: "peer" });
  job.pod({ index: 2 }).crashes(quick(30), ending);
  return stream;
}

describe("a gang whose last rank crashes", () => {
  test.each([
    ["program", "failed", "CrashLoop", "crashing"],
    ["memory", "failed", "OutOfMemory", "crashing"],
    ["unclear", "failed", "CrashLoop", "crashing"],
    ["node", "replaced", "CrashLoop", "node"],
    ["service", "requeued", "CrashLoop", "transient"],
  ])("with a log of kind %s is %s, and that rank is named", async (kind, what, cause, causeClass) => {
    const action = first(await play(gang({ kind })));
    expect(action).toMatchObject({
      what,
      cause,
      class: causeClass,
      crash: { kind },
      pods: [{ name: "train-worker-2" }],
    });
    expect(action.suspectNode).toBeUndefined();
  });

  test("has the error in its incident and its Events, and in no published event", async () => {
    const { events, notices, incidents } = await play(gang({ message: BUG }));
    expect(incidents[0].status.crash).toMatchObject({ pod: "train-worker-2", error: "ValueError: no tokens" });
    expect(notices.at(-1).message).toContain("pod train-worker-2: ValueError: no tokens");
    expect(JSON.stringify(events)).not.toContain("no tokens");
  });

  test("has no secret in its incident", async () => {
    const { incidents } = await play(gang({ message: `${BUG} at https://me:hunter2@db.invalid` }));
    expect(incidents[0].status.output.terminationMessage).toContain("[redacted]@db.invalid");
    expect(JSON.stringify(incidents)).not.toContain("hunter2");
  });

  test("publishes the error if the policy says so", async () => {
    const { crash } = first(await play(gang({ message: BUG }), { policy: { publishErrors: true } }));
    expect(crash).toEqual({ kind: "program", error: "ValueError: no tokens" });
  });
});

/** A Job's controller makes both pods again after each round, with its back-off. */
function rounds(stream, job, count, endingOf) {
  let at = 1;
  for (let round = 0; round < count; round++) {
    for (const index of [0, 1]) {
      const pod = job
        .pod({ at, index, node: `n${index}` })
        .waits(at + 1)
        .runs(at + 4);
      pod.exits(at + 20, 1, { ran: 16, phase: "Failed", ...endingOf(index) });
      countsFailure(job, at + 20);
    }
    at += 20 + Math.min(360, 20 * 4 ** round);
  }
  return stream;
}

test("a gang whose pods fail round after round under restartPolicy Never is a crash loop", async () => {
  const stream = new Stream();
  rounds(stream, batchJob(stream, { pods: 2 }), 9, (index) => ({ kind: index ? "program" : "peer" }));
  const result = await play(stream);
  expect(expectAction(result, "failed", "CrashLoop", [1200, 1400]).pods[0].name).toMatch(/^train-1-/);
  expect(result.notices[0].reason).toBe("CrashLooping");
});

describe("a job with Kubernetes' own backoffLimit of 6", () => {
  test("is requeued before storage that is away has used up its retries", async () => {
    const stream = new Stream();
    plainJob(stream, { restartPolicy: "OnFailure" }).pod().crashes(quick(6), { kind: "service" });
    expect(first(await play(stream, { until: 400 }))).toMatchObject({ what: "requeued", class: "transient" });
  });

  test("has its retries spaced out if each crash on storage costs it a pod", async () => {
    const stream = new Stream();
    const job = plainJob(stream);
    for (const at of [1, 40]) {
      job
        .pod({ at })
        .runs(at + 2)
        .exits(at + 20, 1, { ran: 18, phase: "Failed", kind: "service" });
      countsFailure(job, at + 20);
    }
    const { at, requeued } = first(await play(stream, { until: 400 }));
    // Four retries are left for six hours, each after three times as long as the last.
    expect([at, Math.round((Date.parse(requeued.retryAt) - Date.parse(stamp(at))) / 1000)]).toEqual([61, 266]);
  });

  test("may use all its retries on a bug", async () => {
    const stream = new Stream();
    plainJob(stream, { restartPolicy: "OnFailure" }).pod().crashes(quick(6), { kind: "program" });
    expect((await play(stream, { until: 400 })).actions).toEqual([]);
  });

  test("is reported and moved when one pod after another cannot start on one node", async () => {
    const stream = new Stream();
    const job = plainJob(stream, { pods: 2, spec: MOVABLE });
    job.pod({ index: 1, node: "sound" }).runs(3);
    for (const at of [1, 13, 35, 77, 159])
      job
        .pod({ at, node: "bad" })
        .waits(at + 1)
        .exits(at + 2, 128, { reason: "StartError", message: NO_DRIVER, phase: "Failed" });
    const result = await play(stream, { until: 330 });
    expect(expectAction(result, "requeued", "GpuFault", [160, 170]).pods[0].node).toBe("bad");
    expect(result.incidents[0].status.requeues.leftNodes).toMatchObject([{ node: "bad" }]);
  });
});

test("a job that has recovered has its logs read again, however often it crashed before", async () => {
  const stream = new Stream();
  const pod = kubeflowJob(stream, "PyTorchJob", { Worker: 1 }).pod();
  pod.crashes(quick(12), { kind: "program" }).recovers().deleted(8000);
  const { incidents } = await play(stream, { until: 7000, enforce: false });
  expect(incidents[0].status).toMatchObject({ state: "Recovered", memory: { crashReads: { times: 0 } } });
});

test("a replica that could not start on one node, and runs on another, is not taken for a crash loop", async () => {
  const stream = new Stream();
  const job = plainJob(stream, { spec: { backoffLimit: 20 } });
  for (const at of [1, 13])
    job
      .pod({ at, node: "bad" })
      .waits(at + 1)
      .exits(at + 2, 128, { reason: "StartError", message: NO_DRIVER, phase: "Failed" });
  job.pod({ at: 35, node: "sound" }).runs(38);
  const { incidents, actions } = await play(stream, { until: 150 });
  expect([actions, incidents.filter(({ status }) => status.state === "Suspect")]).toEqual([[], []]);
});

describe("a job that its own controller fails", () => {
  function failed(endingOf) {
    const stream = new Stream();
    const job = batchJob(stream, { pods: 2, spec: { backoffLimit: 0 } });
    rounds(stream, job, 1, endingOf);
    job.ends(22, "Failed", "BackoffLimitExceeded");
    return play(stream, { until: 100 });
  }

  test("is told which pod had which error", async () => {
    const { events, notices } = await failed((index) => (index ? { message: BUG } : { kind: "peer" }));
    expect(events).toMatchObject([
      { failedBy: "owner", retryable: false, crash: { kind: "program" }, pods: [{ name: "train-1-1" }] },
    ]);
    expect(notices).toMatchObject([{ reason: "Crashed", message: expect.stringContaining("ValueError: no tokens") }]);
  });

  test("is told of a command that its image lacks, and no event names that command", async () => {
    const message =
      'runc create failed: unable to start container process: exec: "pyhton": executable file not found in $PATH: unknown';
    const stream = new Stream();
    const job = batchJob(stream, { spec: { backoffLimit: 0 } });
    job.pod().waits(2).exits(3, 128, { reason: "StartError", message, phase: "Failed" });
    job.ends(4, "Failed", "BackoffLimitExceeded");
    const { events, incidents } = await play(stream, { until: 100 });
    expect(incidents[0].status.finding).toMatchObject({ cause: "CommandNotFound", program: "pyhton" });
    expect(events).toMatchObject([{ failedBy: "owner", cause: "CommandNotFound", retryable: false }]);
    expect(JSON.stringify(events)).not.toContain("pyhton");
  });

  test("is retryable after a hardware error", async () => {
    const { events } = await failed((index) => ({ kind: index ? "node" : "peer" }));
    expect(events).toMatchObject([{ class: "node", retryable: true, pods: [{ node: "n1" }] }]);
  });

  test("names no culprit if only victims' logs are left", async () => {
    expect((await failed(() => ({ kind: "peer" }))).events).toMatchObject([{ crash: { kind: "peer" }, pods: [] }]);
  });
});

test("a Secret that one rank finds seconds before the other makes no node suspect, and replaces no pod", async () => {
  const stream = new Stream();
  const job = batchJob(stream, { pods: 2 });
  for (const index of [0, 1])
    job
      .pod({ index })
      .waits(2, "CreateContainerConfigError", 'secret "hub" not found')
      .runs(400 + 8 * index);
  const { events, incidents } = await play(stream, { enforce: false });
  expect(JSON.stringify([events, incidents])).not.toMatch(/suspectNode|is suspect|"replace"/);
  expect(events.at(-1)).toMatchObject({ what: "recovered", cause: "SecretMissing" });
});
