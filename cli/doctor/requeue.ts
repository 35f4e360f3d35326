import type { Kind } from "../../shared/kinds/job.ts";
import type { Declarations } from "../../shared/kinds/registry.ts";
import type { ApiCluster } from "../../shared/kubernetes/api/api-cluster.ts";
import { served } from "../../shared/kubernetes/api/discovery.ts";
import { missingPermissions, QUEUE_PERMISSIONS, requeuePermissions } from "../../shared/kubernetes/api/permissions.ts";
import { WORKLOAD_VERSIONS, WORKLOADS } from "../../shared/kubernetes/objects/kueue-workload.ts";
import { MINUTE } from "../../shared/runtime/duration.ts";
import { FORBIDDEN, unlessForbidden } from "../connect.ts";
import { jobName } from "../job-names.ts";
import { INVOCATION, sameCluster } from "../output/invocation.ts";
import { counted } from "../output/text.ts";
import { listRequeued } from "../release/choose-jobs.ts";
import type { Check } from "./checks.ts";
import { byResource, connectAs, type PermissionFlags } from "./permissions.ts";

/** A resume may wait this long for the job's old pods. */
const OVERDUE_AFTER = 10 * MINUTE;
const LISTED = 10;

/** Fails for jobs that nothing resumes. Missing rights only warn, since unstick then fails the jobs instead. */
export async function checkRequeue(
  cluster: ApiCluster,
  flags: PermissionFlags,
  kinds: Kind[],
  policy: Declarations,
): Promise<Check> {
  const name = "Requeue";
  const { jobs, unseen } = await listRequeued(cluster, flags.namespaces, policy);
  const overdue = jobs.filter(({ mark }) => Date.now() > mark.retryAt + OVERDUE_AFTER);
  if (overdue.length > 0) {
    return {
      name,
      result: "failed",
      detail: `${counted(overdue.length, "requeued job")} should have been resumed over 10 minutes ago`,
      items: overdue.slice(0, LISTED).map(({ ref }) => `${jobName(ref)} in ${ref.namespace}`),
      fix: `unstick is not running, or has lost the right to patch jobs. To resume them: ${INVOCATION} release${sameCluster(flags)}`,
    };
  }
  const missing = await unlessForbidden(missingToRequeue(cluster, flags, kinds));
  if (missing === FORBIDDEN) return { name, result: "skipped", detail: "you may not check the rights of this account" };
  if (missing.length > 0) {
    const detail = "the account lacks rights to requeue, so unstick fails jobs that it could have tried again";
    const fix = "Grant them as the Helm chart does, with the admission policies that confine them.";
    return { name, result: "warning", detail, items: byResource(missing), fix };
  }
  if (unseen.length > 0) return { name, result: "skipped", detail: `you may not list ${unseen.join(", ")}` };
  return { name, result: "ok", detail: `${counted(jobs.length, "job")} requeued, and none overdue` };
}

async function missingToRequeue(cluster: ApiCluster, flags: PermissionFlags, kinds: Kind[]): Promise<string[]> {
  if (flags.for === "exporter" || !(flags.enforce || flags.enforceNamespaces)) return [];
  const hasKueue = (await served(cluster, WORKLOAD_VERSIONS)).length > 0;
  const needed = [...requeuePermissions(kinds), ...QUEUE_PERMISSIONS].filter(
    ({ resource }) => hasKueue || resource !== WORKLOADS,
  );
  const account = connectAs(flags);
  const namespaces = flags.enforceNamespaces ?? flags.namespaces ?? [undefined];
  const answers = Promise.all(namespaces.map((namespace) => missingPermissions(account, needed, namespace)));
  return (await answers.finally(() => account.transport.close())).flat();
}
