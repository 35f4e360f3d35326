import { unsafe } from "../../kinds/define.ts";
import type { DeletionSafety } from "../../kinds/job.ts";
import type { Pod } from "../../kubernetes/objects/pod.ts";
import { isLive } from "../../kubernetes/objects/pod-facts.ts";
import { MINUTE, SECOND } from "../../runtime/duration.ts";
import { groupBy } from "../../runtime/group-by.ts";
import { CAUSES, isWaitClass } from "../causes.ts";
import { MODEST_RETRY_LIMIT } from "../detectors/restarts.ts";
import type { Facts } from "../facts.ts";
import { memoize } from "../facts.ts";
import { MAX_REPLACEMENTS, type Replacement } from "../memory.ts";
import { RUNTIME_PATTERN_IDS } from "../messages/container.ts";
import type { Symptom } from "../symptom.ts";
import { podOf } from "../symptom.ts";
import { ownResponse, patienceFor } from "./grace.ts";
import { isSteeredAway } from "./nodes.ts";
import type { Candidate, Rule } from "./rule.ts";

export const cannotReplace: Rule = {
  name: "cannotReplace",
  summary:
    "The pod cannot be replaced [safely](kinds.md), has used its replacements, or is stuck on the same node again. The job is failed instead.",
  isEvidence: true,
  apply({ symptom, action }, facts) {
    if (action !== "replace") return undefined;
    const pod = podOf(symptom);
    const deletion = pod ? replacementTest(facts)(symptom, pod) : unsafe("there is none");
    return deletion.safe
      ? undefined
      : { type: "action", action: "fail", why: `the pod cannot be replaced: ${deletion.why}` };
  },
};

export const lastResort: Rule = {
  name: "lastResort",
  summary: "A job whose pod cannot be replaced is given `patience`, or another minute if its program has failed.",
  apply(candidate, facts) {
    const { symptom, response, action, grace } = candidate;
    if (response.action !== "replace" || action !== "fail") return undefined;
    // A node may mend. A program that has failed will not, but a deletion just made may take a moment to be counted.
    const wait =
      CAUSES[symptom.cause].class === "crashing" && !facts.nodes.get(symptom.culprit?.node ?? "")?.suspicion
        ? grace + Math.min(grace, MINUTE)
        : patienceFor(candidate, facts);
    return {
      type: "grace",
      grace: Math.max(wait, ownResponse(symptom, facts).grace),
      why: "failing the job is the last resort",
    };
  },
};

const nodesWithProblems = memoize(
  (all: Candidate[]) =>
    new Set(all.flatMap((other) => (isWaitClass(other.class) ? [] : (podOf(other.symptom)?.node ?? [])))),
);

/** It comes after the rules that spare a job, so that it only ever takes the place of a failure. */
export const freshPodFirst: Rule = {
  name: "freshPodFirst",
  summary:
    "The job would be failed for a timeout or a missing runtime on one node, and no other node has been tried. If it is safe, the pod is replaced once instead.",
  isEvidence: true,
  apply({ symptom, action }, facts, all) {
    const pod = podOf(symptom);
    if (action !== "fail" || !pod || !RUNTIME_PATTERN_IDS.includes(symptom.rule)) return undefined;
    const { replica } = facts.job.kind.replicaOf(pod);
    const isFresh = facts.memory.replacements.some(
      (earlier) => earlier.replica === replica && isNewerThan(pod, earlier),
    );
    return !isFresh && nodesWithProblems(all).size === 1 && replacementTest(facts)(symptom, pod).safe
      ? { type: "action", action: "replace", why: "a new pod may get a node that answers" }
      : undefined;
  },
};

export const alreadyForced: Rule = {
  name: "alreadyForced",
  summary: "A pod's deletion is forced only once.",
  apply: ({ symptom, action }, { memory }) =>
    action === "forceDelete" && memory.replacements.some(({ uid }) => uid === podOf(symptom)?.meta.uid)
      ? { type: "action", action: "report", why: "its deletion has been forced already" }
      : undefined,
};

/** How long a controller may take to count a deleted pod in its job's status. */
const COUNTING_LAG = 10 * SECOND;

const isNewerThan = (pod: Pod, { at }: Replacement) => pod.meta.createdAt > at - COUNTING_LAG;

/** Tells whether replacing a pod is within our budget, may help, and is safe for its job. */
export const replacementTest = memoize((facts: Facts): ((symptom: Symptom, pod: Pod) => DeletionSafety) => {
  const { job, parts, pods, memory, settings, now } = facts;
  const uncounted = new Set([
    ...pods.filter(({ meta }) => meta.deletedAt !== undefined).map(({ meta }) => meta.uid),
    ...memory.replacements.filter(({ at }) => now - at < COUNTING_LAG).map(({ uid }) => uid),
  ]).size;

  const live = groupBy(pods.filter(isLive), (pod) => job.kind.replicaOf(pod).replica);

  return ({ cause }, pod) => {
    const { role, replica } = job.kind.replicaOf(pod);
    const earlier = memory.replacements.filter((replacement) => replacement.replica === replica);
    // Without its sidecar this pod would have failed, and been retried up to the job's own limit on any node.
    const retry = cause === "SidecarOutlivedMain";
    const ownLimit = retry ? job.retryLimit(pod, "main", parts) : 0;
    if (retry && ownLimit === 0) return { safe: false, why: "the job allows no retry" };
    // Pods without an index all go by the name of their role.
    const places = replica === role ? Math.max(1, live.get(replica)?.length ?? 0) : 1;
    const budget = Math.max(
      settings.replacements * places,
      settings.replacements && ownLimit <= MODEST_RETRY_LIMIT ? ownLimit : 0,
    );
    if (earlier.length >= budget || memory.replacements.length >= MAX_REPLACEMENTS) {
      return { safe: false, why: `its replica has had ${earlier.length} replacements, and no more are allowed` };
    }
    if (
      !retry &&
      pod.node &&
      !isSteeredAway(pod, facts) &&
      earlier.some((replacement) => replacement.node === pod.node && isNewerThan(pod, replacement))
    ) {
      return { safe: false, why: `its replacement is stuck on node ${pod.node} again` };
    }
    return job.canDelete(pod, uncounted, parts);
  };
});
