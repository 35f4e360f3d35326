import type { Change } from "../events/change.ts";
import type { Host } from "../functions/reconcile/context.ts";
import type { CauseClass } from "../shared/classifier/causes.ts";
import { classify } from "../shared/classifier/classify.ts";
import { eventsNeeded } from "../shared/classifier/detectors/index.ts";
import { lacksSuccessor } from "../shared/classifier/detectors/successors.ts";
import { NO_MEMORY } from "../shared/classifier/memory.ts";
import { readIncident } from "../shared/incident/incident.ts";
import { stateOf } from "../shared/kinds/job-tree.ts";
import { readNamespace, readOwnerChain, readSnapshot } from "../shared/kubernetes/api/read-snapshot.ts";
import { effectivePolicy } from "../shared/policy/effective.ts";

/** A problem that a pod has by itself, whatever becomes of its peers. */
const A_PODS_OWN: CauseClass[] = ["node", "invalid", "missing", "transient"];

/**
 * Whether a check of this job would judge the recording's silence about one of our writes. No recorded controller makes
 * a successor for a pod that only the replay deleted, or notices a child that only the replay failed. Such a job is
 * neither stuck nor recovered, but unknown, until the recording itself moves it on.
 *
 * @param written the UIDs of the objects that the replay has changed.
 */
export async function awaitsSimulatedWrite(change: Change, host: Host, written: ReadonlySet<string>): Promise<boolean> {
  if (written.size === 0) return false;
  const { cluster, installation } = host;
  const ownerChain = await readOwnerChain(cluster, change.job, installation.policy, change.podsBy);
  if (!ownerChain) return false;
  const { job, parents } = ownerChain;
  const memory = (await readIncident(cluster, job.ref))?.status.memory ?? NO_MEMORY;
  if (!job.child && memory.replacements.length === 0) return false;
  const snapshot = await readSnapshot(cluster, ownerChain, (tree) => eventsNeeded(tree, memory, change, true));
  if (stateOf(snapshot).is !== "active") return false;
  if (snapshot.child && written.has(snapshot.child.meta.uid)) return true;
  if (!memory.replacements.some((replacement) => lacksSuccessor(snapshot, replacement))) return false;

  const { settings } = effectivePolicy(
    installation,
    job,
    parents,
    (await readNamespace(cluster, job.ref.namespace))?.labels ?? {},
  );
  const verdict = classify(snapshot, memory, settings, host.now());
  if (verdict.is === "healthy") return true;
  return verdict.plan?.action !== "replace" && !A_PODS_OWN.includes(verdict.candidate.class);
}
