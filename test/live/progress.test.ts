import { describe, it } from "vitest";
import { has } from "../harness/live/admin.ts";
import { admit, liveSuite, settle, uidsOf, until } from "../harness/live/suite.ts";
import { FAULTS, hasFailed } from "../harness/manifests.ts";

const { submit } = liveSuite({
  patience: "10s",
  crashLoop: { restarts: 2, stableAfter: "5s" },
  causes: {
    MemberFailed: { reportAfter: "5s", grace: "15s" },
    NoProgress: { reportAfter: "25s" },
    NotReconciled: { reportAfter: "25s" },
    PodsOutliveJob: { reportAfter: "5s", action: "free", grace: "10s" },
  },
});

const reportOf = (job, cause) => until(() => job.events("job.stuck").find(({ data }) => data.cause === cause));

describe.concurrent("a job that does not move", () => {
  it.runIf(has("mpijob-v2beta1"))("gets a new worker for the dead one that its operator keeps", async ({ expect }) => {
    const job = await submit("mpijob-v2beta1", "dead-member", { workers: 3, restartPolicy: "Never", gated: true });
    await until(async () => (await job.livePods()).length === 4);
    const dead = await job.pod(({ metadata }) => metadata.name.endsWith("worker-2"));
    const others = uidsOf(await job.livePods()).filter((uid) => uid !== dead.metadata.uid);
    await until(async () => {
      await admit(await job.livePods(), dead, FAULTS.crashes);
      return job.actions()[0];
    });
    expect(uidsOf(await job.running(admit))).toEqual(expect.arrayContaining(others));
    expect(job.actions()).toMatchObject([
      { type: "dev.unstick.pod.replaced.v1", data: { cause: "MemberFailed", pods: [{ name: dead.metadata.name }] } },
    ]);
    await job.remove();
  });

  // The operator refuses two launchers, and leaves the job without a status.
  it.runIf(has("mpijob-v2beta1"))("is reported when its operator makes no pod", async ({ expect }) => {
    const template = { spec: { containers: [{ name: "mpi", image: "never-pulled" }] } };
    const job = await submit("mpijob-v2beta1", "no-pod", {
      spec: { mpiReplicaSpecs: { Launcher: { replicas: 2, template } } },
    });
    const { data } = await reportOf(job, "NoProgress");
    expect(data.message).toMatch(/no pod.*ValidationError/);
    expect(job.actions()).toEqual([]);
    await job.remove();
  });

  it.runIf(has("jobset"))("is reported when it restarts for ever, too slowly for a crash loop", async ({ expect }) => {
    const job = await submit("jobset", "endless", {
      restartPolicy: "Never",
      backoffLimit: 0,
      leaderScript: "sleep 10; exit 3",
      spec: { failurePolicy: { maxRestarts: 1000 } },
    });
    const { data } = await reportOf(job, "NoProgress");
    expect(data.message).toMatch(/exited with code 3.*times in a row/);
    expect((await job.get()).status.restarts).toBeGreaterThanOrEqual(2);
    expect(job.actions()).toEqual([]);
    await job.remove();
  });

  it.runIf(has("pytorchjob"))("loses the workers that outlive its success, and stays succeeded", async ({ expect }) => {
    const job = await submit("pytorchjob", "outlived", { workers: 2, leaderScript: "sleep 10" });
    await reportOf(job, "PodsOutliveJob");
    await until(async () => (await job.livePods()).length === 0);
    await settle();
    const after = await job.get();
    expect(after.status.conditions.at(-1)).toMatchObject({ type: "Succeeded", status: "True" });
    expect({ failed: hasFailed(after), actions: job.actions() }).toEqual({ failed: false, actions: [] });
    expect((await job.pods()).map(({ metadata }) => metadata.name)).toEqual(["outlived-master-0"]);
  });
});
