import { createEvent } from "../../events/envelope.ts";
import type { Plan, Unhealthy } from "../../shared/classifier/classify.ts";
import type { Finding } from "../../shared/classifier/finding.ts";
import { tooFewCrashes } from "../../shared/classifier/rules/crashes.ts";
import type { Settings } from "../../shared/policy/settings.ts";
import { MINUTE } from "../../shared/runtime/duration.ts";
import { isoOf } from "../../shared/runtime/instant.ts";
import type { Context } from "./context.ts";
import type { IncidentUpdate } from "./incident-update.ts";
import { warnOfCrashes, warnOfProblem } from "./kube-events.ts";
import { countRepeats } from "./repeats.ts";

/** Publishes job.stuck once for each cause in an episode. */
export async function report(
  update: IncidentUpdate,
  finding: Finding,
  action: Plan["action"] | undefined,
  context: Context,
): Promise<void> {
  const { status, now } = update;
  const plan = action && status.plan && { ...status.plan, action };
  status.state = "Stuck";
  if (update.isFirst(`stuck.${finding.cause}`)) {
    await countRepeats(update, finding, context);
    const heldBy = plan?.heldBy ? [`no action yet: ${plan.heldBy}`] : [];
    const data = {
      ...update.problemOf({ ...finding, evidence: [...finding.evidence, ...heldBy] }),
      plan: plan?.at === undefined ? undefined : { action: plan.action, at: isoOf(plan.at) },
    };
    if (!update.isRepeat)
      update.enqueueEvent(createEvent("dev.unstick.job.stuck.v1", update.idOf(`stuck.${finding.cause}`), now, data));
    update.record("reported", finding, finding.message);
  }
}

/** The API server drops an Event after an hour. */
const RENEW_EVENT = 45 * MINUTE;

/** Puts what is wrong and what is coming on a stuck job, and again when that changes or is about to expire. */
export async function warnOwner(
  update: IncidentUpdate,
  finding: Finding,
  settings: Settings,
  renews: boolean,
  context: Context,
): Promise<void> {
  const { status, incident, now, checkedBefore } = update;
  const { mode, plan } = status;
  // A warning is given again when a hold, a pause or an outage has moved its time.
  const { confirmFrom, outOfTouchAt, outageLiftedAt, hold } = status.restraints;
  const movedAt = Math.max(confirmFrom ?? 0, outOfTouchAt ?? 0, outageLiftedAt ?? 0, hold?.seenAt ?? 0);
  const culprit = plan?.action === "replace" ? finding.pods[0]?.name : finding.cause;
  const verb = mode === "observe" ? "observed" : plan?.at === undefined ? "postponed" : "warned";
  const about = plan ? `${verb}.${plan.action}.${culprit}.` : `told.${finding.cause}`;
  const warning = plan ? about + movedAt : about;
  // A retry arrives at another `movedAt`, so the Event is named after the warning before it.
  const before = status.said.findLast((key) => key.startsWith(about) && key !== warning) ?? "";
  const periodOf = (time: number) => Math.max(0, Math.floor((time - finding.since) / RENEW_EVENT));
  const id = update.idOf([about, before, periodOf(now)].join("."));
  if (update.isFirst(warning) || (renews && periodOf(now) > periodOf(checkedBefore)))
    await warnOfProblem(context, incident.job, id, finding, status, settings);
}

/** A crash loop is acted on soon after it is reported. Its owner gets this earlier warning, in time to hold the job. */
export async function warnOfCounting(
  update: IncidentUpdate,
  { candidate, finding }: Unhealthy,
  settings: Settings,
  context: Context,
): Promise<void> {
  const { symptom, effects } = candidate;
  const isOnItsWay = symptom.type === "crash" && symptom.crashes >= 2 && effects.at(-1)?.rule === tooFewCrashes.name;
  if (!isOnItsWay || !update.isFirst("counting")) return;
  await warnOfCrashes(context, update.incident.job, update.idOf("counting"), finding, settings);
}

/** In observe mode, at the moment when enforce mode would act. */
export function reportWouldHave(update: IncidentUpdate, finding: Finding, action: "fail" | "replace"): void {
  const { status, now } = update;
  if (!update.isFirst(`would-${action}`)) return;
  if (status.wouldHave?.action !== "fail") status.wouldHave = { action, at: now, cause: finding.cause };
  const data = { ...update.problemOf(finding), wouldHave: action };
  update.enqueueEvent(createEvent("dev.unstick.job.stuck.v1", update.idOf(`would-${action}`), now, data));
  update.record("wouldAct", finding, action);
}
