import type { Cause } from "../../shared/classifier/causes.ts";
import { CAUSES, isCause } from "../../shared/classifier/causes.ts";
import { type Finding, nameCulprit, plainFinding } from "../../shared/classifier/finding.ts";
import { endedByNode, failureOf } from "../../shared/classifier/nodes/pod-failure.ts";
import { isOpen } from "../../shared/incident/schema.ts";
import type { Failure } from "../../shared/kinds/job.ts";
import type { JobTree } from "../../shared/kinds/job-tree.ts";
import { readSignature } from "../../shared/kinds/signature.ts";
import type { Pod } from "../../shared/kubernetes/objects/pod.ts";
import { describeExit, failedContainer } from "../../shared/kubernetes/objects/pod-facts.ts";
import { scrub } from "../../shared/kubernetes/objects/privacy.ts";
import { settingsFor } from "../../shared/policy/settings.ts";
import type { Context } from "./context.ts";
import type { IncidentUpdate } from "./incident-update.ts";

export type Ending = Pick<Failure, "reason" | "message"> & { at?: number };

/** Why a job failed, from its status and from what its incident has seen. */
export async function failureCause(
  { status, now }: IncidentUpdate,
  { reason, message }: Ending,
  tree: JobTree | undefined,
  context: Context,
): Promise<Finding> {
  const signed = readSignature(message);
  if (signed && status.finding?.cause === signed.cause) return status.finding;
  if (signed) return plainFinding(isCause(signed.cause) ? signed.cause : "OwnerFailed", scrub(signed.message), now);

  const verdict = scrub(message ? `${reason}: ${message}` : reason);
  const byOwner = `its controller failed it with ${verdict}`;
  const pods = tree?.pods.filter((pod) => failedContainer(pod) ?? endedByNode(pod)) ?? [];
  const [pod] = pods.sort((a, b) => b.meta.createdAt - a.meta.createdAt);
  const onNode = pod && (await nodeFinding(pod, now, context));
  if (onNode) return { ...onNode, evidence: [...onNode.evidence, byOwner] };

  // What we had seen explains the owner's verdict better than the verdict does.
  const seen =
    isOpen(status.state) && !["waiting", "stalled"].includes(status.finding?.class ?? "") ? status.finding : undefined;
  if (seen) return { ...seen, evidence: [...seen.evidence, byOwner] };

  const failed = pod && failedContainer(pod);
  if (!pod || !failed) return plainFinding("OwnerFailed", verdict, now);
  const { name } = pod.meta;
  const culprit = { name, node: pod.node, container: failed.container.name, exitCode: failed.run.exitCode };
  return {
    ...plainFinding("OwnerFailed", verdict, now, culprit),
    evidence: [`pod ${name} ${describeExit(failed.run)}`],
  };
}

/** For a job whose last pod was killed by its node. The same job may well succeed on another. */
async function nodeFinding(pod: Pod, now: number, context: Context): Promise<Finding | undefined> {
  const { node } = pod;
  const culprit = { name: pod.meta.name, node };
  const blame = (cause: Cause, detail: string, ...evidence: string[]): Finding => ({
    ...plainFinding(cause, `${nameCulprit(culprit)}: ${detail}`, now, culprit),
    class: "node",
    hint: `Submit the job again, and check node ${node}.`,
    suspectNode: node,
    evidence,
  });
  const ended = endedByNode(pod);
  if (ended) return blame("PodRejected", ended);
  const failure = failureOf(pod, settingsFor(context.installation.policy, []));
  if (!node || !failure || !isCause(failure.cause)) return undefined;
  if (CAUSES[failure.cause].class === "node") return blame(failure.cause, failure.detail);
  const isSuspect = (await context.nodeIncident(node))?.status.state === "Suspect";
  return isSuspect ? blame(failure.cause, failure.detail, `node ${node} is suspect`) : undefined;
}
