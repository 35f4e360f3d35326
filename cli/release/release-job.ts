import type { JobRef } from "../../events/envelope.ts";
import type { JobTree } from "../../shared/kinds/job-tree.ts";
import type { Declarations } from "../../shared/kinds/registry.ts";
import { type Cluster, hasStatus } from "../../shared/kubernetes/api/cluster.ts";
import { readOwnerChain, readSnapshot } from "../../shared/kubernetes/api/read-snapshot.ts";
import { retryOnConflict } from "../../shared/kubernetes/api/retry-on-conflict.ts";
import { writeInTurn } from "../../shared/kubernetes/api/write-in-turn.ts";
import type { Pod } from "../../shared/kubernetes/objects/pod.ts";
import { avoidedNodes } from "../../shared/requeue/avoid-nodes.ts";
import { readQueueWorkload } from "../../shared/requeue/queue-workload.ts";
import {
  isOwedResume,
  plainResumeWrites,
  podsStillStopping,
  resumeWrites,
  suspensionOf,
} from "../../shared/requeue/writes.ts";
import { SECOND } from "../../shared/runtime/duration.ts";

export type Outcome =
  { is: "resumed" | "queued" | "notRequeued" | "suspendedByOthers" | "gone" } | { is: "stopping"; pod: string };

/** A kubelet removes a pod within seconds of the end of its grace period, unless the node is dead. */
const OVERDUE_AFTER = 30 * SECOND;

/**
 * Resumes one job, unless its old pods are still stopping. Once `isLastTry`, a pod that no controller has even begun to
 * delete is no reason to leave the job suspended.
 */
export function releaseJob(cluster: Cluster, ref: JobRef, policy: Declarations, isLastTry: boolean): Promise<Outcome> {
  let outcome: Outcome | undefined;
  return retryOnConflict(async () => {
    const tree = await readTree(cluster, ref, policy);
    if (!tree) return { is: "gone" };
    if (isOwedResume(tree)) {
      const mayYetGo = ({ meta: { deletedAt } }: Pod) =>
        deletedAt === undefined ? !isLastTry : Date.now() < deletedAt + OVERDUE_AFTER;
      const pod = podsStillStopping(tree).find(mayYetGo);
      if (pod) return { is: "stopping", pod: pod.meta.name };
      outcome = { is: tree.queueWorkload ? "queued" : "resumed" };
    }
    await resume(cluster, tree);
    // After a conflict, the job may have been resumed by an earlier round's first writes.
    return outcome ?? { is: suspensionOf(tree) === "theirs" ? "suspendedByOthers" : "notRequeued" };
  });
}

/** The built-in role `edit` may not write a Job's status, so an owner goes without that write where no deadline needs it. */
async function resume(cluster: Cluster, tree: JobTree): Promise<void> {
  try {
    await writeInTurn(cluster, resumeWrites(tree, avoidedNodes(tree.job)));
  } catch (error) {
    if (!hasStatus(error, 403)) throw error;
    await writeInTurn(cluster, plainResumeWrites(tree, Date.now()));
  }
}

async function readTree(cluster: Cluster, ref: JobRef, policy: Declarations): Promise<JobTree | undefined> {
  const ownerChain = await readOwnerChain(cluster, ref, policy);
  if (!ownerChain) return undefined;
  const tree = await readSnapshot(cluster, ownerChain, () => []);
  return { ...tree, queueWorkload: await readQueueWorkload(cluster, tree) };
}
