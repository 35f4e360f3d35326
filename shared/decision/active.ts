import type { Unhealthy } from "../classifier/classify.ts";
import { hasBanked } from "../classifier/memory.ts";
import { failureKeyOf } from "../classifier/outages/shared-problem.ts";
import { ownResponse } from "../classifier/plan/blame.ts";
import { reportAtOf } from "../classifier/plan/plan.ts";
import { earlierRequeue, wouldFailAt } from "../classifier/plan/requeueing.ts";
import { trackOverstays } from "../incident/overstays.ts";
import { isOpen, type Status } from "../incident/schema.ts";
import { transition } from "../incident/transition.ts";
import type { Requeue } from "../requeue/record.ts";
import { DAY, HOUR, MINUTE } from "../runtime/duration.ts";
import { withCrash, withFreshReads } from "./crash.ts";
import type { Decision } from "./decision.ts";
import { followPlan } from "./follow-plan.ts";
import { endProblem, retainOrDelete } from "./inactive.ts";
import { type JobInputs, type Needs, unanswered } from "./inputs.ts";
import { record } from "./journal.ts";
import { countRepeats } from "./repeats.ts";
import { isUnreported } from "./report.ts";
import { ATTEMPT_CHECK, stableAt } from "./resume.ts";
import { verdictOn } from "./verdict.ts";
import { explainWait } from "./wait-reason.ts";
import { annotationWarnings } from "./warnings.ts";

/** An open incident is checked at least this often, because some changes send no message: a namespace's label, say. */
export const HEARTBEAT = 5 * MINUTE;

export function decideActive(before: Status, inputs: JobInputs): Decision | Needs {
  const status = {
    ...withCrash(runAgain(before, inputs), inputs),
    failing: undefined,
    requeue: unlessStable(before.requeue, inputs),
  };
  const verdict = verdictOn(status, inputs);
  if ("needs" in verdict) return verdict;
  const checked = { ...status, memory: verdict.memory };
  const decision =
    verdict.is === "healthy" ? decideHealthy(checked, inputs) : decideUnhealthy(checked, verdict, inputs);
  if ("needs" in decision) return decision;
  return { ...decision, warnings: [...annotationWarnings(inputs), ...(decision.warnings ?? [])] };
}

/** Argo and Spark run a failed job again under the same UID. An unknown operator may do so for ever. */
function runAgain(status: Status, { snapshot, now }: JobInputs): Status {
  const again = transition(status, { is: "runAgain" }, now);
  if (snapshot.job.kind.origin !== "declared" || status.failedBy !== "unstick") return again;
  const whyNotFailed = "the job's operator undid the failure that unstick wrote, so unstick will not write again";
  return { ...again, memory: { ...again.memory, whyNotFailed } };
}

/** A hung job runs stably too, so its restarts go on counting. */
const unlessStable = (requeue: Requeue | undefined, inputs: JobInputs) =>
  requeue && (requeue.cause === "Hang" || stableAt(requeue, inputs) > inputs.now) ? requeue : undefined;

function decideHealthy(before: Status, inputs: JobInputs): Decision | Needs {
  const { now } = inputs;
  const attemptIsStableAt = before.requeue ? stableAt(before.requeue, inputs) : now;
  // A resumed job shows no error until its pods have tried to start, and one that crashed until they have run a while.
  const mayFailAgain = before.finding?.crash ? attemptIsStableAt > now : !Number.isFinite(attemptIsStableAt);
  // The check that suspended the job died before it said so, and somebody has just resumed the job.
  const awaitsPods = inputs.incident.status.requeuing !== undefined && inputs.snapshot.pods.length === 0;
  if ((mayFailAgain || awaitsPods) && isOpen(before.state))
    return {
      status: { ...before, plan: undefined },
      nextCheckAt: Math.min(awaitsPods ? now + MINUTE : attemptIsStableAt, now + ATTEMPT_CHECK),
    };
  const recovers = isOpen(before.state) && inputs.snapshot.job.state.is === "active";
  const needs = unanswered(inputs, recovers && { what: "stillActive" });
  if (needs) return needs;
  const status = endProblem(withFreshReads(before), "running", inputs);
  if (attemptIsStableAt > now) return { status, nextCheckAt: Math.min(attemptIsStableAt, now + HOUR) };
  // Time carried over from earlier admissions is cleared once a check sees the pods run. Healthy pods trigger no check.
  return hasBanked(status.memory) ? { status, nextCheckAt: now + MINUTE } : retainOrDelete(status, true, inputs);
}

