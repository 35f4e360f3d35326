import { describe, expect, test } from "vitest";
import { batchJob, kubeflowJob, parent, restartingJob } from "../builders/controllers.ts";
import { expectAction, expectOnlyReports } from "../builders/expect.ts";
import { notFound, quick } from "../builders/kubelet.ts";
import { every, Stream, stamp } from "../builders/stream.ts";

const ENFORCE = { "unstick.dev/mode": "enforce" };

describe("a job that installs something", () => {
  function doomed(options, { policy, stream = new Stream() } = {}) {
    batchJob(stream, options).pod().pullFails(notFound());
    return stream.play({ policy });
  }
  const HOOK = { "helm.sh/hook": "pre-install" };
  const chart = { apiVersion: "helm.cattle.io/v1", kind: "HelmChart", metadata: { name: "traefik", uid: "chart" } };

  test.each([
    ["in kube-system", { namespace: "kube-system" }],
    ["as a Helm hook", { annotations: HOOK }],
    ["as an Argo CD hook", { annotations: { "argocd.argoproj.io/hook": "PreSync" } }],
    ["for a HelmChart", { parent: chart }],
  ])("%s is only reported, even where enforce is the default", async (_, options) => {
    expectOnlyReports(await doomed(options, { policy: { mode: "enforce" } }), "ImageNotFound");
  });

  test("is failed if its annotation, its namespace or an override asks", async () => {
    const stream = new Stream();
    stream.namespace("team", ENFORCE);
    const policy = { overrides: [{ match: { namespaces: ["team"] }, mode: "enforce" }] };
    for (const result of [
      await doomed({ annotations: { ...HOOK, ...ENFORCE } }),
      await doomed({ annotations: HOOK }, { stream }),
      await doomed({ annotations: HOOK }, { policy }),
    ])
      expectAction(result, "failed", "ImageNotFound", [90, 120]);
  });

  test("is failed at a start deadline of its own", async () => {
    const result = await doomed({ annotations: { ...HOOK, "unstick.dev/start-deadline": "10m" } });
    expectAction(result, "failed", "StartDeadlineExceeded", [600, 660]);
  });
});

describe("a crash loop's owner has time to hold it", () => {
  function crashing(policy) {
    const stream = new Stream();
    restartingJob(stream).pod().crashes(quick(20));
    return stream.play({ policy });
  }

  test("by a warning while the restarts are still being counted", async () => {
    const { notices, actions } = await crashing();
    expect(notices[0]).toMatchObject({ reason: "CrashLooping", message: expect.stringContaining("unstick.dev/hold") });
    expect(actions[0].at - notices[0].at).toBeGreaterThan(240);
  });

  test("by the policy's notice", async () => {
    const { notices, actions } = await crashing({ notice: "10m" });
    const warned = notices.find(({ reason }) => reason === "WillBeFailed");
    expect(actions[0].at - warned.at).toBeGreaterThanOrEqual(600);
    expect(actions[0].at - warned.at).toBeLessThan(630);
  });
});

describe("finished work is never failed, although the policy fails what has stalled", () => {
  const policy = { classes: { stalled: { action: "fail" } } };

  test("when its controller has not noticed", async () => {
    const stream = new Stream();
    batchJob(stream).pod().runs(5).exits(100, 0, { ran: 95, phase: "Succeeded" });
    expectOnlyReports(await stream.play({ policy, until: 9000 }), "WorkFinished");
  });

  test("when its operator's sidecar stays", async () => {
    const stream = new Stream();
    const sidecar = "metrics-logger-and-collector";
    batchJob(stream).pod({ sidecar }).runs(5).runs(5, sidecar).exits(100, 0, { ran: 95 });
    expectOnlyReports(await stream.play({ policy, until: 9000 }), "OperatorSidecarLingers");
  });

  test("when its pods outlive it", async () => {
    expectOnlyReports(await outlived().play({ policy, until: 9000 }), "PodsOutliveJob");
  });

  test("whereas a job that never gets a pod is failed", async () => {
    const stream = new Stream();
    batchJob(stream);
    expectAction(await stream.play({ policy, until: 9000 }), "failed", "NoProgress", [3600, 3900]);
  });
});

/** A TFJob that ends at 100 s, and whose parameter server runs on. */
function outlived({ ending = "Succeeded", annotations } = {}) {
  const stream = new Stream();
  const job = kubeflowJob(stream, "TFJob", { PS: 1, Worker: 1 }, { annotations });
  job.pod({ role: "ps" }).runs(5);
  const worker = job.pod().runs(5);
  if (ending === "Succeeded") worker.exits(99, 0, { ran: 94, phase: ending });
  else worker.exits(99, 1, { ran: 94, phase: ending });
  job.ends(100, ending);
  return stream;
}

