import { engineOf } from "../kinds/engines.ts";
import { isInstallHook } from "../kinds/hooks.ts";
import type { JobTree } from "../kinds/job-tree.ts";
import { wrapperOf } from "../kinds/wrapper.ts";
import { ELASTIC_JOB, MULTIKUEUE_ORIGIN } from "../kubernetes/objects/kueue-workload.ts";
import { hasQueueLabel, isCurrent, ownWorkload } from "./queue-workload.ts";

/** Whether the job comes through a suspension unharmed. `why` completes "The job is not requeued, because". */
export type RequeueSafety = { safe: true; canAvoidNodes: boolean } | { safe: false; why: string };

/** Ask while the job is active, with its `queueWorkload` read. */
export function requeueSafety(tree: JobTree): RequeueSafety {
  const why = harmToJob(tree) ?? harmToSubmitter(tree) ?? problemWithKueue(tree);
  if (why) return { safe: false, why };
  // Kueue never learns of a new affinity, and could assign the pods to the very node that they avoid.
  return { safe: true, canAvoidNodes: tree.job.podTemplates.length > 0 && !tree.queueWorkload?.hasAssignedNodes };
}

function harmToJob({ job, parts, pods }: JobTree): string | undefined {
  if (job.state.is === "elsewhere") return "another controller manages the job";
  for (const object of [job, ...parts.filter(({ state }) => state.is === "active")]) {
    const why = object.whyNotSuspended(pods.filter(({ meta }) => meta.owner?.uid === object.meta.uid));
    if (why) return why;
  }
  return job.kind.suspendField ? undefined : `unstick knows no way to suspend this ${job.ref.kind}`;
}

function harmToSubmitter({ job, parents, pods }: JobTree): string | undefined {
  const ownerChain = [job, ...parents];
  const blocked = parents.find(({ runsOneJobAtATime }) => runsOneJobAtATime);
  if (blocked) return `CronJob ${blocked.meta.name} has concurrencyPolicy Forbid, and would start no other run`;
  if (ownerChain.some(({ meta }) => isInstallHook(meta))) {
    return "the job is a Helm or Argo CD hook, and the installation would time out or go on without it";
  }
  if (ownerChain.some(({ meta }) => wrapperOf(meta))) return "the job's AppWrapper retries the job by itself";
  const engine = [job, ...pods].map(({ meta }) => engineOf(meta.labels)).find(Boolean);
  return engine && `${engine.name} follows the job's pods, and may take their deletion for a failure`;
}

function problemWithKueue(tree: JobTree): string | undefined {
  const { job, parents, parts, queueWorkload } = tree;
  if (MULTIKUEUE_ORIGIN in job.meta.labels) return "MultiKueue would dispatch the job again at once";
  if (job.meta.annotations[ELASTIC_JOB] === "true") return "Kueue replaces the Workload of an elastic job";
  if (!queueWorkload) {
    if ([job, ...parents].some(hasQueueLabel)) return "the job's Kueue Workload was not found, or may not be read";
    return parts.some(hasQueueLabel) ? "Kueue admits each Job inside the job, and would resume it" : undefined;
  }
  if (!ownWorkload(tree)) return "Kueue admits the job's parent as a whole";
  if (!isCurrent(queueWorkload)) return "the job's Kueue Workload has finished, or is being deleted";
  return queueWorkload.suspension === "theirs" ? "somebody else has deactivated the job's Kueue Workload" : undefined;
}
