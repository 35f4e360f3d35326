import { describe, expect, test } from "vitest";
import { plainJob, QUEUED_BY_KUEUE, volcanoGang } from "../builders/controllers.ts";
import { says } from "../builders/operators.ts";
import { stamp } from "../builders/stream.ts";
import {
  ADMITTED,
  condition,
  emitObject,
  explained,
  kueueQueues,
  OUT_OF_MEMORY,
  operatorPod,
  volcanoGroup,
  volcanoQueue,
  workload,
} from "../builders/waits.ts";

describe("a job in Kueue", () => {
  const SHORT =
    "couldn't assign flavors to pod set main: insufficient unused quota for nvidia.com/gpu in flavor a100, 2 more needed";
  const pending = (message) => ({ conditions: [condition("QuotaReserved", "False", message)] });
  const queued =
    (status, queues = {}, options = {}) =>
    (stream) => {
      const job = plainJob(stream, QUEUED_BY_KUEUE).suspend(0);
      if (status) workload(stream, job, status, options);
      if (queues) kueueQueues(stream, queues);
      return job;
    };

  test.each(["v1beta2", "v1beta1"])("is told which queue and quota it waits for, in %s", async (version) => {
    expect(await explained(queued(pending(SHORT), {}, { apiVersion: `kueue.x-k8s.io/${version}` }))).toEqual({
      reason: `the job is queued in LocalQueue gpu of ClusterQueue shared. Kueue says: ${SHORT}`,
      remedy: expect.stringMatching(/^Wait for other jobs/),
      evidence: [
        "flavor a100 is 2 nvidia.com/gpu short: the job asks for 8, and 6 of 16 are free",
        "in ClusterQueue shared, jobs that hold quota: 3, jobs that wait: 5",
      ],
    });
  });

  test("is told that waiting cannot help, unless its queue can borrow", async () => {
    expect((await explained(queued(pending(SHORT), { gpus: 6, used: 0 }))).remedy).toMatch(/^Waiting cannot help/);
    const borrowing = await explained(queued(pending(SHORT), { gpus: 6, used: 0, spec: { cohortName: "lab" } }));
    expect(borrowing.remedy).toMatch(/^Wait for/);
    expect(borrowing.evidence.at(-1)).toContain("cohort lab");
  });

  const check = { name: "capacity", state: "Pending", message: "Waiting for resources. token=abc123" };
  const reserved = { ...ADMITTED, conditions: [condition("QuotaReserved", "True")], admissionChecks: [check] };
  const evicted = { conditions: [condition("Evicted", "True", "Exceeded the PodsReady timeout team/job-train")] };
  const noFlavor = "Can't admit new workloads: references missing ResourceFlavor(s): a100.";

  test.each([
    ["no Workload", queued(undefined), /made no Workload/, /integrations\.frameworks/],
    ["no such LocalQueue", queued({}, {}, { spec: { queueName: "gpus" } }), /no LocalQueue gpus/, /one of: gpu\./],
    [
      "an inactive queue",
      queued({}, { conditions: [condition("Active", "False", noFlavor)] }),
      /shared is inactive: .*ResourceFlavor/,
      /administrator/,
    ],
    ["a strict order", queued({}, { used: 0, spec: { queueingStrategy: "StrictFIFO" } }), /strictly in order/, /^Wait/],
    [
      "an admission check",
      queued(reserved),
      /check capacity is Pending: Waiting for resources. token=\[redacted\]$/,
      /admissionchecks/,
    ],
    [
      "a back-off",
      queued({ ...evicted, requeueState: { requeueAt: stamp(600) } }),
      /evicted .*PodsReady/,
      /at 2026-06-01T08:10/,
    ],
    ["a deactivation", queued(evicted, {}, { spec: { active: false } }), /deactivated: Exceeded/, /"active":true/],
    ["an admission", queued(ADMITTED), /has admitted the job.* ClusterQueue shared/, /log of kueue-controller-manager/],
  ])("is told of %s", async (_, tell, reason, remedy) => {
    expect(await explained(tell)).toMatchObject({
      reason: expect.stringMatching(reason),
      remedy: expect.stringMatching(remedy),
    });
  });

  test("is told that Kueue is down, and not while one of its pods works", async () => {
    const withKueue =
      (...containers) =>
      (stream) => {
        for (const [index, container] of containers.entries()) {
          const pod = operatorPod(stream, { "app.kubernetes.io/name": "kueue" }, container);
          stream.emit(1, { ...pod, metadata: { ...pod.metadata, name: `manager-${index + 2}`, uid: `copy-${index}` } });
        }
        return queued(undefined)(stream);
      };
    expect((await explained(withKueue(OUT_OF_MEMORY))).reason).toMatch(
      /system\/manager-1 is CrashLoopBackOff, .*OOMKilled/,
    );
    const working = { ready: true, state: { running: {} } };
    expect((await explained(withKueue(OUT_OF_MEMORY, working))).reason).toBe("Kueue has made no Workload for the job");
  });

  test("a link that may not be read is named with its command, and the others still answer", async () => {
    expect(await explained(queued(pending(SHORT)), { ClusterQueue: 403 })).toMatchObject({
      reason: expect.stringContaining("2 more needed"),
      evidence: [
        "No right to read clusterqueues.kueue.x-k8s.io, which may say more: kubectl get clusterqueues.kueue.x-k8s.io shared -o yaml",
      ],
    });
  });

  test.each([403, 500])("a Workload that is answered with %i is not called missing", async (status) => {
    expect(await explained(queued(pending(SHORT)), { Workload: status })).toEqual({
      evidence: [expect.stringMatching(/kubectl get workloads.kueue.x-k8s.io -l kueue.x-k8s.io\/job-uid=\S+ -n team/)],
    });
  });

  test("a job that its owner suspended gets no word about Kueue", async () => {
    expect(await explained((stream) => plainJob(stream).suspend(0), { Workload: 403 })).toEqual({ evidence: [] });
  });
});

