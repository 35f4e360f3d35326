import { createEvent } from "../../events/envelope.ts";
import type { Outcome } from "../../events/published.ts";
import { LONGEST_BACK_OFF } from "../classifier/back-off.ts";
import { hasBanked, hasSomethingToCount } from "../classifier/memory.ts";
import { endAdmission, isQueuedByKueue } from "../classifier/tracks.ts";
import type { Status } from "../incident/schema.ts";
import { hasRecovered, transition } from "../incident/transition.ts";
import { DAY } from "../runtime/duration.ts";
import type { Decision } from "./decision.ts";
import type { Inputs, JobInputs } from "./inputs.ts";
import { eventData, idOf, publish, record } from "./journal.ts";
import { isRepeat } from "./repeats.ts";
import { LONGEST_GAP } from "./wrapper.ts";

/** unstick does nothing to a job that is suspended, over, or not its to judge. */
export function decideInactive(before: Status, outcome: Outcome, inputs: Inputs | JobInputs): Decision {
  const { now } = inputs;
  const comesAgain = before.wrapper !== undefined && (outcome === "deleted" || outcome === "suspended");
  const isQueued =
    outcome === "suspended" &&
    "snapshot" in inputs &&
    isQueuedByKueue([inputs.snapshot.job, ...inputs.snapshot.parents]);
  const memory = endAdmission(before.memory, comesAgain || isQueued, ({ seenAt }) =>
    Math.min(now, seenAt + LONGEST_BACK_OFF),
  );
  const status = endProblem({ ...before, memory }, outcome, inputs);
  // The wrapper's next attempt looks for this incident.
  const isAwaited = comesAgain && hasBanked(memory) && now < (status.closedAt ?? 0) + LONGEST_GAP;
  return isAwaited
    ? { status, nextCheckAt: now + LONGEST_GAP }
    : retainOrDelete(status, outcome === "suspended", inputs);
}

/** If the problem was reported, so is its end. */
export function endProblem(status: Status, outcome: Outcome, inputs: Inputs): Status {
  const closed = transition(status, { is: "problemOver", outcome }, inputs.now);
  const { finding } = closed;
  if (status.state !== "Stuck" || !finding) return closed;
  const data = { ...eventData(finding, status, inputs), outcome };
  const event = createEvent("dev.unstick.job.recovered.v1", idOf("recovered", status, inputs), inputs.now, data);
  const told = isRepeat(status, finding) ? closed : publish(closed, event);
  return record(told, hasRecovered(outcome) ? "recovered" : "ended", finding, outcome);
}

/** Jobs fail by themselves all day. Their incidents need only outlast the day in which the exporter tells of them. */
const ORDINARY_RETENTION = 2 * DAY;

/** Keeps a closed incident until its retention ends, or for as long as it has retries to count. */
export function retainOrDelete(status: Status, jobGoesOn: boolean, { installation, now }: Inputs): Decision {
  const isOrdinary =
    status.failedBy === "owner" &&
    status.history.every(({ what, cause }) => what === "seen" || cause === "OwnerFailed");
  const retention = isOrdinary ? ORDINARY_RETENTION : installation.policy.retention;
  const expiresAt = status.state === "Counting" ? now : (status.closedAt ?? now) + retention;
  if (expiresAt > now) return { status, nextCheckAt: expiresAt };
  // The pod that had the error may be gone by the time that its job fails.
  const hasError = status.crash !== undefined && status.crash.source !== "status";
  const counts = (jobGoesOn && (hasSomethingToCount(status.memory) || hasError)) || status.claim !== undefined;
  return counts ? { status, nextCheckAt: now + retention } : { status, nextCheckAt: now + DAY, storage: "delete" };
}