function decideUnhealthy(before: Status, verdict: Unhealthy, inputs: JobInputs): Decision | Needs {
  const { now } = inputs;
  const { plan, plans, facts, changesAt } = verdict;
  const earlier = earlierRequeue(plan, facts);
  // Each attempt has new pods, and the problem is as old as it was.
  const isSame = earlier?.cause === verdict.finding.cause && isOpen(before.state);
  const found = isSame ? { ...verdict.finding, since: earlier.since } : verdict.finding;
  const reportAt = reportAtOf(plan);
  const explained = explainWait(before, found, now >= reportAt, inputs);
  if ("needs" in explained) return explained;
  const { finding, wait } = explained;
  const noted = noteProblem({ ...before, wait }, { ...verdict, finding }, inputs);
  const status = now >= reportAt && isUnreported(noted, finding) ? countRepeats(noted, finding, inputs) : noted;
  if ("needs" in status) return status;

  const isQueued = plan.action === "report" && waitsForCapacity(verdict);
  const nextCheckAt = Math.min(now + (isQueued ? DAY : HEARTBEAT), changesAt);
  const decision = followPlan(
    status,
    { finding, plan, plans, facts, reportAt, nextCheckAt, renewsWarning: !isQueued },
    inputs,
  );
  return "needs" in decision || !isQueued || isNews(decision, inputs)
    ? decision
    : { ...decision, storage: "unchanged" };
}

function noteProblem(before: Status, { finding, plan, tracked, facts }: Unhealthy, { policy, now }: JobInputs): Status {
  const status = isOpen(before.state)
    ? before
    : record(transition(before, { is: "problemSeen" }, now), "seen", finding, finding.message);
  const key = failureKeyOf(plan);
  const wouldFail = tracked
    .filter((one) => policy.mode === "observe" && wouldFailAt(one, one.dueAt, facts) <= now)
    .map(({ symptom, since }) => ({ cause: symptom.cause, setting: ownResponse(symptom, facts).setting, since }));
  return {
    ...status,
    finding,
    reported: status.state === "Stuck" && now < reportAtOf(plan) ? (status.reported ?? status.finding) : undefined,
    subject: key?.subject,
    scope: key?.scope,
    overstays: trackOverstays(status.overstays, wouldFail, now),
  };
}

/** Only a change of the job's pods, or of the nodes, can end such a wait, and the exporter reports those. */
const waitsForCapacity = ({ plans, finding }: Unhealthy) =>
  finding.gpus === 0 &&
  plans.every(({ symptom }) => ["Unschedulable", "NeverFits", "QuotaExceeded"].includes(symptom.cause));

/** Whether the check of a queued job is worth a write. The scheduler's counts in a message change all day, and are not. */
function isNews({ status, nextCheckAt }: Decision, { incident, now }: JobInputs): boolean {
  const gistOf = ({ state, mode, finding, memory }: Status) =>
    JSON.stringify([state, mode, finding?.cause, finding?.affectedPods, memory.tracks.map(({ key }) => key)]);
  const scheduledAt = incident.status.nextCheckAt;
  const keepsSchedule = incident.stored && now < scheduledAt && scheduledAt <= nextCheckAt;
  return !keepsSchedule || status.outbox.length > 0 || gistOf(status) !== gistOf(incident.status);
}
