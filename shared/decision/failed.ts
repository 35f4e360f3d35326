import { createEvent } from "../../events/envelope.ts";
import type { Finding } from "../classifier/finding.ts";
import { failedRunOf } from "../incident/failed-run.ts";
import type { Status } from "../incident/schema.ts";
import { transition } from "../incident/transition.ts";
import { readSignature } from "../kinds/signature.ts";
import { isLive } from "../kubernetes/objects/pod-facts.ts";
import { scrub } from "../kubernetes/objects/privacy.ts";
import { MODE, readMode } from "../policy/annotations.ts";
import { DAY, MINUTE, SECOND } from "../runtime/duration.ts";
import { cleanUp } from "./clean-up.ts";
import { crashRead, withCrash } from "./crash.ts";
import type { Decision } from "./decision.ts";
import { type Ending, failureCause } from "./failure-cause.ts";
import { decideInactive, retainOrDelete } from "./inactive.ts";
import { type Inputs, type JobInputs, type Needs, unanswered } from "./inputs.ts";
import { eventData, idOf, publish, record } from "./journal.ts";
import { decideLeftovers, leftoversOf } from "./leftovers.ts";
import { withOutput } from "./output.ts";
import { countRepeats } from "./repeats.ts";
import { announce, crashWarnings } from "./warnings.ts";

/** Publishes any job's failure, and cleans up after one that unstick failed. Each step is safe to repeat. */
export function decideFailed(before: Status, shown: Ending, inputs: JobInputs): Decision | Needs {
  const { incident, snapshot, policy, now } = inputs;
  const ending = { ...shown, ...before.failing };
  const isOurs = readSignature(ending.message) !== undefined;
  // The incident of so old a failure may have come and gone already.
  if (!incident.stored && now - (ending.at ?? now) > DAY)
    return { status: before, nextCheckAt: now, storage: "unchanged" };

  const isNews = before.state !== "Failed";
  const status = isNews ? noteFailure(before, ending, isOurs, inputs) : { ...before, plan: undefined };
  if ("needs" in status) return status;
  if (isOurs && policy.mode === "enforce") return sweep(status, ending, isNews, inputs);
  const { job, pods } = snapshot;
  const leavesPods = !isOurs && job.kind.origin !== "inferred" && pods.some(isLive) && !job.expects.waitsFor;
  const decision = leavesPods
    ? decideLeftovers(status, leftoversOf(snapshot, "failed", status.closedAt ?? now), inputs)
    : retainOrDelete(status, false, inputs);
  if ("needs" in decision || !isNews) return decision;
  return {
    ...decision,
    warnings: [...crashWarnings(idOf("crashed", status, inputs), status), ...(decision.warnings ?? [])],
  };
}

function noteFailure(unread: Status, ending: Ending, isOurs: boolean, inputs: JobInputs): Status | Needs {
  const needs = unanswered(inputs, !isOurs && crashRead(unread, true, inputs));
  if (needs) return needs;
  const before = withCrash(unread, inputs);
  const finding = failureCause(before, ending, inputs.snapshot.pods, inputs);
  if ("needs" in finding) return finding;
  const status = countRepeats(before, finding, inputs);
  if ("needs" in status) return status;
  const failedRun = isOurs ? undefined : failedRunOf(inputs.snapshot.pods, ending.at ?? inputs.now);
  return recordFailure(
    { ...(isOurs ? status : withOutput(status, finding, inputs)), failedRun },
    finding,
    ending,
    inputs,
  );
}

/** An operator that was already at work may make one more pod after the job has failed. */
const SWEEP_AFTER = 20 * SECOND;

/** Takes away the pods of a job that unstick failed. Its status was written first, so none of them comes back. */
export function sweep(status: Status, ending: Ending, isNews: boolean, inputs: JobInputs): Decision {
  const { now } = inputs;
  const { writes, left } = cleanUp({ ...ending, at: now }, inputs);
  const { finding } = status;
  const warnings = isNews && finding ? [announce.failed(idOf("failed", status, inputs), finding, status)] : [];
  const sweeping = { status, warnings, act: { type: "finish" as const, writes } };
  if (left === "moreToDelete") return { ...sweeping, nextCheckAt: now + SECOND };
  if (left === "justDeleted" || isNews) return { ...sweeping, nextCheckAt: now + SWEEP_AFTER };
  return left === "terminating"
    ? { ...sweeping, nextCheckAt: now + 5 * MINUTE }
    : retainOrDelete(status, false, inputs);
}

/** The job cannot be read any more, so its failure, if it had one, comes from the message. */
export function decideDeleted(status: Status, inputs: Inputs): Decision | Needs {
  const { failure } = inputs.message;
  const optedOut =
    !inputs.incident.stored &&
    readMode(inputs.namespace?.labels[MODE]) === "off" &&
    (inputs.installation.policy.minMode ?? "off") === "off";
  if (!failure || optedOut || status.state === "Failed") return decideInactive(status, "deleted", inputs);
  const finding = failureCause(status, failure, [], inputs);
  if ("needs" in finding) return finding;
  return retainOrDelete(recordFailure({ ...status, labels: failure.labels }, finding, failure, inputs), false, inputs);
}

export function recordFailure(status: Status, finding: Finding, { reason, message }: Ending, inputs: Inputs): Status {
  const by = readSignature(message) ? ("unstick" as const) : ("owner" as const);
  const data = { ...eventData(finding, status, inputs), failedBy: by, reason: scrub(reason, 200) };
  const event = createEvent("dev.unstick.job.failed.v1", idOf("failed", status, inputs), inputs.now, data);
  const told = record(publish(status, event), by === "unstick" ? "failed" : "ownerFailed", finding, finding.message);
  return transition(told, { is: "failed", by, finding }, inputs.now);
}
