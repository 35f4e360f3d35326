import type { Change } from "../../events/change.ts";
import { createEvent } from "../../events/envelope.ts";
import { confirmedStall } from "../../shared/classifier/detectors/progress.ts";
import type { Finding } from "../../shared/classifier/finding.ts";
import { plainFinding } from "../../shared/classifier/finding.ts";
import { reserveBudget } from "../../shared/incident/control-lease.ts";
import { isOpen } from "../../shared/incident/schema.ts";
import type { JobTree } from "../../shared/kinds/job-tree.ts";
import { sign } from "../../shared/kinds/signature.ts";
import { gpusHeldBy, isLive } from "../../shared/kubernetes/objects/pod-facts.ts";
import type { EffectivePolicy } from "../../shared/policy/effective.ts";
import { HOUR, MINUTE } from "../../shared/runtime/duration.ts";
import type { Context } from "./context.ts";
import { freePods } from "./free.ts";
import { reconcileInactive } from "./inactive.ts";
import type { IncidentUpdate } from "./incident-update.ts";
import { announceFreeing, warnOfLeftovers } from "./kube-events.ts";

/** A job that has succeeded is over, unless its pods hold on. */
export async function reconcileSucceeded(
  update: IncidentUpdate,
  tree: JobTree,
  effective: EffectivePolicy,
  change: Change,
  context: Context,
): Promise<void> {
  const { status, now } = update;
  const known = status.finding?.cause === "PodsOutliveJob" && isOpen(status.state) ? status.finding.since : undefined;
  const since =
    known ?? (change.stalledSince && confirmedStall(tree) ? Math.min(now, Date.parse(change.stalledSince)) : undefined);
  if (since === undefined || !tree.pods.some(isLive)) return reconcileInactive(update, "succeeded", []);
  if (known === undefined) update.close("succeeded");
  const finding = leftoversOf(tree, "succeeded", since);
  Object.assign(status, {
    state: known ? status.state : "Suspect",
    finding,
    closedAt: undefined,
    outcome: undefined,
    subject: undefined,
  });
  const nextCheckAt = await tendLeftovers(update, tree, finding, effective, context);
  if (status.said.includes(STUCK)) status.state = "Stuck";
  return update.finish(nextCheckAt);
}

export function leftoversOf({ pods }: JobTree, how: string, since: number): Finding {
  const live = pods.filter(isLive);
  const culprits = live.slice(0, 10).map(({ meta, node }) => ({ name: meta.name, node }));
  const finding = plainFinding("PodsOutliveJob", `it has ${how}, and ${live.length} of its pods still run`, since);
  return { ...finding, pods: culprits, affectedPods: live.length, gpus: gpusHeldBy(live), rule: "progress" };
}

const STUCK = "stuck.PodsOutliveJob";

/** Reports the pods of a job that has ended, and deletes them if the policy asks. Resolves to when to check again. */
export async function tendLeftovers(
  update: IncidentUpdate,
  tree: JobTree,
  finding: Finding,
  { mode, settings, annotated }: EffectivePolicy,
  context: Context,
): Promise<number> {
  const { now } = update;
  const { action, grace, reportAfter } = settings.respondTo("PodsOutliveJob");
  if (now < finding.since + reportAfter) return finding.since + reportAfter;
  if (update.isFirst(STUCK)) {
    update.enqueueEvent(createEvent("dev.unstick.job.stuck.v1", update.idOf(STUCK), now, update.problemOf(finding)));
    update.record("reported", finding, finding.message);
    await warnOfLeftovers(context, tree.job.ref, update.idOf(STUCK), finding);
  }
  // By our own clock, since a message can only hasten a report.
  const reportedAt =
    update.status.history.findLast(({ what, cause }) => what === "reported" && cause === finding.cause)?.at ?? now;
  const freeAt = reportedAt + grace - reportAfter + (annotated.hold?.ms ?? 0);
  if (action !== "free" || mode !== "enforce") return now + HOUR;
  if (now < freeAt) return Math.min(freeAt, now + HOUR);

  const { cluster, installation } = context;
  const granted =
    (await context.control())?.paused === false &&
    (await reserveBudget(cluster, installation.home, installation.policy.budget, tree.job.ref, undefined, now)).granted;
  if (!granted) return now + MINUTE;
  await freePods(
    cluster,
    tree,
    { reason: finding.cause, message: sign(finding.cause, finding.message), at: now },
    settings,
    now,
  );
  if (update.isFirst("freed")) await announceFreeing(context, tree.job.ref, update.idOf("freed"), finding);
  return now + MINUTE;
}
