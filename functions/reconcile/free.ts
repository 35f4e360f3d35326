import pLimit from "p-limit";
import type { Failure } from "../../shared/kinds/job.ts";
import type { JobTree } from "../../shared/kinds/job-tree.ts";
import { type Cluster, isStale } from "../../shared/kubernetes/api/cluster.ts";
import type { Pod } from "../../shared/kubernetes/objects/pod.ts";
import { hasEnded, isLive } from "../../shared/kubernetes/objects/pod-facts.ts";
import { PODS, type Write } from "../../shared/kubernetes/objects/resource.ts";
import type { Settings } from "../../shared/policy/settings.ts";

/** As many as fit well within one invocation. */
const MAX_DELETIONS = 1000;

export type Freeing = "unfinished" | "requested" | "terminating" | "freed";

/** Deletes a failed job's pods, whatever its operator's clean-up does. The status was written first, so none come back. */
export async function freePods(
  cluster: Cluster,
  tree: JobTree,
  failure: Failure,
  settings: Settings,
  now: number,
): Promise<Freeing> {
  const { job, parts, pods } = tree;
  // Its kubelet ends a bare pod, and its engine must find it there.
  if (job.kind.origin === "inferred") return pods.every(hasEnded) ? "freed" : "terminating";
  const releases = job.release(failure, parts);
  for (const write of releases) await cluster.write(write);

  // A pod on a dead node holds back a batch Job's Failed condition for ever.
  const { action, grace } = settings.respondTo("StuckTerminating");
  const overdue = ({ meta }: Pod) =>
    action === "forceDelete" && meta.deletedAt !== undefined && now >= meta.deletedAt + grace;
  const remaining = pods.filter((pod) => !hasEnded(pod));
  const deletions = remaining
    .filter((pod) => isLive(pod) || overdue(pod))
    .map((pod): Write => {
      const { namespace, name, uid } = pod.meta;
      return {
        verb: "delete",
        target: { resource: PODS, namespace, name },
        uid,
        graceSeconds: overdue(pod) ? 0 : undefined,
      };
    });
  const limit = pLimit(16);
  const remove = (write: Write) =>
    cluster.write(write).catch((error) => (isStale(error) ? undefined : Promise.reject(error)));
  await Promise.all(deletions.slice(0, MAX_DELETIONS).map((write) => limit(remove, write)));

  if (deletions.length > MAX_DELETIONS) return "unfinished";
  if (releases.length > 0 || remaining.some(isLive)) return "requested";
  return remaining.length > 0 ? "terminating" : "freed";
}
