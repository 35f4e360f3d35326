import { type Finding, ownMessage } from "../classifier/finding.ts";
import { replacementSafety } from "../classifier/plan/replacing.ts";
import { podOf } from "../classifier/symptom.ts";
import type { Status } from "../incident/schema.ts";
import { sign } from "../kinds/signature.ts";
import { suspendWrites } from "../requeue/writes.ts";
import { MINUTE, SECOND } from "../runtime/duration.ts";
import { claimOn } from "./claim.ts";
import { cleanUp } from "./clean-up.ts";
import type { Decision } from "./decision.ts";
import type { Planned } from "./follow-plan.ts";
import { type JobInputs, type Needs, unanswered } from "./inputs.ts";
import { logRead, withOutput } from "./output.ts";
import { noteBlocker } from "./report.ts";
import { nextRequeue } from "./requeue.ts";
import { BUDGET, blockedByBudget, needsBudget } from "./stored-plan.ts";

/** The writes of an action that is due. `nextCheckAt` holds if there are none yet. */
export function decideAction(status: Status, planned: Planned, inputs: JobInputs): Decision | Needs {
  const { finding, plan, facts } = planned;
  const { snapshot, now } = inputs;
  const { job, parts, child } = snapshot;
  const needs = unanswered(inputs, logRead(finding, inputs));
  if (needs) return needs;
  const { output } = withOutput(status, finding, inputs);
  const retry = { status, nextCheckAt: now + MINUTE };

  const common = { finding, needsBudget: needsBudget(plan, facts) };
  if (plan.action === "requeue") {
    const requeue = nextRequeue(planned);
    const writes = suspendWrites({ ...snapshot, queueWorkload: facts.queueWorkload }, requeue);
    return { ...retry, act: { type: "requeue", ...common, intent: { output, requeuing: requeue }, requeue, writes } };
  }

  // A Trial takes the reason of its child.
  const reason = finding.cause === "ChildFailed" && child?.state.is === "failed" ? child.state.reason : finding.cause;
  const failure = { reason, message: sign(finding.cause, ownMessage(finding)), at: now };
  if (plan.action === "free")
    return { ...retry, act: { type: "free", ...common, intent: {}, writes: cleanUp(failure, inputs).writes } };
  if (plan.action === "fail") {
    const write = job.fail(failure, parts);
    // A declared status may have no room for the reason and the message.
    const failing = job.kind.origin === "declared" ? { reason, message: failure.message } : undefined;
    return { ...retry, act: write && { type: "fail", ...common, intent: { output, failing }, failure, write } };
  }

  const pod = podOf(plan.symptom);
  // Another check may be about to delete another pod. One at a time keeps the job's own retry limit safe.
  if (!pod || (status.claim && status.claim.replacement.uid !== pod.meta.uid))
    return { status, nextCheckAt: now + 10 * SECOND };
  const deletion = plan.action === "replace" ? replacementSafety(plan.symptom, facts) : undefined;
  const intent = { output, claim: claimOn(pod, finding, status, inputs) };
  return {
    ...retry,
    act: { type: "replace", ...common, intent, pod, graceSeconds: deletion?.safe ? deletion.graceSeconds : 0 },
  };
}

/** The exporter asks for a check sooner if the jobs ahead of this one leave. */
export function waitForBudget(status: Status, finding: Finding, why: string, retryAt: number): Decision {
  const until = Math.max(retryAt, status.plan?.at ?? 0);
  const plan = status.plan && blockedByBudget(status.plan, why, until);
  return {
    status: noteBlocker({ ...status, plan }, { rule: BUDGET, why }, finding),
    nextCheckAt: Math.max(until, status.checkedAt + SECOND),
  };
}
