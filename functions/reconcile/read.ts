import { eventsNeeded } from "../../shared/classifier/detectors/index.ts";
import type { Inputs, JobInputs, Message } from "../../shared/decision/inputs.ts";
import { newIncident, readIncident } from "../../shared/incident/incident.ts";
import { readOwnerChain, readSnapshot } from "../../shared/kubernetes/api/read-snapshot.ts";
import { effectivePolicy } from "../../shared/policy/effective.ts";
import type { Context } from "./context.ts";
import { isAnothersToCheck } from "./other-processes.ts";

/**
 * Reads what every check needs. Undefined for a job that is not this installation's to check. The incident is read
 * first, so that what is decided from the later reads is saved only if no other check came between.
 */
export async function read(message: Message, context: Context): Promise<Inputs | JobInputs | undefined> {
  const { cluster, installation } = context;
  const stored = await readIncident(cluster, message.job);
  const ref = stored?.job ?? message.job;
  const [ownerChain, namespace] = await Promise.all([
    readOwnerChain(cluster, ref, installation.policy, message.podsBy),
    context.namespace(ref.namespace),
  ]);
  const isOutermost = ownerChain?.job.ref.uid === ref.uid;
  if (ownerChain && !isOutermost && !stored)
    return read({ ...message, job: ownerChain.job.ref, failure: undefined }, context);
  if (ownerChain && stored && isAnothersToCheck(stored, context)) {
    context.log.warn({ job: ref }, "another unstick is in charge of this job, so this one leaves it alone");
    return undefined;
  }

  const now = context.now();
  const incident = stored ?? newIncident(ownerChain?.job.ref ?? ref, now);
  const contactSince = context.contactSince?.() ?? now;
  const inputs = { now, installation, message, incident, namespace, contactSince, answers: {} };
  if (!ownerChain || !isOutermost) return inputs;

  const policy = effectivePolicy(installation, ownerChain.job, ownerChain.parents, namespace?.labels ?? {});
  if (policy.mode === "off" && !stored && !ownerChain.job.requeueMark) return undefined;
  const { memory, plan } = incident.status;
  const isDue = plan !== undefined && (plan.at ?? now) <= now;
  const snapshot = await readSnapshot(cluster, ownerChain, (tree) => eventsNeeded(tree, memory, message, isDue));
  return { ...inputs, snapshot, policy };
}
