import { confirmedStall } from "../classifier/detectors/progress.ts";
import { RECENT } from "../classifier/plan/conditions.ts";
import { isOpen, type Status } from "../incident/schema.ts";
import { stateOf, suspendedIn } from "../kinds/job-tree.ts";
import type { Mode } from "../policy/schema.ts";
import { publishedLabels } from "../policy/settings.ts";
import { needsQueueWorkload } from "../requeue/queue-workload.ts";
import { isSuspended } from "../requeue/record.ts";
import { MINUTE, SECOND } from "../runtime/duration.ts";
import { decideActive } from "./active.ts";
import { settleClaim } from "./claim.ts";
import type { Decision } from "./decision.ts";
import { decideDeleted, decideFailed } from "./failed.ts";
import { decideInactive } from "./inactive.ts";
import { type Inputs, type JobInputs, type Needs, unanswered } from "./inputs.ts";
import { decideSucceeded } from "./leftovers.ts";
import { followRequeue } from "./resume.ts";
import { followWrapper } from "./wrapper.ts";

/** One check of one job. Pure: it says what else it needs to have read, or what is to be saved, told and done. */
export function decide(inputs: Inputs | JobInputs): Decision | Needs {
  const begun = beginCheck(inputs);
  if (!("snapshot" in inputs)) return decideDeleted(settleClaim(begun, [], inputs), inputs);

  const { snapshot, policy, installation, message, namespace } = inputs;
  const { job, parents, pods } = snapshot;
  const labelled = settleClaim(
    { ...begun, labels: publishedLabels(installation.policy, [job, ...parents]) },
    pods,
    inputs,
  );
  const requeued = followRequeue(withMode(labelled, policy.mode, inputs.now), inputs);
  if (!("state" in requeued)) return requeued;
  if (policy.mode === "off") return decideInactive(requeued, "ignored", inputs);
  const status = followWrapper(requeued, inputs);
  if ("needs" in status) return status;

  const state = stateOf(snapshot);
  const mayBeStalled = message.stalledSince ?? status.memory.stalledSince;
  // Queueing is no problem. A job that Kueue has admitted and that stays suspended holds quota for nothing.
  const mayBeAdmitted = mayBeStalled !== undefined && suspendedIn(snapshot) && needsQueueWorkload(snapshot);
  const needs = unanswered(inputs, mayBeAdmitted && { what: "queueWorkload" });
  if (needs) return needs;
  const isAdmitted = mayBeAdmitted && inputs.answers.queueWorkload?.admittedAt !== undefined;
  switch (state.is) {
    case "active":
      // The job's pods may be deleted before the job is.
      return namespace?.deletedAt === undefined
        ? decideActive(status, inputs)
        : decideInactive(status, "deleted", inputs);
    case "failed":
      // Tasks fail all day, and their engines say so. Only the end of one that was stuck is news.
      return job.kind.origin === "inferred" && !isOpen(status.state) && status.state !== "Failed"
        ? decideInactive(status, "ignored", inputs)
        : decideFailed(status, state, inputs);
    case "suspended":
      return (state.between && (mayBeStalled || status.memory.loop)) || isAdmitted
        ? decideActive(status, inputs)
        : decideInactive(status, "suspended", inputs);
    case "succeeded":
      // The part that carries the job's outcome has succeeded, and the job's own status has not followed.
      return job.state.is === "active" && mayBeStalled && confirmedStall(snapshot)
        ? decideActive(status, inputs)
        : decideSucceeded(status, inputs);
    case "ending":
      return decideInactive(status, "deleted", inputs);
    case "elsewhere":
      return decideInactive(status, "ignored", inputs);
  }
}

/** A check that is this late means that unstick was not running. */
const LONG_GAP = 10 * MINUTE;

/** Accounts for the time since the last check. */
function beginCheck(inputs: Inputs): Status {
  const { incident, now } = inputs;
  const { status } = incident;
  const { state, finding, checkedAt, nextCheckAt, restraints, requeue, requeues } = status;
  const watched = Math.max(0, Math.min(now, nextCheckAt + LONG_GAP) - checkedAt);
  const gpuSecondsOf = (gpus = 0) => Math.round((gpus * watched) / SECOND);
  const freed = isSuspended(requeue) ? gpuSecondsOf(requeue?.gpus) : 0;
  return {
    ...status,
    checkedAt: now,
    gpuSeconds: status.gpuSeconds + (isOpen(state) ? gpuSecondsOf(finding?.gpus) : 0),
    requeues: requeues && { ...requeues, freedGpuSeconds: requeues.freedGpuSeconds + freed },
    restraints: {
      ...restraints,
      outOfTouchAt: Math.max(restraints.outOfTouchAt ?? 0, outOfTouchAt(inputs)) || undefined,
    },
  };
}

/** The last moment at which kubelets may have been unable to write, as far as this check can tell. Zero for none. */
function outOfTouchAt({ incident: { status }, message: { contact }, contactSince, now }: Inputs): number {
  const open = isOpen(status.state);
  if (open && contactSince - status.nextCheckAt > RECENT) return now;
  const since = contact && Math.min(now, Date.parse(contact.since));
  // The exporter's start counts as a gap only for a problem that was open before it.
  return since && (contact.interrupted || (open && status.checkedAt < since)) ? since : 0;
}

function withMode(status: Status, mode: Mode, now: number): Status {
  if (mode === "off") return status;
  const startsEnforcing = (isOpen(status.state) || status.plan) && status.mode === "observe" && mode === "enforce";
  return { ...status, mode, ...(startsEnforcing && { restraints: { ...status.restraints, confirmFrom: now } }) };
}
