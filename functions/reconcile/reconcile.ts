import { eventsNeeded } from "../../shared/classifier/detectors/index.ts";
import { confirmedStall } from "../../shared/classifier/detectors/progress.ts";
import { type Incident, newIncident, readIncident } from "../../shared/incident/incident.ts";
import { isOpen } from "../../shared/incident/schema.ts";
import { stateOf } from "../../shared/kinds/job-tree.ts";
import { readOwnerChain, readSnapshot } from "../../shared/kubernetes/api/read-snapshot.ts";
import { effectivePolicy } from "../../shared/policy/effective.ts";
import { publishedLabels } from "../../shared/policy/settings.ts";
import { MINUTE } from "../../shared/runtime/duration.ts";
import { HEARTBEAT, reconcileActive } from "./active.ts";
import type { Context } from "./context.ts";
import { reconcileDeleted, reconcileFailed } from "./failed.ts";
import { type Message, outOfTouchAt } from "./freshness.ts";
import { reconcileInactive } from "./inactive.ts";
import { IncidentUpdate } from "./incident-update.ts";
import { warnOfAnnotations } from "./kube-events.ts";
import { reconcileSucceeded } from "./leftovers.ts";
import { settleClaim } from "./replace.ts";
import { followWrapper } from "./reruns.ts";

/** The incident is read first. Whatever is decided from the later reads is then saved only if nobody came between. */
export async function reconcile(change: Message, context: Context): Promise<void> {
  const { cluster, installation } = context;
  const stored = await readIncident(cluster, change.job);
  const ref = stored?.job ?? change.job;
  const [ownerChain, namespace] = await Promise.all([
    readOwnerChain(cluster, ref, installation.policy, change.podsBy),
    context.namespace(ref.namespace),
  ]);
  const namespaceLabels = namespace?.labels ?? {};
  const isOutermost = ownerChain?.job.ref.uid === ref.uid;
  if (ownerChain && !isOutermost && !stored)
    return reconcile({ ...change, job: ownerChain.job.ref, failure: undefined }, context);

  if (ownerChain && stored && isEnforcedElsewhere(stored, context)) {
    return context.log.warn({ job: ref }, "another unstick enforces on this job, so this one leaves it alone");
  }

  const incident = stored ?? newIncident(ownerChain?.job.ref ?? ref, context.now());
  const { restraints } = incident.status;
  const blindAt = outOfTouchAt(incident.status, change, context.now(), context);
  if (blindAt) restraints.outOfTouchAt = Math.max(restraints.outOfTouchAt ?? 0, blindAt);
  const update = new IncidentUpdate(incident, context);
  if (!ownerChain || !isOutermost) return reconcileDeleted(update, change, namespaceLabels, context);

  const { job, parents } = ownerChain;
  const effective = effectivePolicy(installation, job, parents, namespaceLabels);
  if (effective.mode === "off" && !stored) return;
  const { memory, plan } = update.status;
  const due = plan !== undefined && (plan.at ?? update.now) <= update.now;
  const snapshot = await readSnapshot(cluster, ownerChain, (tree) => eventsNeeded(tree, memory, change, due));
  const state = stateOf(snapshot);

  update.status.labels = publishedLabels(installation.policy, [job, ...parents]);
  settleClaim(update, snapshot.pods);
  if (effective.mode === "off") return reconcileInactive(update, "ignored", []);
  update.parent = parents.find(({ ref }) => ref.kind === "CronJob");
  await followWrapper(update, job, context);
  update.setMode(effective.mode);
  switch (state.is) {
    case "active":
      // Its pods may go before it does.
      if (namespace?.deletedAt !== undefined) return reconcileInactive(update, "deleted", []);
      await warnOfAnnotations(context, job.ref, effective.annotated.problems);
      return reconcileActive(update, snapshot, effective, change, context);
    case "failed":
      // Tasks fail all day, and their engines say so. Only the end of one that was stuck is news.
      if (job.kind.origin === "inferred" && !isOpen(update.status.state) && update.status.state !== "Failed")
        return reconcileInactive(update, "ignored", []);
      return reconcileFailed(update, snapshot, state, effective, context);
    case "suspended":
      if (state.between && (change.stalledSince || memory.stalledSince || memory.loop))
        return reconcileActive(update, snapshot, effective, change, context);
      return reconcileInactive(update, "suspended", [job, ...parents]);
    case "succeeded":
      // Only the part that carries its outcome says so.
      if (job.state.is === "active" && (change.stalledSince || memory.stalledSince) && confirmedStall(snapshot))
        return reconcileActive(update, snapshot, effective, change, context);
      return reconcileSucceeded(update, snapshot, effective, change, context);
    case "ending":
      return reconcileInactive(update, "deleted", []);
    case "elsewhere":
      return reconcileInactive(update, "ignored", []);
  }
}

/**
 * Somebody tries `unstick run` against a cluster that has an installation. Were it to mark the incident as observed, the
 * other would confirm the problem again, and again, and never act.
 */
function isEnforcedElsewhere({ status }: Incident, { installation, now }: Context): boolean {
  return (
    !installation.enforce &&
    status.mode === "enforce" &&
    now() < Math.max(status.checkedAt + HEARTBEAT, isOpen(status.state) ? status.nextCheckAt : 0) + MINUTE
  );
}
