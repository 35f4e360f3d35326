import { describe, expect, test } from "vitest";
import { createEvent } from "../../events/envelope.ts";
import { batchOf, handleBatch } from "../../functions/reconcile/handler.ts";
import { digestOfPods, runningPodOf } from "../../shared/classifier/hangs/work.ts";
import { parsePod } from "../../shared/kubernetes/objects/pod.ts";
import { batchJob, JobScript } from "../../simulator/testing/job-script.ts";
import { expectAction, expectOnlyReports } from "../builders/expect.ts";
import { says } from "../builders/operators.ts";
import { COMPUTES, COPIES, IDLES, Monitored, SLEEPS, SPINS, TRAINS, USES_CPU } from "../builders/signals.ts";
import { stamp } from "../builders/stream.ts";

const FAIL = { causes: { Hang: { action: "fail" } } };
const minutes = (from, to) => [from * 60, to * 60];
const HANGS_AT_30 = [
  [0, TRAINS],
  [30, SPINS],
];

function alone(phases, options) {
  const cluster = new Monitored();
  cluster.job(phases, options);
  return cluster;
}

describe("a job that hangs", () => {
  test("is reported 15 minutes after its last work, and by default left alone", async () => {
    const result = await alone(HANGS_AT_30, { logs: (minute) => minute < 30 }).playFor(300);
    expectOnlyReports(result, "Hang");
    const [report] = result.events;
    expect(Math.round(report.at / 60)).toBe(45);
    expect(report.message).toContain(`no GPU memory or tensor activity and no log output since ${stamp(30 * 60)}`);
  });

  test("is not looked at without hangs in the policy", async () => {
    const { writes } = await alone(HANGS_AT_30).playFor(120, { ...FAIL, hangs: undefined });
    expect(writes).toEqual([]);
  });

  test.each([
    ["spins on its GPUs", HANGS_AT_30, {}, [75, 77]],
    [
      "has no GPU and idles",
      [
        [0, COMPUTES],
        [30, IDLES],
      ],
      { gpus: 0 },
      [75, 77],
    ],
    ["logs for a while longer", HANGS_AT_30, { logs: (minute) => minute <= 50 }, [95, 97]],
    ["has never worked", [[0, SPINS]], {}, [180, 183]],
    [
      "only ever loaded its model",
      [
        [0, SLEEPS],
        [4, TRAINS],
        [4.5, SPINS],
      ],
      {},
      [184, 188],
    ],
    [
      "has survived 20 minutes before",
      [
        [0, TRAINS],
        [20, SPINS],
        [40, TRAINS],
        [60, SPINS],
      ],
      {},
      [160, 163],
    ],
    ["has a limit of its own", HANGS_AT_30, { annotations: { "unstick.dev/hang-after": "2h" } }, [150, 152]],
    [
      "counts no steps, by the site's query",
      [
        [0, { siteSaysWorks: true }],
        [30, { siteSaysWorks: false, cpuWorks: true }],
      ],
      {},
      [75, 77],
    ],
  ])("is failed as retryable if it %s", async (_, phases, options, [from, to]) => {
    const result = await alone(phases, options).playFor(200, FAIL);
    expect(expectAction(result, "failed", "Hang", minutes(from, to)).retryable).toBe(true);
  });

  test("is failed in time beside one other that hangs, and jobs that pause for their checkpoints", async () => {
    const cluster = alone(HANGS_AT_30);
    cluster.job(HANGS_AT_30, { name: "other" });
    const checkpoints = [0, 20, 40, 60, 80].flatMap((minute) => [
      [minute, TRAINS],
      [minute + 16, SPINS],
    ]);
    for (const index of Array(4).keys()) cluster.job(checkpoints, { name: `saves-${index}`, pods: 1 });
    const { actions } = await cluster.playFor(90, FAIL);
    expect(actions.map(({ at }) => Math.round(at / 60))).toEqual([76, 76]);
  });

  test("is not one of a crowd with pods that have idled since before the exporter started", async () => {
    const cluster = alone([
      [0, TRAINS],
      [8, SPINS],
    ]);
    for (const index of Array(5).keys()) cluster.job([[0, IDLES]], { name: `notebook-${index}`, pods: 1, gpus: 0 });
    const result = await cluster.playFor(200, FAIL);
    expect(expectAction(result, "failed", "Hang", minutes(186, 192)).job.name).toBe("train");
  });

  test.each(["wait", "supervisor"])("is heard by its program's log, and not by that of Argo's %s", (sidecar) => {
    const labels = { "workflows.argoproj.io/workflow": "train" };
    const { object } = batchJob(new Monitored()).pod({ sidecar, labels }).runs(5);
    object.status.containerStatuses = ["main", sidecar].map((name) => ({
      ...object.status.containerStatuses[0],
      name,
    }));
    expect(runningPodOf(parsePod(object), [])).toMatchObject({ containers: ["main"], running: 2 });
  });

  test.each([
    ["aws.amazon.com/neuroncore", 2],
    ["nvidia.com/gpu.shared", 2],
    ["volcano.sh/vgpu-number", 2],
    ["volcano.sh/vgpu-memory", 0],
  ])("knows whether %s is a device, which no CPU figure speaks for", (name, gpus) => {
    const { object } = batchJob(new Monitored()).pod().runs(5);
    object.spec.containers[0].resources.limits = { [name]: "2" };
    expect(runningPodOf(parsePod(object), []).gpus).toBe(gpus);
  });

  test("has no rank replaced, even if the policy says so", async () => {
    const result = await alone(HANGS_AT_30).playFor(120, { causes: { Hang: { action: "replace" } } });
    expectAction(result, "failed", "Hang", minutes(75, 77));
  });

  test("would have been failed, in observe mode", async () => {
    const { events, actions } = await alone(HANGS_AT_30).playFor(120, FAIL, { enforce: false });
    expect(actions).toEqual([]);
    expect(events.map(({ at, wouldHave }) => [Math.round(at / 60), wouldHave])).toEqual([
      [45, undefined],
      [76, "fail"],
    ]);
  });

  test.each([
    [[SPINS, SPINS, USES_CPU, SPINS], "train-2-1", "its GPU is idle while its peers spin"],
    [[SLEEPS, SPINS, SLEEPS, SLEEPS], "train-1-1", "its GPU spins while its peers are idle"],
    [[SPINS, SPINS, SPINS, { ...SLEEPS, gpuSpins: true }], "train-3-1", "its CPU is idle while its peers spin"],
    [[SPINS, SPINS, SLEEPS, SLEEPS], undefined, "every pod runs"],
  ])("names the rank that differs, if one does: %#", async (ranks, name, how) => {
    const [report] = (
      await alone(
        [
          [0, TRAINS],
          [30, ranks],
        ],
        { pods: 4 },
      ).playFor(50)
    ).events;
    expect(report.pods[0]?.name).toBe(name);
    expect(report.message).toContain(how);
  });

  test.each([
    ["works", [...HANGS_AT_30, [60, TRAINS]], {}],
    ["logs", HANGS_AT_30, { logs: (minute) => minute >= 60 }],
  ])("has recovered once it %s again", async (_, phases, options) => {
    const { events } = await alone(phases, options).playFor(200, FAIL);
    expect(events.map(({ what }) => what)).toEqual(["stuck", "recovered"]);
    expect(events[1].at).toBeLessThan(62 * 60);
  });
});

