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

/** Problems of a single pod, which do not depend on its peers. */
const SINGLE_POD_CLASSES: CauseClass[] = ["node", "invalid", "missing", "transient"];

/**
 * Whether the job waits for a reaction to a simulated write. A recorded controller cannot recreate a pod that only the
 * replay deleted, or notice a child that only the replay failed. Skip such a job until the recording changes it.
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
  return !["replace", "forceDelete"].includes(verdict.plan.action) && !SINGLE_POD_CLASSES.includes(verdict.plan.class);
}