describe("a job in Volcano's queue", () => {
  const GANG = "2/0 tasks in gang unschedulable: pod group is not ready, 2 minAvailable";
  const queued =
    (addQueue, conditions = [condition("Unschedulable", "True", GANG)]) =>
    (stream) => {
      const job = says(volcanoGang(stream, { worker: 2 }), 0, { state: { phase: "Pending" } });
      const group = volcanoGroup(
        stream,
        job,
        { minMember: 2, minResources: { cpu: "8" } },
        { phase: "Pending", conditions },
      );
      addQueue(stream, group);
      return job;
    };

  test("is told which quota is short, from the Normal Event and the queue", async () => {
    const tell = queued((stream, group) => {
      volcanoQueue(stream, "research", { capability: { cpu: "10" } }, { allocated: { cpu: "5500m" } });
      stream.event(group, [1], "Unschedulable", "queue resource quota insufficient", { type: "Normal" });
      stream.event(group, [2], "Unschedulable", GANG);
    });
    expect(await explained(tell)).toMatchObject({
      reason: expect.stringMatching(
        /Pending in Volcano's queue research. Volcano says: queue resource quota insufficient$/,
      ),
      evidence: ["queue research is 3.5 cpu short: the job asks for 8, and 4.5 of 10 are free"],
    });
  });

  test.each([
    ["a closed queue", queued((s) => volcanoQueue(s, "research", {}, { state: "Closed" })), /that queue is Closed/],
    ["a missing queue", queued((s) => volcanoQueue(s, "default")), /that queue does not exist/],
    ["the gang alone, where no queue is in sight", queued(() => {}), /Volcano says: 2\/0 tasks/],
    ["a silent scheduler", queued(() => {}, []), /has said nothing/],
  ])("is told of %s", async (_, tell, reason) => {
    expect((await explained(tell)).reason).toMatch(reason);
  });
});

test("an object that is not as expected is named, and fails nothing", async () => {
  const tell = (stream) => {
    const job = plainJob(stream, QUEUED_BY_KUEUE).suspend(0);
    workload(stream, job, {});
    emitObject(stream, "kueue.x-k8s.io/v1beta2", "LocalQueue", { name: "gpu", namespace: "team" }, { spec: 7 });
    return job;
  };
  expect((await explained(tell)).evidence).toEqual([
    expect.stringMatching(/^Reading localqueues.kueue.x-k8s.io failed/),
  ]);
});
