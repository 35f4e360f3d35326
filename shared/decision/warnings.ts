// The wording of the Warning Events that `kubectl describe` shows on a job.

import type { JobRef } from "../../events/envelope.ts";
import { type Finding, ownMessage } from "../classifier/finding.ts";
import { holdCommand, releaseCommand } from "../incident/commands.ts";
import type { Status } from "../incident/schema.ts";
import { clockOf } from "../kubernetes/objects/meta.ts";
import type { Requeue } from "../requeue/record.ts";
import { MINUTE } from "../runtime/duration.ts";
import { describeCrash } from "./crash.ts";
import type { Warning } from "./decision.ts";
import type { JobInputs } from "./inputs.ts";

function wordsFor(action: string, { pods }: Finding) {
  if (action === "fail") return { subject: "this job", verb: "failed", will: "WillBeFailed", would: "WouldBeFailed" };
  if (action === "requeue")
    return { subject: "this job", verb: "requeued", will: "WillBeRequeued", would: "WouldBeRequeued" };
  if (action === "free")
    return {
      subject: "the pods that this job left",
      verb: "deleted",
      will: "PodsWillBeDeleted",
      would: "PodsWouldBeDeleted",
    };
  return { subject: `pod ${pods[0]?.name}`, verb: "replaced", will: "PodWillBeReplaced", would: "PodWouldBeReplaced" };
}

const describe = (finding: Finding, status: Status) =>
  `${finding.cause}: ${ownMessage(finding)}. ${finding.hint}${describeCrash(finding, status)}`;

const howToHold = (job: JobRef) => `To postpone this: ${holdCommand(job.namespace, [job])}`;

/** What is wrong with a stuck job, what will happen to it and when. */
export function stuckWarning(id: string, finding: Finding, status: Status, inputs: JobInputs): Warning {
  const { mode, plan } = status;
  const { incident, now } = inputs;
  const problem = describe(finding, status);
  if (!plan) return { id, reason: "Stuck", message: `This job is stuck, and unstick only reports it. ${problem}` };

  const { subject, verb, will, would } = wordsFor(plan.action, finding);
  const at = mode === "enforce" && plan.at !== undefined && plan.at < now - MINUTE ? undefined : plan.at;
  const time =
    at === undefined ? `once nothing holds it back${plan.heldBy ? ` (${plan.heldBy})` : ""}` : `at ${clockOf(at)}`;
  const retries = plan.failAt
    ? ` A requeued job is suspended and retried, and is failed if it is still stuck at ${clockOf(plan.failAt)}.`
    : "";
  if (mode === "observe") {
    const outcome = `${subject} would ${at !== undefined && at <= now ? "have been" : "be"} ${verb} ${time}`;
    return {
      id,
      reason: would,
      message: `unstick only observes, and will do nothing. In enforce mode ${outcome}.${retries} ${problem}`,
    };
  }
  const outcome = `${subject.replace(/^./, (letter) => letter.toUpperCase())} will be ${verb} ${time}`;
  const unless = plan.action === "free" ? "" : " unless it recovers";
  return {
    id,
    reason: at === undefined ? "Stuck" : will,
    message: `${outcome}${unless}.${retries} ${problem} ${howToHold(incident.job)}`,
  };
}

export function crashCountWarning(id: string, finding: Finding, status: Status, inputs: JobInputs): Warning {
  const rule = `unstick acts on this job once it has crashed ${inputs.policy.settings.crashLoop.restarts} times in a row.`;
  const message = `${rule} ${ownMessage(finding)}.${describeCrash(finding, status)} ${howToHold(inputs.incident.job)}`;
  return { id, reason: "CrashLooping", message };
}

/** For a job that its own controller has failed. */
export function crashWarnings(id: string, status: Status): Warning[] {
  const { finding, failedBy } = status;
  const error = finding && failedBy === "owner" && describeCrash(finding, status);
  return error ? [{ id, reason: "Crashed", message: `${finding.hint}${error}` }] : [];
}

export const annotationWarnings = ({ incident, policy }: JobInputs): Warning[] =>
  policy.annotated.problems.map((message) => ({
    id: incident.job.uid + message,
    reason: "InvalidAnnotation",
    message,
  }));

/** What unstick has just done. */
export const announce = {
  failed: (id: string, finding: Finding, status: Status): Warning => ({
    id,
    reason: finding.cause,
    message: `unstick failed this job: ${ownMessage(finding)}. ${finding.hint}${describeCrash(finding, status)}`,
  }),
  requeued(
    id: string,
    finding: Finding,
    status: Status,
    { retryAt, suspendedAt, failAt, avoidNodes }: Requeue,
    { incident }: JobInputs,
  ): Warning {
    const when = retryAt > suspendedAt ? `at ${clockOf(retryAt)}` : "as soon as its pods are gone";
    const where = avoidNodes.length > 0 ? `, away from ${avoidNodes.join(", ")}` : "";
    const plan = `unstick suspended this job, and tries it again ${when}${where}. If it is still stuck at ${clockOf(failAt)}, unstick fails it.`;
    return {
      id,
      reason: "Requeued",
      message: `${plan} ${describe(finding, status)} To try now: ${releaseCommand(incident.job)}`,
    };
  },
  replaced: (id: string, finding: Finding, status: Status): Warning => ({
    id,
    reason: "PodReplaced",
    message: `unstick replaced a pod. ${describe(finding, status)}`,
  }),
  freed: (id: string, { cause, message }: Finding): Warning => ({
    id,
    reason: cause,
    message: `unstick deleted the pods that this job left running: ${message}.`,
  }),
};
