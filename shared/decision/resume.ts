import type { Status } from "../incident/schema.ts";
import { type JobTree, stateOf } from "../kinds/job-tree.ts";
import { isLive, podHasStarted, runningSince } from "../kubernetes/objects/pod-facts.ts";
import { UNREADABLE } from "../requeue/mark.ts";
import { needsQueueWorkload } from "../requeue/queue-workload.ts";
import { isSuspended, type Requeue } from "../requeue/record.ts";
import { plainResumeWrites, podsStillStopping, resumeWrites, suspensionOf, unmarkWrites } from "../requeue/writes.ts";
import { HOUR, MINUTE, SECOND } from "../runtime/duration.ts";
import { CLAIM_TIMEOUT } from "./claim.ts";
import type { Decision } from "./decision.ts";
import { type JobInputs, type Needs, unanswered } from "./inputs.ts";
import { record } from "./journal.ts";
import { noteRequeue, requeueFromMark } from "./requeue.ts";

/**
 * unstick owes every resume: in any mode, while paused, and when the job's incident is gone. So this comes before any
 * other decision. It gives a status if the job is not suspended by unstick, and the check goes on.
 */
export function followRequeue(before: Status, inputs: JobInputs): Decision | Needs | Status {
  const { snapshot, answers, now } = inputs;
  const { job } = snapshot;
  const state = stateOf(snapshot).is;
  const mayBeOurs = job.requeueMark || before.requeuing || isSuspended(before.requeue);
  const waitsInQueue = state === "suspended" && before.requeue !== undefined;
  if ((state !== "active" && state !== "suspended") || !(mayBeOurs || waitsInQueue)) return before;
  const needs = unanswered(inputs, needsQueueWorkload(snapshot) && { what: "queueWorkload" });
  if (needs) return needs;

  const tree = { ...snapshot, queueWorkload: answers.queueWorkload };
  const suspension = suspensionOf(tree);
  if (suspension === "ours") return whileSuspended(before, tree, inputs);
  // Under Kueue a requeue takes two writes, and another check may be between them.
  const isUnderWay = before.requeuing !== undefined && now - before.requeuing.suspendedAt < CLAIM_TIMEOUT;
  if (isUnderWay && job.requeueMark) return { status: before, nextCheckAt: now + 10 * SECOND };

  const settled = { ...before, requeuing: isUnderWay ? before.requeuing : undefined };
  const status = suspension === "theirs" ? { ...settled, requeue: undefined } : noteResume(settled);
  if (job.requeueMark)
    return { status, act: { type: "finish", writes: unmarkWrites(tree) }, nextCheckAt: now + SECOND };
  // Kueue has yet to admit the job again.
  return state === "suspended" && status.requeue ? { status, nextCheckAt: now + HOUR } : status;
}

/** A pod on a node that is gone is never removed. */
const STOPPING_LIMIT = 5 * MINUTE;

function whileSuspended(status: Status, tree: JobTree, inputs: JobInputs): Decision {
  const { policy, now } = inputs;
  const { requeue, requeuing } = status;
  const mark = tree.job.requeueMark;
  // The check that suspended the job may have died before it could say so.
  const isKnown = requeue && (isSuspended(requeue) || (!requeuing && requeue.retryAt === mark?.retryAt));
  if (!isKnown) return noteRequeue(status, requeuing ?? requeueFromMark(mark ?? UNREADABLE, inputs), inputs);

  const { retryAt, suspendedAt, avoidNodes } = requeue;
  if (now < retryAt && policy.mode === "enforce") return { status, nextCheckAt: retryAt };
  if (podsStillStopping(tree).some(({ meta }) => now < (meta.deletedAt ?? suspendedAt) + STOPPING_LIMIT))
    return { status, nextCheckAt: now + Math.min(MINUTE, Math.max(2 * SECOND, (now - suspendedAt) / 3)) };
  // A webhook of the site's may refuse the new affinity or status, and the job must be resumed all the same.
  const fallback = plainResumeWrites(tree, now);
  const act = { type: "finish" as const, writes: resumeWrites(tree, avoidNodes), fallback };
  return { status: noteResume(status), act, nextCheckAt: now + ATTEMPT_CHECK };
}

/** The exporter reports an attempt that fails or starts. This check is for a message that was lost. */
export const ATTEMPT_CHECK = 5 * MINUTE;

function noteResume(status: Status): Status {
  const { requeue, finding, checkedAt: now } = status;
  if (!requeue || !isSuspended(requeue)) return status;
  const resumed = { ...status, requeue: { ...requeue, resumedAt: now }, plan: undefined, effects: undefined };
  return finding ? record(resumed, "resumed", finding, `attempt ${requeue.count + 1}`) : resumed;
}

/** When a requeued job will have run stably, which starts its clocks afresh. Infinite while some pod has not started. */
export function stableAt({ resumedAt = 0 }: Requeue, { snapshot: { pods }, policy, now }: JobInputs): number {
  if (pods.some(({ phase, meta }) => phase === "Succeeded" && meta.createdAt >= resumedAt)) return now;
  const live = pods.filter(isLive);
  if (live.length === 0 || !live.every(podHasStarted)) return Number.POSITIVE_INFINITY;
  const startedAt = live.reduce((last, pod) => Math.max(last, runningSince(pod) ?? now), resumedAt);
  return startedAt + policy.settings.crashLoop.stableAfter;
}
