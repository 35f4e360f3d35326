import { CAUSES, type Cause, isCause, isWaitClass } from "../classifier/causes.ts";
import { type Finding, nameCulprit, plainFinding, remedyForCrash } from "../classifier/finding.ts";
import { diagnoseContainer } from "../classifier/messages/diagnose.ts";
import { endedByNode, failureOf } from "../classifier/nodes/pod-failure.ts";
import { classOfCrash } from "../classifier/plan/blame.ts";
import { CRASH_MEANINGS, type Crash } from "../crashes/crash.ts";
import { isOpen, type Status } from "../incident/schema.ts";
import type { Failure } from "../kinds/job.ts";
import { readSignature } from "../kinds/signature.ts";
import type { Pod } from "../kubernetes/objects/pod.ts";
import { describeExit, failedContainer, neverRan } from "../kubernetes/objects/pod-facts.ts";
import { programIn, scrub } from "../kubernetes/objects/privacy.ts";
import { settingsFor } from "../policy/settings.ts";
import { explains } from "./crash.ts";
import { type Inputs, type Needs, unanswered } from "./inputs.ts";

export type Ending = Pick<Failure, "reason" | "message"> & { at?: number };

/** Why a job failed, from its status, its pods and what its incident has seen. */
export function failureCause(
  status: Status,
  { reason, message }: Ending,
  pods: Pod[],
  inputs: Inputs,
): Finding | Needs {
  const { now } = inputs;
  const signed = readSignature(message);
  if (signed && status.finding?.cause === signed.cause) return status.finding;
  if (signed) return plainFinding(isCause(signed.cause) ? signed.cause : "OwnerFailed", scrub(signed.message), now);

  const verdict = scrub(message ? `${reason}: ${message}` : reason);
  const [pod] = pods
    .filter((one) => failedContainer(one) ?? endedByNode(one))
    .sort((a, b) => b.meta.createdAt - a.meta.createdAt);
  const seen = isOpen(status.state) && !isWaitClass(status.finding?.class ?? "") ? status.finding : undefined;
  const crash = explains(status.crash, pod?.meta.createdAt ?? now) ? status.crash : undefined;
  const byOwner = `its controller failed it with ${verdict}`;
  if (crash && crash.source !== "status" && crash.kind !== "unclear")
    return crashFinding(crash, verdict, seen?.crash && seen, now);
  // The node's fault, or an error that unstick has seen, explains more than the controller's verdict does.
  const known = (pod && nodeFinding(pod, inputs)) ?? seen;
  if (known) return "needs" in known ? known : { ...known, evidence: [...known.evidence, byOwner] };
  if (crash && crash.source !== "status") return crashFinding(crash, verdict, undefined, now);

  const failed = pod && failedContainer(pod);
  if (!pod || !failed) return plainFinding("OwnerFailed", verdict, now);
  const { name } = pod.meta;
  const culprit = { name, node: pod.node, container: failed.container.name, exitCode: failed.run.exitCode };
  const { reason: why, message: error = "" } = failed.run;
  const { patterns } = settingsFor(inputs.installation.policy, []);
  const start = neverRan(failed.run) && diagnoseContainer({ reason: why, message: error }, patterns);
  if (start) {
    const finding = plainFinding(start.cause, `${nameCulprit(culprit)}: ${scrub(error)}`, now, culprit);
    return { ...finding, program: programIn(error), evidence: [byOwner] };
  }
  const evidence = [`pod ${name} ${describeExit(failed.run)}`];
  return { ...plainFinding("OwnerFailed", verdict, now, culprit), evidence, crash: crash && { kind: crash.kind } };
}

/** For a job whose logs say why it failed. `seen` is the crash loop that unstick had found, if any. */
function crashFinding(crash: Crash, verdict: string, seen: Finding | undefined, now: number): Finding {
  const { kind, pod: name, node, container, exitCode, onlyVictims } = crash;
  const culprit = onlyVictims ? undefined : { name, node, container, exitCode };
  const finding = plainFinding(
    seen && isCause(seen.cause) ? seen.cause : "OwnerFailed",
    verdict,
    seen?.since ?? now,
    culprit,
  );
  return {
    ...finding,
    class: classOfCrash(kind) ?? finding.class,
    hint: remedyForCrash(kind, crash) ?? finding.hint,
    evidence: [`pod ${name} ${onlyVictims ? "only lost a peer" : `had the first error: ${CRASH_MEANINGS[kind]}`}`],
    crash: { kind },
  };
}

/** For a job whose last pod was killed by its node. The same job may well succeed on another node. */
function nodeFinding(pod: Pod, inputs: Inputs): Finding | Needs | undefined {
  const { node } = pod;
  const culprit = { name: pod.meta.name, node };
  const blame = (cause: Cause, detail: string, ...evidence: string[]): Finding => ({
    ...plainFinding(cause, `${nameCulprit(culprit)}: ${detail}`, inputs.now, culprit),
    class: "node",
    hint: `Submit the job again, and check node ${node}.`,
    suspectNode: inputs.answers.nodeIsSuspect ? node : undefined,
    evidence,
  });
  const ended = endedByNode(pod);
  const failure = failureOf(pod, settingsFor(inputs.installation.policy, []));
  const needs = node && (ended || failure) ? unanswered(inputs, { what: "nodeIsSuspect", node }) : undefined;
  if (needs) return needs;
  if (ended) return blame("PodRejected", ended);
  if (!failure || !isCause(failure.cause)) return undefined;
  if (CAUSES[failure.cause].class === "node") return blame(failure.cause, failure.detail);
  return inputs.answers.nodeIsSuspect ? blame(failure.cause, failure.detail, `node ${node} is suspect`) : undefined;
}
