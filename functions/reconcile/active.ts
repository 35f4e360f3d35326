import type { Unhealthy } from "../../shared/classifier/classify.ts";
import { vetoOf } from "../../shared/classifier/decide.ts";
import type { Snapshot } from "../../shared/classifier/facts.ts";
import { hasBanked, NOTHING_BANKED } from "../../shared/classifier/memory.ts";
import { failureKeyOf } from "../../shared/classifier/outages/burst.ts";
import { type Reservation, reserveBudget } from "../../shared/incident/control-lease.ts";
import { trackOverstays } from "../../shared/incident/overstays.ts";
import { scopeLabel } from "../../shared/incident/related.ts";
import { isOpen } from "../../shared/incident/schema.ts";
import type { Job } from "../../shared/kinds/job.ts";
import type { EffectivePolicy } from "../../shared/policy/effective.ts";
import { digest } from "../../shared/runtime/digest.ts";
import { DAY, MINUTE, SECOND } from "../../shared/runtime/duration.ts";
import type { Context } from "./context.ts";
import { failJob } from "./fail.ts";
import type { Message } from "./freshness.ts";
import type { IncidentUpdate } from "./incident-update.ts";
import { keepOutput } from "./output.ts";
import { restrain } from "./plan.ts";
import { replacePod } from "./replace.ts";
import { report, reportWouldHave, warnOfCounting, warnOwner } from "./report.ts";
import { stillActive } from "./still-active.ts";
import { planTurn } from "./turn.ts";
import { verdictOn } from "./verdict.ts";

/** An open incident that is in no queue is checked at least this often, because some changes send no message: a namespace's label, say. */
export const HEARTBEAT = 5 * MINUTE;

/** One check of an active job: classify, report, act if it is time, and set the next check. */
export async function reconcileActive(
  update: IncidentUpdate,
  tree: Snapshot,
  effective: EffectivePolicy,
  change: Message,
  context: Context,
): Promise<void> {
  const { cluster, installation } = context;
  const { status, now } = update;
  if (status.state === "Failed") beginAgain(update, tree.job, context);
  status.failing = undefined;

  const verdict = await verdictOn(update, tree, effective, change, context);
  status.memory = verdict.memory;
  if (verdict.is === "healthy") {
    if (isOpen(status.state) && tree.job.state.is === "active") await stillActive(cluster, tree, installation.policy);
    update.close("running");
    // Time kept from earlier admissions is cleared once a check sees the pods run. Healthy pods trigger no check.
    return hasBanked(status.memory) ? update.finish(now + MINUTE) : update.rest(true);
  }

  const { finding, plan } = verdict;
  if (!isOpen(status.state)) {
    Object.assign(status, { state: "Suspect", closedAt: undefined, outcome: undefined });
    update.record("seen", finding, finding.message);
  }
  const ground = failureKeyOf(verdict.candidate);
  status.subject = ground && digest(ground.subject, 16);
  status.scope = ground && scopeLabel(ground.scope);
  status.reported =
    status.state === "Stuck" && now < verdict.reportAt ? (status.reported ?? status.finding) : undefined;
  status.finding = finding;
  status.overstays = trackOverstays(status.overstays, effective.mode === "enforce" ? [] : verdict.due, now);
  const decision = await restrain(update, verdict, effective, change, context);
  const actAt = Math.ceil(decision.at);
  const veto = vetoOf(decision);
  const matters = status.plan?.dueAt !== undefined && now >= Math.min(verdict.reportAt, actAt);
  const waitsUntil = matters ? await planTurn(update, change.line, context) : undefined;
  if (now >= verdict.reportAt) {
    await report(update, finding, plan?.action, context);
    await warnOwner(update, finding, effective.settings, plan !== undefined || !isQueued(verdict), context);
  } else if (effective.mode === "enforce") await warnOfCounting(update, verdict, effective.settings, context);

  const nextCheckAt = Math.min(now + HEARTBEAT, verdict.changesAt);
  if (!plan)
    return isQueued(verdict) ? update.sleep(Math.min(now + DAY, verdict.changesAt)) : update.finish(nextCheckAt);
  if (actAt > now) return update.finish(Math.min(nextCheckAt, actAt, holdMayEndAt(update)));
  if (veto) {
    status.plan = { action: plan.action, at: actAt, heldBy: veto.why };
    return update.finish(now + Math.min(MINUTE, Math.max(2 * SECOND, (now - actAt) / 3)));
  }
  if (effective.mode !== "enforce") {
    await keepOutput(update, tree, finding, 0, context);
    reportWouldHave(update, finding, plan.action);
    return update.finish(nextCheckAt);
  }

  const { home, policy } = installation;
  const reservation: Reservation = waitsUntil
    ? { granted: false, why: status.plan?.heldBy ?? "", retryAt: waitsUntil }
    : await reserveBudget(cluster, home, policy.budget, tree.job.ref, change.line, now).catch(update.failWith);
  if (!reservation.granted) {
    const at = Math.max(reservation.retryAt, status.plan?.at ?? 0);
    status.plan = { action: plan.action, at, heldBy: reservation.why, dueAt: actAt };
    if (update.isFirst("budget")) update.record("held", finding, reservation.why);
    // The exporter wakes it sooner if those ahead of it leave.
    return update.finish(Math.max(at, now + SECOND));
  }
  await keepOutput(update, tree, finding, effective.settings.keepLogLines, context);
  return plan.action === "fail"
    ? failJob(update, tree, finding, effective, context)
    : replacePod(update, tree, finding, plan, context);
}

/** Nothing but a change of its pods, or of the nodes, can end such a wait, and the exporter tells of those. */
const isQueued = ({ symptoms, finding }: Unhealthy) =>
  finding.gpus === 0 && symptoms.every(({ cause }) => ["Unschedulable", "NeverFits", "QuotaExceeded"].includes(cause));

/** No message tells of the end of a pause or an outage. */
function holdMayEndAt({ status: { restraints, finding }, now }: IncidentUpdate): number {
  if (restraints.paused) return now + MINUTE;
  const lasted = now - (finding?.since ?? now);
  return now + (restraints.outageSince ? Math.max(30 * SECOND, lasted / 4) : HEARTBEAT);
}

/** Argo and Spark run a failed job again under the same UID. An unknown operator may do so for ever. */
function beginAgain({ status }: IncidentUpdate, { kind, ref }: Job, { log }: Context): void {
  const memory = { ...status.memory, tracks: [], tallies: [], folded: undefined, ...NOTHING_BANKED };
  if (kind.origin === "declared" && status.failedBy === "unstick") {
    memory.whyNotFailed = "its operator undid the failure that unstick wrote, so unstick will not write again";
    log.warn({ job: ref }, memory.whyNotFailed);
  }
  Object.assign(status, {
    state: "Ended",
    failedBy: undefined,
    episode: status.episode + 1,
    said: [],
    restraints: {},
    memory,
  });
}
