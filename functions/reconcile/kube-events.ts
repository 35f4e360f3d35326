import type { JobRef } from "../../events/envelope.ts";
import { type Finding, ownMessage } from "../../shared/classifier/finding.ts";
import { holdCommand, logsCommand } from "../../shared/incident/commands.ts";
import type { Status } from "../../shared/incident/schema.ts";
import { isPod } from "../../shared/kinds/inferred.ts";
import { hasStatus } from "../../shared/kubernetes/api/cluster.ts";
import { clockOf, stampOf } from "../../shared/kubernetes/objects/meta.ts";
import { clip } from "../../shared/kubernetes/objects/privacy.ts";
import { EVENTS } from "../../shared/kubernetes/objects/resource.ts";
import type { Settings } from "../../shared/policy/settings.ts";
import { digest } from "../../shared/runtime/digest.ts";
import { MINUTE } from "../../shared/runtime/duration.ts";
import { messageOf } from "../../shared/runtime/errors.ts";
import type { Host } from "./context.ts";

/** Puts a Warning Event on a job, where `kubectl describe` shows it. Its name makes a repeat harmless. */
async function post(
  { cluster, log, now }: Host,
  job: JobRef,
  id: string,
  reason: string,
  message: string,
): Promise<void> {
  const target = { resource: EVENTS, namespace: job.namespace, name: `unstick.${digest(id, 24)}` };
  const at = stampOf(now());
  const body = {
    apiVersion: "v1",
    kind: "Event",
    metadata: { name: target.name, namespace: job.namespace },
    involvedObject: job,
    type: "Warning",
    reason,
    message: clip(message, 1400),
    source: { component: "unstick" },
    reportingComponent: "unstick",
    firstTimestamp: at,
    lastTimestamp: at,
    count: 1,
  };
  try {
    await cluster.write({ verb: "create", target, body });
  } catch (error) {
    // A namespace can be out of quota for Events, or a webhook deny them. The incident and the job's status say the same.
    if (!hasStatus(error, 409, 400, 403, 422)) throw error;
    if (error.status !== 409) log.warn({ job, reason: messageOf(error) }, "cannot put an Event on the job");
  }
}

/** What is wrong with a stuck job, what will happen to it and when. */
export function warnOfProblem(
  host: Host,
  job: JobRef,
  id: string,
  finding: Finding,
  { mode, plan }: Pick<Status, "mode" | "plan">,
  settings: Settings,
) {
  const problem = `${finding.cause}: ${ownMessage(finding)}. ${finding.hint}`;
  if (!plan) return post(host, job, id, "Stuck", `This job is stuck, and unstick only reports it. ${problem}`);

  const fails = plan.action === "fail";
  const [subject, verb] = fails ? ["this job", "failed"] : [`pod ${finding.pods[0]?.name}`, "replaced"];
  const at = mode === "enforce" && plan.at !== undefined && plan.at < host.now() - MINUTE ? undefined : plan.at;
  const time =
    at === undefined ? `once nothing holds it back${plan.heldBy ? ` (${plan.heldBy})` : ""}` : `at ${clockOf(at)}`;
  if (mode === "observe") {
    const would = `would ${(at ?? Number.POSITIVE_INFINITY) <= host.now() ? "have been" : "be"} ${verb} ${time}`;
    const message = `unstick only observes, and will do nothing. In enforce mode ${subject} ${would}. ${problem}`;
    return post(host, job, id, fails ? "WouldBeFailed" : "PodWouldBeReplaced", message);
  }
  const start = subject.replace(/^./, (letter) => letter.toUpperCase());
  const logs = fails ? howToSaveLog(job, finding, settings) : "";
  const message = `${start} will be ${verb} ${time} unless it recovers. ${problem}${logs} ${howToHold(job)}`;
  return post(host, job, id, at === undefined ? "Stuck" : fails ? "WillBeFailed" : "PodWillBeReplaced", message);
}

export function announceFailure(host: Host, job: JobRef, id: string, finding: Finding, { keepLogLines }: Settings) {
  const log =
    keepLogLines > 0
      ? " Its last lines are kept: see unstick explain."
      : " Its logs went with its pods, since keepLogLines is off in unstick's policy.";
  const message = `unstick failed this job: ${ownMessage(finding)}. ${finding.hint}`;
  return post(host, job, id, finding.cause, finding.class === "crashing" && !isPod(job) ? message + log : message);
}

export function announceFreeing(host: Host, job: JobRef, id: string, { cause, message }: Finding) {
  return post(host, job, id, cause, `unstick deleted the pods that this job left running: ${message}.`);
}

export function warnOfLeftovers(host: Host, job: JobRef, id: string, { cause, message, hint }: Finding) {
  return post(host, job, id, "Stuck", `${cause}: ${message}. ${hint}`);
}

export function warnOfCrashes(host: Host, job: JobRef, id: string, finding: Finding, settings: Settings) {
  const rule = `unstick acts on this job once it has crashed ${settings.crashLoop.restarts} times in a row.`;
  const message = `${rule} ${ownMessage(finding)}.${howToSaveLog(job, finding, settings)} ${howToHold(job)}`;
  return post(host, job, id, "CrashLooping", message);
}

const howToHold = (job: JobRef) => `To hold it: ${holdCommand(job.namespace, [job])}`;

function howToSaveLog(job: JobRef, finding: Finding, { keepLogLines }: Settings): string {
  const command = keepLogLines === 0 && !isPod(job) && logsCommand(job.namespace, finding);
  return command ? ` Its logs would go with its pods, since keepLogLines is off, so read them now (${command}).` : "";
}

export function announceReplacement(host: Host, job: JobRef, id: string, finding: Finding) {
  const message = `unstick replaced a pod. ${finding.cause}: ${ownMessage(finding)}. ${finding.hint}`;
  return post(host, job, id, "PodReplaced", message);
}

export async function warnOfAnnotations(host: Host, job: JobRef, problems: string[]): Promise<void> {
  for (const problem of problems) await post(host, job, job.uid + problem, "InvalidAnnotation", problem);
}
