import { createEvent } from "../../events/envelope.ts";
import type { Finding } from "../classifier/finding.ts";
import { tooFewCrashes } from "../classifier/plan/report-only.ts";
import type { Status } from "../incident/schema.ts";
import { transition } from "../incident/transition.ts";
import { MINUTE } from "../runtime/duration.ts";
import { isoOf } from "../runtime/instant.ts";
import type { Decision } from "./decision.ts";
import type { Planned } from "./follow-plan.ts";
import type { JobInputs } from "./inputs.ts";
import { eventData, idOf, markSaid, publish, record, wasSaid } from "./journal.ts";
import { isRepeat } from "./repeats.ts";
import type { StoredPlan } from "./stored-plan.ts";
import { crashCountWarning, stuckWarning } from "./warnings.ts";

type Told = Pick<Decision, "status" | "warnings">;

export const isUnreported = (status: Status, { cause }: Finding) => !wasSaid(status, `stuck.${cause}`);

/** Tells subscribers and the job's owner that the job is stuck, and what will happen to it. */
export function report(before: Status, planned: Planned, inputs: JobInputs): Told {
  const { finding } = planned;
  const status = transition(before, { is: "reported" }, inputs.now);
  return warnOwner(isUnreported(status, finding) ? publishStuck(status, finding, inputs) : status, planned, inputs);
}

/** Once for each cause in an episode. */
function publishStuck(status: Status, finding: Finding, inputs: JobInputs): Status {
  const key = `stuck.${finding.cause}`;
  const { plan } = status;
  const evidence = [...finding.evidence, ...(plan?.heldBy ? [`no action yet: ${plan.heldBy}`] : [])];
  const data = { ...eventData({ ...finding, evidence }, status, inputs), plan: plan && publishedPlan(plan) };
  const event = createEvent("dev.unstick.job.stuck.v1", idOf(key, status, inputs), inputs.now, data);
  const told = isRepeat(status, finding) ? status : publish(status, event);
  return record(markSaid(told, key), "reported", finding, finding.message);
}

/** Subscribers know two actions: one ends the job, and the other deletes pods. A requeue is a step towards the first. */
function publishedPlan({ action, at, failAt }: StoredPlan) {
  if (at === undefined) return undefined;
  if (failAt !== undefined) return { action: "fail" as const, at: isoOf(failAt), requeueAt: isoOf(at) };
  if (action === "fail") return { action: "fail" as const, at: isoOf(at) };
  return { action: "replace" as const, at: isoOf(at), free: action === "free" || undefined };
}

/** The API server drops an Event after an hour. */
const RENEW_EVENT = 45 * MINUTE;

/** Puts an Event on the job, and another when the plan changes or the Event is about to expire. */
function warnOwner(status: Status, { finding, renewsWarning }: Planned, inputs: JobInputs): Told {
  const { mode, plan } = status;
  // A hold, a pause or an outage moves the time of the action.
  const { confirmFrom, outOfTouchAt, outageLiftedAt, hold } = status.restraints;
  const movedAt = Math.max(confirmFrom ?? 0, outOfTouchAt ?? 0, outageLiftedAt ?? 0, hold?.seenAt ?? 0);
  const culprit = plan?.action === "replace" ? finding.pods[0]?.name : finding.cause;
  const verb = mode === "observe" ? "observed" : plan?.at === undefined ? "postponed" : "warned";
  const about = plan ? `${verb}.${plan.action}.${culprit}.` : `told.${finding.cause}`;
  const key = plan ? about + movedAt : about;

  const periodOf = (time: number) => Math.max(0, Math.floor((time - finding.since) / RENEW_EVENT));
  const expires = renewsWarning && periodOf(inputs.now) > periodOf(inputs.incident.status.checkedAt);
  if (wasSaid(status, key) && !expires) return { status };
  // A retry arrives at another `movedAt`, so the Event is named after the warning before it.
  const previous = status.said.findLast((other) => other.startsWith(about) && other !== key) ?? "";
  const id = idOf([about, previous, periodOf(inputs.now)].join("."), status, inputs);
  return { status: markSaid(status, key), warnings: [stuckWarning(id, finding, status, inputs)] };
}

/** A crash loop is acted on soon after it is reported. Its owner gets this earlier warning, in time to hold the job. */
export function warnOfCrashCount(status: Status, { finding, plan }: Planned, inputs: JobInputs): Told {
  const { symptom, reasons } = plan;
  const sparedBy = reasons.filter(({ type }) => type === "action").map(({ rule }) => rule);
  const isComing = symptom.type === "crash" && symptom.crashes >= 2 && sparedBy.join() === tooFewCrashes.name;
  if (!isComing || status.mode !== "enforce" || wasSaid(status, "counting")) return { status };
  const warnings = [crashCountWarning(idOf("counting", status, inputs), finding, status, inputs)];
  return { status: markSaid(status, "counting"), warnings };
}

/** Each blocker gets one line in the history of an episode. */
export function noteBlocker(
  status: Status,
  blocker: { rule: string; why: string } | undefined,
  finding: Finding,
): Status {
  if (!blocker || wasSaid(status, blocker.rule)) return status;
  return record(markSaid(status, blocker.rule), "held", finding, blocker.why);
}

/** In observe mode, at the moment when enforce mode would act. */
export function reportWouldHave(status: Status, action: string, finding: Finding, inputs: JobInputs): Status {
  const { now } = inputs;
  const key = `would-${action}`;
  if (action === "free" || wasSaid(status, key)) return status;
  const isGraver = GRAVITY.indexOf(action) >= GRAVITY.indexOf(status.wouldHave?.action ?? "");
  const wouldHave =
    isGraver && status.wouldHave?.action !== "fail" ? { action, at: now, cause: finding.cause } : status.wouldHave;
  const told =
    action === "requeue"
      ? { wouldRequeue: true, plan: status.plan && publishedPlan(status.plan) }
      : { wouldHave: action === "fail" ? ("fail" as const) : ("replace" as const) };
  const data = { ...eventData(finding, status, inputs), ...told };
  const event = createEvent("dev.unstick.job.stuck.v1", idOf(key, status, inputs), now, data);
  return record(publish(markSaid({ ...status, wouldHave }, key), event), "wouldAct", finding, action);
}

const GRAVITY = ["replace", "requeue", "fail"];
