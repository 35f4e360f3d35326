import type { Job } from "../kinds/job.ts";
import type { JobTree } from "../kinds/job-tree.ts";
import { type Cluster, hasStatus } from "../kubernetes/api/cluster.ts";
import {
  JOB_UID,
  type KueueWorkload,
  POD_SET,
  parseKueueWorkload,
  QUEUE_NAME,
  WORKLOAD_VERSIONS,
} from "../kubernetes/objects/kueue-workload.ts";

type Tree = Pick<JobTree, "job" | "parents" | "pods">;

export const hasQueueLabel = ({ meta }: Job) => Boolean(meta.labels[QUEUE_NAME]);

/** Whether the job may have a Workload. Kueue can be set to manage jobs that name no queue. */
export function needsQueueWorkload({ job, parents, pods }: Tree): boolean {
  const mayBeEvictedForUs = job.requeueMark !== undefined && job.suspension === "theirs";
  return [job, ...parents].some(hasQueueLabel) || pods.some(({ meta }) => POD_SET in meta.labels) || mayBeEvictedForUs;
}

/**
 * The Workload of the job, or of a parent that Kueue admits in the job's place. Costs no request unless the job may have
 * one. Without the right to read Workloads it is undefined, except for a requeued job: that job would be taken for one
 * that somebody else has suspended, and never be resumed, so the error is passed on.
 */
export async function readQueueWorkload(
  cluster: Pick<Cluster, "list">,
  tree: Tree,
): Promise<KueueWorkload | undefined> {
  if (!needsQueueWorkload(tree)) return undefined;
  try {
    for (const owner of [tree.job, ...tree.parents.filter(hasQueueLabel)]) {
      const workload = await readWorkloadOf(cluster, owner);
      if (workload) return workload;
    }
  } catch (error) {
    if (!hasStatus(error, 403) || tree.job.requeueMark) throw error;
  }
  return undefined;
}

async function readWorkloadOf(cluster: Pick<Cluster, "list">, { meta }: Job): Promise<KueueWorkload | undefined> {
  const query = { namespace: meta.namespace, labels: [`${JOB_UID}=${meta.uid}`] };
  for (const resource of WORKLOAD_VERSIONS) {
    const workloads = await cluster.list(resource, query, (object) => parseKueueWorkload(resource, object));
    // Kueue replaces the Workload of a job that is edited or resized, and the old one may still be there.
    if (workloads.length > 0) return workloads.find(isCurrent) ?? workloads[0];
  }
  return undefined;
}

export const isCurrent = ({ isFinished, meta }: KueueWorkload) => !isFinished && meta.deletedAt === undefined;

/** The job's own Workload. A parent's is not ours to deactivate, since that would stop the parent's other jobs too. */
export function ownWorkload({ job, queueWorkload }: JobTree): KueueWorkload | undefined {
  return queueWorkload?.meta.labels[JOB_UID] === job.meta.uid ? queueWorkload : undefined;
}