describe("pods that outlive their job", () => {
  const FREE = { policy: { causes: { PodsOutliveJob: { action: "free" } } }, until: 12_000 };
  const deletions = ({ writes }) =>
    writes.filter(({ verb, target }) => verb === "delete" && target.resource.kind === "Pod");

  function expectFreed(result, notBefore) {
    expect(deletions(result).map(({ target }) => target.name)).toEqual(["train-ps-0"]);
    expect(deletions(result)[0].at).toBeGreaterThanOrEqual(notBefore);
    expect(deletions(result)[0].at).toBeLessThan(notBefore + 120);
    expect(result.actions).toEqual([]);
    expect(result.writes.filter(({ target }) => target.resource.kind === "TFJob")).toEqual([]);
  }

  test.each(["Succeeded", "Failed"])("are freed on request, and the job stays %s", async (ending) => {
    expectFreed(await outlived({ ending }).play(FREE), 1900);
  });

  test("are freed only once the problem has been confirmed again after a pause", async () => {
    expectFreed(await outlived().pause(10).pause(5000, false).play(FREE), 5000 + 360);
  });

  test.each(["Succeeded", "Failed"])("are freed after a warning that says when, if the job has %s", async (ending) => {
    const result = await outlived({ ending }).play(FREE);
    const { plan } = result.events.find(({ what }) => what === "stuck");
    expect(plan).toEqual({ action: "replace", free: true, at: expect.any(String) });
    expect(Math.round((Date.parse(plan.at) - Date.parse(stamp(0))) / 1000)).toBe(deletions(result)[0].at);
    expect(result.notices.map(({ reason }) => reason)).toEqual(["PodsWillBeDeleted", "PodsOutliveJob"]);
  });

  test("are not freed while the budget is spent", async () => {
    const result = await outlived().play({ ...FREE, policy: { ...FREE.policy, budget: { jobs: 0 } } });
    expect(deletions(result)).toEqual([]);
    expect(result.incidents[0].status.plan).toMatchObject({ action: "free", blockers: [{ rule: "budget" }] });
  });

  test("are freed only after a hold", async () => {
    expectFreed(await outlived({ annotations: { "unstick.dev/hold": "2h" } }).play(FREE), 1900 + 7200);
  });

  test.each([
    ["by default", { until: 12_000 }],
    ["in observe mode", { ...FREE, enforce: false }],
  ])("are only reported %s", async (_, options) => {
    const result = await outlived().play(options);
    expectOnlyReports(result, "PodsOutliveJob");
    expect(deletions(result)).toEqual([]);
  });
});

describe("a CronJob whose runs keep failing", () => {
  const noImage = (pod, at) => pod.pullFails(notFound(), { from: at + 4, until: at + 300 });
  const noSecret = (pod, at) => pod.waits(at + 4, "CreateContainerConfigError", 'secret "hub" not found');
  const SUCCEEDS = undefined;

  /** A run every ten minutes. Gives what was published, with each event's `repeats`. */
  async function runs(...troubles) {
    const stream = new Stream();
    const cron = parent(stream, "batch/v1", "CronJob");
    const times = every(600, 10, 600 * troubles.length);
    for (const [turn, at] of times.entries()) {
      const job = batchJob(stream, { name: `run-${turn}`, at, parent: cron.object });
      const pod = job.pod({ at });
      if (troubles[turn]) troubles[turn](pod, at);
      else {
        pod.runs(at + 5).exits(at + 20, 0, { phase: "Succeeded" });
        job.ends(at + 21, "Complete");
        cron.change(at + 22, ({ status }) => Object.assign(status, { lastSuccessfulTime: stamp(at + 21) }));
      }
    }
    const { events } = await stream.play({ until: 600 * troubles.length });
    const repeatsOf = (kind) => events.filter(({ what }) => what === kind).map(({ repeats = 0 }) => repeats);
    return { stuck: repeatsOf("stuck"), failed: repeatsOf("failed") };
  }

  test("is said to repeat once, and each failure is still published", async () => {
    expect(await runs(noImage, noImage, noImage, noImage)).toEqual({ stuck: [0, 1], failed: [0, 1, 2, 3] });
  });

  test("is news again after a success", async () => {
    expect((await runs(noImage, noImage, noImage, SUCCEEDS, noImage)).stuck).toEqual([0, 1, 0]);
  });

  test("is news again for another cause", async () => {
    expect((await runs(noImage, noImage, noImage, noSecret)).stuck).toEqual([0, 1, 0]);
  });
});