describe("a healthy job is not harmed by", () => {
  test.each([
    [
      "90 minutes of indexing on one rank",
      [
        [0, [USES_CPU, SPINS]],
        [90, TRAINS],
      ],
    ],
    [
      "two hours of compiling after ten minutes of loading its model",
      [
        [0, SLEEPS],
        [3, TRAINS],
        [13, USES_CPU],
        [124, TRAINS],
      ],
    ],
    [
      "evaluations on the CPU that grow longer",
      [
        [0, TRAINS],
        [20, USES_CPU],
        [50, TRAINS],
        [80, USES_CPU],
        [200, TRAINS],
      ],
    ],
    [
      "a final save of 40 minutes that shows no traffic",
      [
        [0, TRAINS],
        [200, SPINS],
      ],
    ],
  ])("%s, though it is reported", async (_, phases) => {
    const { actions, events } = await alone(phases).playFor(240, FAIL);
    expect(actions).toEqual([]);
    expect(events[0].cause).toBe("Hang");
  });

  test.each([
    ["a progress bar with no newline", [[0, TRAINS]], {}],
    ["silent work on CPUs", [[0, COMPUTES]], { gpus: 0 }],
    [
      "an evaluation on one rank",
      [
        [0, TRAINS],
        [30, [TRAINS, SPINS]],
      ],
      {},
    ],
    [
      "a final save of 100 minutes over the network",
      [
        [0, TRAINS],
        [100, [COPIES, SPINS]],
      ],
      {},
    ],
    [
      "short checkpoints",
      [
        [0, TRAINS],
        [30, SPINS],
        [35, TRAINS],
        [60, SPINS],
        [68, TRAINS],
      ],
      {},
    ],
    ["idling while it logs", [[0, SLEEPS]], { logs: (minute) => minute % 8 === 0 }],
    ["logging by a clock that is an hour behind", HANGS_AT_30, { logs: () => true, clockLag: 3600 }],
    ["any silence, if its owner says so", HANGS_AT_30, { annotations: { "unstick.dev/hang-after": "0" } }],
  ])("%s, and costs no write", async (_, phases, options) => {
    expect((await alone(phases, options).playFor(200, FAIL)).writes).toEqual([]);
  });

  test("a rate that is too low because its pods are younger than the window", async () => {
    const phases = [
      [0, IDLES],
      [2.5, COMPUTES],
    ];
    const { writes } = await alone(phases, { gpus: 0 }).playFor(20, { causes: { Hang: { grace: "5m" } } });
    expect(writes).toEqual([]);
  });

  test("waiting for a peer that has not started", async () => {
    const cluster = new Monitored();
    const job = batchJob(cluster, { pods: 2 });
    job.pod({ index: 1 }).waits(2);
    cluster.watch(job, job.healthyPods([0]), HANGS_AT_30);
    expectOnlyReports(await cluster.playFor(200, FAIL), "SlowStart");
  });

  test("a pod that is restarted, and has to index again", async () => {
    const cluster = new Monitored();
    const job = batchJob(cluster, { pods: 1 });
    const first = job.pod().runs(5);
    first.deleted(30 * 60);
    const second = job.pod({ at: 30 * 60 + 1, name: first.object.metadata.name }).runs(30 * 60 + 5);
    cluster.watch(
      job,
      [second],
      [
        [0, TRAINS],
        [30, USES_CPU],
        [150, TRAINS],
      ],
    );
    expect((await cluster.playFor(200, FAIL)).actions).toEqual([]);
  });

  /** Its GPUs spin throughout. `reports` are `[minute, percent]`. */
  function trainJobThatReports(reports) {
    const cluster = new Monitored();
    const shape = (apiVersion, kind, spec) => ({ apiVersion, kind, spec: () => spec, status: {} });
    const trainJob = new JobScript(cluster, shape("trainer.kubeflow.org/v1alpha1", "TrainJob", {}), {});
    const set = new JobScript(
      cluster,
      shape("jobset.x-k8s.io/v1alpha2", "JobSet", { replicatedJobs: [{ name: "node" }] }),
      { parent: trainJob.object },
    );
    const labels = { "jobset.sigs.k8s.io/jobset-name": "train", "jobset.sigs.k8s.io/replicatedjob-name": "node" };
    const job = batchJob(cluster, { name: "train-node-0", parent: set.object, labels });
    for (const [minute, progressPercentage] of reports)
      says(trainJob, minute * 60, { trainerStatus: { progressPercentage, lastUpdatedTime: stamp(minute * 60) } });
    cluster.watch(trainJob, job.healthyPods([0], { labels }), [[0, SPINS]]);
    return cluster;
  }

  test("idle GPUs while its TrainJob reports progress, until that stops", async () => {
    const reports = Array.from({ length: 10 }, (_, index) => [10 * (index + 1), index + 1]);
    const result = await trainJobThatReports(reports).playFor(160, FAIL);
    expect(Math.round(result.events[0].at / 60)).toBe(115);
    expectAction(result, "failed", "Hang", minutes(145, 153));
  });

  test.each([
    ["0%", [[2, 0]]],
    [
      "0% twice",
      [
        [1, 0],
        [2, 0],
      ],
    ],
    ["the 40% of its checkpoint", [[2, 40]]],
  ])("a long compile after its TrainJob has reported %s", async (_, reports) => {
    expectOnlyReports(await trainJobThatReports(reports).playFor(150, FAIL), "Hang");
  });
});

