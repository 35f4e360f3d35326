import { unsafe } from "../../kinds/define.ts";
import type { DeletionSafety } from "../../kinds/job.ts";
import type { Pod } from "../../kubernetes/objects/pod.ts";
import { isLive } from "../../kubernetes/objects/pod-facts.ts";
import { SECOND } from "../../runtime/duration.ts";
import { groupBy } from "../../runtime/group-by.ts";
import { isWaitClass } from "../causes.ts";
import { type Facts, memoize } from "../facts.ts";
import { MODEST_RETRY_LIMIT } from "../failures/ledger.ts";
import { MAX_REPLACEMENTS, type Replacement } from "../memory.ts";
import { RUNTIME_PATTERN_IDS } from "../messages/container.ts";
import { repels } from "../nodes/fit.ts";
import { podOf, type Symptom } from "../symptom.ts";
import type { Chosen, Rule } from "./rule.ts";

export const cannotReplace: Rule<Chosen> = {
  name: "cannotReplace",
  summary:
    "The job would not [survive the pod's deletion](kinds.md), the pod has used up its replacements, or its replacement is stuck on the same node. unstick acts on the whole job instead.",
  isEvidence: true,
  check({ symptom }, facts) {
    const deletion = replacementSafety(symptom, facts);
    return deletion.safe ? undefined : { why: `the pod cannot be replaced: ${deletion.why}` };
  },
};

const nodesWithProblems = memoize(
  (all: Chosen[]) =>
    new Set(all.flatMap((other) => (isWaitClass(other.class) ? [] : (podOf(other.symptom)?.node ?? [])))),
);

export const freshPodFirst: Rule<Chosen> = {
  name: "freshPodFirst",
  summary:
    "The container runtime of one node times out or is missing, and the job has tried no other node. If that is safe, unstick first replaces the pod once.",
  isEvidence: true,
  check({ symptom }, facts, all) {
    const pod = podOf(symptom);
    if (!pod || !RUNTIME_PATTERN_IDS.includes(symptom.rule)) return undefined;
    const { replica } = facts.job.kind.replicaOf(pod);
    const isFresh = facts.memory.replacements.some(
      (earlier) => earlier.replica === replica && isNewerThan(pod, earlier),
    );
    return !isFresh && nodesWithProblems(all).size === 1 && replacementSafety(symptom, facts).safe
      ? { why: "a new pod may get a node whose runtime answers" }
      : undefined;
  },
};

/** Whether a cordon or a taint would keep a new pod off the node of this one. */
export function isSteeredAway(pod: Pod, { nodes }: Facts): boolean {
  const node = nodes.get(pod.node ?? "")?.node;
  return node !== undefined && pod.placement !== undefined && repels(node, pod.placement);
}

/** How long a controller may take to count a deleted pod in its job's status. */
const COUNTING_LAG = 10 * SECOND;

const isNewerThan = (pod: Pod, { at }: Replacement) => pod.meta.createdAt > at - COUNTING_LAG;

/** Whether this pod is on the node of an earlier one that unstick replaced. */
export function cameBack(pod: Pod, { job, memory }: Facts): boolean {
  const { replica } = job.kind.replicaOf(pod);
  return memory.replacements.some(
    (earlier) => earlier.replica === replica && pod.node && earlier.node === pod.node && isNewerThan(pod, earlier),
  );
}

const podCountsOf = memoize(({ job, pods, memory, now }: Facts) => ({
  uncounted: new Set([
    ...pods.filter(({ meta }) => meta.deletedAt !== undefined).map(({ meta }) => meta.uid),
    ...memory.replacements.filter(({ at }) => now - at < COUNTING_LAG).map(({ uid }) => uid),
  ]).size,
  liveByReplica: groupBy(pods.filter(isLive), (pod) => job.kind.replicaOf(pod).replica),
}));

/** Whether replacing the symptom's pod is within the policy's limit, may help, and is safe for the job. */
export function replacementSafety(symptom: Symptom, facts: Facts): DeletionSafety {
  const { job, parts, memory, settings } = facts;
  const pod = podOf(symptom);
  if (!pod) return unsafe("it has already ended");
  const { uncounted, liveByReplica } = podCountsOf(facts);
  const { role, replica } = job.kind.replicaOf(pod);
  const earlier = memory.replacements.filter((replacement) => replacement.replica === replica);
  // Without its sidecar this pod would have failed, and been retried up to the job's own limit on any node.
  const isRetry = symptom.cause === "SidecarOutlivedMain";
  const ownLimit = isRetry ? job.retryLimit(pod, "main", parts) : 0;
  if (isRetry && ownLimit === 0) return unsafe("the job allows no retry");
  // Pods without an index all go by the name of their role.
  const places = replica === role ? Math.max(1, liveByReplica.get(replica)?.length ?? 0) : 1;
  const limit = Math.max(
    settings.replacements * places,
    settings.replacements && ownLimit <= MODEST_RETRY_LIMIT ? ownLimit : 0,
  );
  if (earlier.length >= limit || memory.replacements.length >= MAX_REPLACEMENTS)
    return unsafe(`its replica has had ${earlier.length} replacements, and no more are allowed`);
  if (!isRetry && cameBack(pod, facts) && !isSteeredAway(pod, facts))
    return unsafe(`its replacement is stuck on node ${pod.node} again`);
  return job.canDelete(pod, uncounted, parts);
}
