import { expect, test } from "vitest";
import { createEvent } from "../../events/envelope.ts";
import { contextFor } from "../../functions/reconcile/context.ts";
import { batchOf, handleBatch } from "../../functions/reconcile/handler.ts";
import { createControlLease } from "../../shared/incident/control-lease.ts";
import { ApiError, isNamespaceGoing } from "../../shared/kubernetes/api/cluster.ts";
import { ALL_RIGHTS } from "../../shared/kubernetes/api/rights.ts";
import { policySchema } from "../../shared/policy/schema.ts";
import { silentLog } from "../../shared/runtime/log.ts";
import { MemoryCluster } from "../../simulator/memory-cluster.ts";

test("a job's failure is published although its namespace is going, and can keep no incident", async () => {
  const cluster = new MemoryCluster();
  cluster.write = () =>
    Promise.reject(new ApiError(403, "unable to create new content in namespace ci because it is being terminated"));
  const change = createEvent("dev.unstick.job.changed.v1", "id", 1, {
    cluster: "test",
    job: { apiVersion: "batch/v1", kind: "Job", namespace: "ci", name: "train", uid: "uid" },
    suspects: [],
    gone: [],
    longestRunSeconds: 0,
    failure: { reason: "BackoffLimitExceeded", message: "", labels: {} },
  });
  const published = [];
  const response = await handleBatch(batchOf([change]), {
    cluster,
    publisher: { publish: async (events) => void published.push(...events) },
    installation: { cluster: "test", policy: policySchema.parse({}), enforce: true, home: "default" },
    rights: async () => ALL_RIGHTS,
    now: Date.now,
    log: silentLog,
  });
  expect(response.batchItemFailures).toEqual([]);
  expect(published).toMatchObject([{ type: "dev.unstick.job.failed.v1", data: { failedBy: "owner" } }]);
});

test("the loss of unstick's own namespace is an error with a remedy, and is not taken for that of a job's", async () => {
  const cluster = new MemoryCluster();
  cluster.write = () => Promise.reject(new ApiError(404, 'namespaces "unstick" not found'));
  const context = contextFor({
    cluster,
    installation: { home: "unstick" },
    rights: async () => ALL_RIGHTS,
    now: Date.now,
    log: silentLog,
  });
  const error = await createControlLease(context.cluster, "unstick").catch((thrown) => thrown);
  expect(error.message).toMatch(/"unstick" does not exist. Create it/);
  expect(isNamespaceGoing(error)).toBe(false);
});