describe("nothing is done", () => {
  test.each([
    [
      "its GPUs have no series",
      [
        [0, TRAINS],
        [30, IDLES],
      ],
      {},
    ],
    [
      "one pod has no series",
      [
        [0, TRAINS],
        [30, [SPINS, undefined]],
      ],
      {},
    ],
    ["only some of its GPUs have series", HANGS_AT_30, { gpus: 8 }],
  ])("if %s", async (_, phases, options) => {
    expect((await alone(phases, options).playFor(200, FAIL)).events).toEqual([]);
  });

  test("while Prometheus is down, and the grace starts again when it is back", async () => {
    const result = await alone(HANGS_AT_30).prometheusIsDown(70, 120).playFor(200, FAIL);
    expectAction(result, "failed", "Hang", minutes(162, 166));
    expect(result.events.map(({ what }) => what)).toEqual(["stuck", "failed"]);
  });

  test("to jobs that fall quiet together, and the one that stays so gets a new grace", async () => {
    const cluster = new Monitored();
    for (const index of [0, 1, 2, 3, 4, 5])
      cluster.job([[0, TRAINS], [30 + index, SPINS], ...(index ? [[150, TRAINS]] : [])], { name: `storage-${index}` });
    for (const index of Array(20).keys()) cluster.job([[0, TRAINS]], { name: `sound-${index}`, pods: 1 });
    const result = await cluster.playFor(200, FAIL);
    expect(result.events[0].evidence).toEqual(["6 jobs fell quiet together, so check storage and monitoring"]);
    expect(expectAction(result, "failed", "Hang", minutes(195, 198)).job.name).toBe("storage-0");
  });

  test.each([
    ["resumes", (cluster) => cluster.job([...HANGS_AT_30, [55, TRAINS]])],
    ["dies of its time-out", (cluster) => cluster.job(HANGS_AT_30, { pods: 1 }).members[0].deleted(55 * 60)],
  ])("to the rest of such jobs when one of them %s", async (_, addOne) => {
    const cluster = new Monitored();
    addOne(cluster);
    for (const index of [1, 2, 3, 4]) cluster.job([...HANGS_AT_30, [150, TRAINS]], { name: `storage-${index}` });
    for (const index of Array(20).keys()) cluster.job([[0, TRAINS]], { name: `sound-${index}`, pods: 1 });
    const { actions, events } = await cluster.playFor(160, FAIL);
    expect(actions).toEqual([]);
    expect(events.filter(({ what, job }) => what === "recovered" && job.name.startsWith("storage"))).toHaveLength(4);
  });

  test.each([
    ["ten jobs that block at their next checkpoint, 12 minutes apart", 10, 12, 0],
    ["the same among 30 that work", 10, 12, 30],
    ["four of eight jobs that block at once", 4, 0, 4],
  ])("to %s", async (_, blocked, gap, working) => {
    const cluster = new Monitored();
    for (const index of Array(blocked).keys())
      cluster.job(
        [
          [0, TRAINS],
          [30 + gap * index, SPINS],
          [200, TRAINS],
        ],
        { name: `blocked-${index}`, pods: 1 },
      );
    for (const index of Array(working).keys()) cluster.job([[0, TRAINS]], { name: `sound-${index}`, pods: 1 });
    const { actions, events } = await cluster.playFor(210, FAIL);
    expect(actions).toEqual([]);
    expect(events.filter(({ what }) => what === "recovered")).toHaveLength(blocked);
  });

  test("on the word of a message alone", async () => {
    const cluster = new Monitored();
    const { object, members } = cluster.job([[0, TRAINS]]);
    const { name, namespace, uid } = object.metadata;
    const pods = digestOfPods(members.map((pod) => runningPodOf(parsePod(pod.object), [])));
    for (const at of [4025, 4045, 4065]) {
      const quiet = { since: stamp(0), watchedSince: stamp(0), until: stamp(99_999), pods, hasWorked: true, lacks: [] };
      const job = { apiVersion: "batch/v1", kind: "Job", namespace, name, uid };
      const activity = { at: stamp(99_999), longestPauseSeconds: 0, quiet };
      const data = { cluster: "replay", job, suspects: [], gone: [], longestRunSeconds: 0, activity };
      cluster.meanwhile(at, ({ host, now }) =>
        handleBatch(batchOf([createEvent("dev.unstick.job.changed.v1", "forged", now, data)]), host),
      );
    }
    const { events } = await cluster.playFor(120, FAIL);
    expect(events.map(({ what }) => what)).toEqual(["stuck", "recovered"]);
  });
});
