import { describe, it } from "vitest";
import { apply } from "../harness/live/admin.ts";
import { holds, kueueOf } from "../harness/live/kueue.ts";
import { REQUEUE_CASES } from "../harness/live/requeue.ts";
import { IMAGES } from "../harness/live/settings.ts";
import { liveSuite, until } from "../harness/live/suite.ts";
import { hasFailed } from "../harness/manifests.ts";

const suite = liveSuite({
  classes: { missing: { grace: "10s" } },
  requeue: { firstWait: "30s", longestWait: "30s" },
});
const { submit, namespace } = suite;
const { queue, workloadOf } = kueueOf(suite);

/** Its workers cannot start until there is a Secret of this name. */
const needing = (name) => ({
  initContainers: [{ name: "login", image: IMAGES.ok, command: ["true"], envFrom: [{ secretRef: { name } }] }],
});

describe.concurrent("a job whose Secret comes late is requeued, and then runs under the same UID", () => {
  for (const { id, queued, name, canRun, shape } of REQUEUE_CASES) {
    it.runIf(canRun)(name, async ({ expect }) => {
      // The queue has room for one of the two jobs.
      const labels = queued ? await queue(name, "35m") : undefined;
      const job = await submit(id, name, { ...shape, labels, workerSpec: needing(name) });
      const { uid } = (await job.get()).metadata;
      if (queued) await until(async () => holds(await workloadOf(job), "Admitted"));
      const next = queued && (await submit(id, `${name}-next`, { ...shape, labels }));

      const { data } = await until(() => job.events("job.stuck").find(({ data }) => data.requeued));
      expect(data).toMatchObject({ cause: "SecretMissing", job: { uid }, requeued: { count: 1 } });
      await until(async () => (await job.pods()).length === 0);
      if (next) await next.running();

      await apply({ apiVersion: "v1", kind: "Secret", metadata: { namespace, name } });
      if (next) await next.remove();
      await job.running();
      await until(async () => !(await job.get()).metadata.annotations?.["unstick.dev/requeued"]);
      const object = await job.get();
      expect([object.metadata.uid, hasFailed(object), job.events("job.failed")]).toEqual([uid, false, []]);
      await job.remove();
    });
  }
});
