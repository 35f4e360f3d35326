import type { Outcome } from "../../events/published.ts";
import type { Entry, Status } from "../../shared/incident/schema.ts";
import { readSignature } from "../../shared/kinds/signature.ts";
import { clockOf } from "../../shared/kubernetes/objects/meta.ts";
import { isSuspended } from "../../shared/requeue/record.ts";
import { formatDuration } from "../../shared/runtime/duration.ts";
import type { Assessment } from "../../simulator/scan/assess.ts";
import { INVOCATION } from "../output/invocation.ts";
import { saysMoreThanStatus } from "../scan/read-crashes.ts";

export const when = (time: number, now: number) =>
  `at ${clockOf(time)} (${time > now ? `in ${formatDuration(time - now)}` : `${formatDuration(now - time)} ago`})`;

const OUTCOMES: Record<Outcome, string> = {
  running: "it is running",
  succeeded: "it succeeded",
  suspended: "it was suspended",
  deleted: "it was deleted",
  ignored: "it opted out, or is managed elsewhere",
};

export function describeState(status: Status, now: number): string {
  const { state, finding, firstSeenAt, closedAt = status.checkedAt, outcome, failedBy } = status;
  const age = formatDuration(now - (finding?.since ?? firstSeenAt));
  switch (state) {
    case "Stuck":
      return isSuspended(status.requeue) ? `Requeued, after being stuck for ${age}` : `Stuck for ${age}`;
    case "Suspect":
      return `Suspect: unstick has watched it for ${age}, which is too short to tell`;
    case "Failed":
      return `Failed by ${failedBy === "unstick" ? "unstick" : "its own controller, not by unstick,"} ${when(closedAt, now)}`;
    case "Recovered":
    case "Ended":
      return `${state} ${when(closedAt, now)}${outcome ? `: ${OUTCOMES[outcome]}` : ""}`;
    case "Counting":
      return "Not stuck. Its retries are being counted";
  }
}

/** A later release may have stored an action that this one does not know. */
function actionToTake(action: string, pod: string | undefined): string {
  if (action === "fail" || action === "requeue") return `${action} the job`;
  if (action === "free") return "delete the pods that the job left";
  return action === "replace" ? `replace pod ${pod}` : `take the action "${action}"`;
}

function actionTaken(action: string): string {
  if (action === "fail") return "failed the job";
  if (action === "requeue") return "requeued the job";
  return action === "replace" ? "replaced the pod" : `taken the action "${action}"`;
}

/** What was done, and what will be. */
export function describePlan(status: Status, now: number): string[] {
  const { plan, wouldHave, mode, state, finding, failedBy, history, requeue, requeues } = status;
  const replaced = history.filter(({ what }) => what === "replaced").length;
  const lines = [
    replaced > 0 && `replaced ${replaced === 1 ? "a pod" : `${replaced} pods`}`,
    requeues && `requeued the job ${requeues.count === 1 ? "once" : `${requeues.count} times`}`,
    requeue?.avoidNodes.length && `the job avoids ${requeue.avoidNodes.join(", ")}`,
    failedBy === "unstick" && "failed the job, and freed its pods",
    wouldHave &&
      mode === "observe" &&
      `only observed; enforce mode would have ${actionTaken(wouldHave.action)} ${when(wouldHave.at, now)}`,
  ].filter((line) => typeof line === "string");
  if (requeue && isSuspended(requeue)) {
    const retry = requeue.retryAt > now ? when(requeue.retryAt, now) : "as soon as its pods are gone";
    lines.push(`will resume the job ${retry}`, `will fail it if it is still stuck ${when(requeue.failAt, now)}`);
  } else if (plan && !(mode === "observe" && wouldHave?.action === plan.action)) {
    const verb = actionToTake(plan.action, finding?.pods[0]?.name);
    const will = mode === "enforce" ? "will" : "only observed; enforce mode would";
    const time =
      plan.at === undefined ? "once nothing holds it back" : plan.at > now ? when(plan.at, now) : "at its next check";
    lines.push(`${will} ${verb} ${time}, unless it recovers`, ...(plan.heldBy ? [`held back: ${plan.heldBy}`] : []));
    if (plan.failAt) lines.push(`${will} fail it if it is still stuck ${when(plan.failAt, now)}`);
  }
  return lines.length > 0 ? lines : [state === "Stuck" ? "report only" : "none"];
}

export function describeEntry({ what, cause, note }: Entry, isRepeat: boolean): string {
  const detail = isRepeat ? "" : `: ${note}`;
  switch (what) {
    case "seen":
      return `first saw ${cause}${detail}`;
    case "reported":
      return `reported ${cause}${detail}`;
    case "held":
      return `held back: ${note}`;
    case "wouldAct":
      return `would have ${actionTaken(note)}`;
    case "requeued":
      return `requeued the job for ${cause}: ${note}`;
    case "resumed":
      return `the job was resumed for ${note}`;
    case "replaced":
      return `replaced a pod: ${note}`;
    case "failed":
      return `failed the job with ${cause}${detail}`;
    case "ownerFailed":
      return `its own controller failed it${detail}`;
    case "recovered":
    case "ended":
      return `${what}: ${Object.entries(OUTCOMES).find(([outcome]) => outcome === note)?.[1] ?? note}`;
    default:
      return `${what}: ${note}`;
  }
}

/** For a job with neither an incident nor a symptom. */
export function describeAssessment({ job, state, optedOut, requeueMark }: Assessment, now: number): string {
  if (job.kind === "Pod" && state.is === "elsewhere") return "Not checked";
  switch (state.is) {
    case "active":
      return optedOut ? "Not checked, since its mode is off" : "Not stuck";
    case "failed":
      return `Failed by ${readSignature(state.message) ? "unstick" : "its own controller"}${state.at ? ` ${when(state.at, now)}` : ""}`;
    case "succeeded":
      return "Succeeded";
    case "suspended":
      return requeueMark
        ? `Requeued by unstick for ${requeueMark.cause}, to be resumed ${when(requeueMark.retryAt, now)}`
        : "Suspended, which is not stuck";
    case "ending":
      return "Being deleted or stopped";
    case "elsewhere":
      return "Not checked, since another controller manages it";
  }
}

/** For a crashing job that unstick failed, whose logs went with its pods. */
export function describeLostLog({ failedBy, finding, output, crash }: Status): string | undefined {
  const isKept = output?.log !== undefined || (crash !== undefined && saysMoreThanStatus(crash));
  if (failedBy !== "unstick" || finding?.class !== "crashing" || isKept) return undefined;
  return `none kept: the log was empty, or unstick could not read it. Check its rights with: ${INVOCATION} doctor --enforce`;
}
