import { describe, it } from "vitest";
import { has } from "../harness/live/admin.ts";
import { IMAGES } from "../harness/live/settings.ts";
import { admit, deletePod, liveSuite, settle, uidsOf, until } from "../harness/live/suite.ts";
import { FAULTS, trialAround } from "../harness/manifests.ts";

const TOO_MANY_CORES = "10000";
const deadline = (time) => ({ "unstick.dev/start-deadline": time });
const named = (ending) => (pod) => pod.metadata.name.endsWith(ending);
const failureOf = ({ status }) => status.conditions.find(({ type }) => type === "Failed");

describe.concurrent("the failures that these operators' users report", () => {
  const { submit, namespace, jobAt } = liveSuite({
    causes: { ChildFailed: { grace: "4s" } },
    overrides: [
      { match: { labels: { deadline: "short" } }, startDeadline: "15s" },
      {
        match: { labels: { patience: "short" } },
        patience: "40s",
        classes: { transient: { grace: "40s" } },
        requeue: { enabled: false },
      },
    ],
  });

  it.runIf(has("tfjob")).for([
    ["annotation", { annotations: deadline("15s") }],
    ["policy", { labels: { deadline: "short" } }],
  ])("fails a TFJob that no node can take, at the start deadline of its %s", async ([source, shape], { expect }) => {
    const { job } = await (await submit("tfjob", `late-${source}`, { ...shape, cpu: TOO_MANY_CORES })).failed();
    const { reason, message, lastTransitionTime } = failureOf(job);
    expect({ reason, message }).toEqual({ reason: "StartDeadlineExceeded", message: expect.stringContaining("cpu") });
    expect(Date.parse(lastTransitionTime) - Date.parse(job.metadata.creationTimestamp)).toBeGreaterThanOrEqual(15_000);
  });

  for (const [id, restartPolicy, fault] of [
    ["tfjob", "Never", "cannotStart"],
    ["pytorchjob", "OnFailure", "crashes"],
    ["volcano-job", "OnFailure", "crashes"],
    ["mpijob-v2beta1", "OnFailure", "crashes"],
  ]) {
    it.runIf(has(id))(`replaces only the one worker of a ${id} that ${fault}`, async ({ expect }) => {
      const job = await submit(id, `one-${id}`, { workers: 5, restartPolicy, gated: true });
      await until(async () => (await job.livePods()).length === 6);
      const stuck = await job.pod(named("worker-3"));
      const others = uidsOf(await job.livePods()).filter((uid) => uid !== stuck.metadata.uid);
      await until(async () => {
        await admit(await job.livePods(), stuck, FAULTS[fault]);
        return job.actions()[0];
      });
      await job.running(admit);
      await settle();
      expect(uidsOf(await job.running())).toEqual(expect.arrayContaining(others));
      expect(job.actions()).toMatchObject([{ data: { replacements: 1, pods: [{ name: stuck.metadata.name }] } }]);
      await job.remove();
    });
  }

  it.runIf(has("tfjob"))("stops replacing a worker that keeps sticking, and fails the job", async ({ expect }) => {
    const job = await submit("tfjob", "incurable", { workers: 3, gated: true, labels: { patience: "short" } });
    await until(async () => {
      const pods = await job.livePods();
      await admit(pods, pods.find(named("worker-1")), FAULTS.cannotStart);
      return job.events("job.failed")[0];
    });
    expect((await job.failed()).data.failedBy).toBe("unstick");
    expect(job.events("pod.replaced").length).toBeOneOf([1, 2, 3]);
  });

  it.runIf(has("volcano-job"))("fails a Volcano job whose parameter server crash-loops", async ({ expect }) => {
    const { job } = await (await submit("volcano-job", "ps-crash", { leaderScript: "exit 7" })).failed();
    expect(job.status.state).toMatchObject({ phase: "Failed", reason: "CrashLoop" });
    expect(job.status.state.message).toMatch(/ps-0.*server.*code 7/);
  });

  it.runIf(has("volcano-job"))("leaves a queued Volcano job alone, past its start deadline", async ({ expect }) => {
    const job = await submit("volcano-job", "queued", { cpu: TOO_MANY_CORES, annotations: deadline("2s") });
    await until(async () => (await job.get()).status?.state?.phase === "Pending");
    await settle();
    await settle();
    expect((await job.get()).status.state.phase).toBe("Pending");
    expect(job.events()).toEqual([]);
  });

  it.runIf(has("trial", "volcano-job"))("fails a Trial that has missed its child's failure", async ({ expect }) => {
    const child = { image: IMAGES.ok, restartPolicy: "Never", leaderScript: "exit 1", workerScript: "exit 1" };
    const trial = await submit("trial", "jammed", { spec: trialAround("volcano-job", namespace, "jammed", child) });
    const { job } = await trial.failed();
    expect(failureOf(job).message).toMatch(/^unstick: ChildFailed: .*its Job jammed failed/);
    await expect.poll(jobAt("volcano-job", "jammed").get).toBeUndefined();
  });

  it.runIf(has("trial", "pytorchjob"))("ends a Trial through its stuck child", async ({ expect }) => {
    const spec = trialAround("pytorchjob", namespace, "through", { image: IMAGES.missing });
    const trial = await submit("trial", "through", { spec });
    const { data, job } = await trial.failed();
    expect(data).toMatchObject({ cause: "ImageNotFound", job: { kind: "PyTorchJob" } });
    expect(failureOf(job).reason).toContain("ImageNotFound");
  });
});

describe.runIf(has("pytorchjob"))("a PyTorchJob whose pods keep being deleted", () => {
  const { submit, restart } = liveSuite();

  it("is failed at its own backoffLimit, counting neither a suspension nor twice after a restart", async ({
    expect,
  }) => {
    const job = await submit("pytorchjob", "forgetful", { spec: { runPolicy: { backoffLimit: 3 } } });
    async function loseWorker() {
      const worker = (await job.running()).find(named("worker-0"));
      await deletePod(worker);
      await until(async () => !uidsOf(await job.pods()).includes(worker.metadata.uid));
    }
    await job.running();
    await job.patch({ spec: { runPolicy: { suspend: true } } });
    await until(async () => (await job.pods()).length === 0);
    await job.patch({ spec: { runPolicy: { suspend: false } } });

    await loseWorker();
    await loseWorker();
    await job.running();
    await restart();
    await settle();
    expect(job.actions()).toEqual([]);

    await loseWorker();
    const { data } = await job.failed();
    expect(data).toMatchObject({ cause: "RetryLimitExceeded", message: expect.stringContaining("3 lost pods") });
  });
});
