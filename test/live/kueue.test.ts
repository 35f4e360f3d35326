import { describe, it } from "vitest";
import { has, hasKueue, kubectl } from "../harness/live/admin.ts";
import { holds, KUEUE_SPECS, kueueOf } from "../harness/live/kueue.ts";
import { IMAGES } from "../harness/live/settings.ts";
import { liveSuite, settle, until } from "../harness/live/suite.ts";
import { hasFailed } from "../harness/manifests.ts";

const DEADLINE = { "unstick.dev/start-deadline": "2s" };

describe.runIf(hasKueue).concurrent("under Kueue", () => {
  const suite = liveSuite();
  const { submit, namespace } = suite;
  const { queue, workloadOf } = kueueOf(suite);

  for (const id of ["job", "pytorchjob", "mpijob-v2beta1", "jobset", "trainjob", "rayjob"]) {
    it.runIf(has(id))(`a queued ${id} is left alone, and gets the quota of one that is failed`, async ({ expect }) => {
      const shape = { labels: await queue(id, "35m"), cpu: "10m", spec: KUEUE_SPECS[id] };
      const annotations = { "unstick.dev/mode": "off" };
      const doomed = await submit(id, `${id}-first`, { ...shape, workerImage: IMAGES.missing, annotations });
      await until(async () => holds(await workloadOf(doomed), "Admitted"));
      const queued = await submit(id, `${id}-second`, { ...shape, annotations: DEADLINE });
      await settle();
      expect(holds(await workloadOf(queued), "Admitted")).toBeFalsy();
      expect(queued.events()).toEqual([]);
      await queued.patch({ metadata: { annotations: { "unstick.dev/start-deadline": null } } });

      await doomed.patch({ metadata: { annotations: { "unstick.dev/mode": null } } });
      expect((await doomed.failed()).data).toMatchObject({ cause: "ImageNotFound", failedBy: "unstick" });
      await until(async () => holds(await workloadOf(doomed), "Finished"));
      await queued.running();
      expect(queued.events()).toEqual([]);
      await queued.remove();
    });
  }

  it("leaves a job alone while its pods are gated", async ({ expect }) => {
    const job = await submit("job", "gated", { labels: await queue("gated", "1"), gated: true, annotations: DEADLINE });
    await job.pod(() => true);
    await settle();
    expect(hasFailed(await job.get())).toBe(false);
    expect(job.events()).toEqual([]);
  });

  it("skips a job that MultiKueue manages, even for a failure copied from the other cluster", async ({ expect }) => {
    const job = await submit("job", "remote", {
      spec: { managedBy: "kueue.x-k8s.io/multikueue" },
      annotations: DEADLINE,
    });
    const status = { conditions: [{ type: "FailureTarget", status: "True", reason: "BackoffLimitExceeded" }] };
    await kubectl(
      "patch",
      "job/remote",
      "-n",
      namespace,
      "--subresource=status",
      "--patch",
      JSON.stringify({ status }),
    );
    await settle();
    expect(job.events()).toEqual([]);
    expect(await job.incident()).toBeUndefined();
  });
});
