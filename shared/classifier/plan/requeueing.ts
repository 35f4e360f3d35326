import { failedContainer, neverRan } from "../../kubernetes/objects/pod-facts.ts";
import type { Settings } from "../../policy/settings.ts";
import { avoidedNodes } from "../../requeue/avoid-nodes.ts";
import type { Requeue } from "../../requeue/record.ts";
import { type RequeueSafety, requeueSafety } from "../../requeue/safety.ts";
import { formatDuration } from "../../runtime/duration.ts";
import { LONGEST_BACK_OFF } from "../back-off.ts";
import { CAUSES, type CauseClass, CLASSES } from "../causes.ts";
import { type Facts, memoize } from "../facts.ts";
import { isPinned } from "../nodes/fit.ts";
import { lastPodOf, podOf } from "../symptom.ts";
import { nodeOf, ownResponse } from "./blame.ts";
import { isLastChance, isOthersFault } from "./last-chance.ts";
import { isSteeredAway } from "./replacing.ts";
import type { Blamed, Chosen, Problem, Rule } from "./rule.ts";

/** The requeues in a row that this problem continues. Hangs count apart, and begin anew once the job has worked. */
export function earlierRequeue(problem: Problem, { requeue, memory }: Facts): Requeue | undefined {
  if (problem.symptom.cause !== "Hang")
    return requeue && requeue.cause !== "Hang" ? withoutTimeInQueue(requeue, problem) : undefined;
  return requeue?.cause === "Hang" && !memory.activity?.quiet?.hasWorked ? requeue : undefined;
}

/**
 * A resumed job may wait for hours until it is scheduled. That does not bring the time to give up any closer, unless the
 * very same thing is still missing afterwards.
 */
function withoutTimeInQueue(requeue: Requeue, { symptom: { cause }, track }: Problem): Requeue {
  const waited = track.stepSince - (requeue.resumedAt ?? track.stepSince);
  if (waited < LONGEST_BACK_OFF || (cause === requeue.cause && CAUSES[cause].class === "missing")) return requeue;
  return { ...requeue, firstAt: requeue.firstAt + waited, failAt: requeue.failAt + waited };
}

/** The job has been resumed, and has met the same error again before any pod of that role started. */
export function isFailedRetry(problem: Blamed, facts: Facts): boolean {
  const { symptom, peers } = problem;
  const isSame = earlierRequeue(problem, facts)?.cause === symptom.cause;
  return isSame && symptom.type !== "job" && problem.class !== "node" && peers.started === 0;
}

/** How long a job is retried. A fault that is not its own gets far longer than one that may be a typo. */
export const retryTimeFor = (causeClass: CauseClass, { patience, requeue }: Settings) =>
  ["node", "transient", "waiting", "stalled"].includes(causeClass) ? requeue.giveUpAfter : patience;

/** When to give up on a job that is requeued at `at`. A new cause gets a new clock, within `giveUpAfter` of the first. */
export function failAtOf(problem: Blamed, facts: Facts, at: number): number {
  const { settings } = facts;
  const earlier = earlierRequeue(problem, facts);
  if (problem.symptom.cause === "Hang")
    return at + (settings.requeue.hangRestarts - (earlier?.count ?? 0)) * problem.response.grace;
  if (earlier?.cause === problem.symptom.cause) return earlier.failAt;
  const own = at + retryTimeFor(problem.class, settings);
  return earlier ? Math.min(own, earlier.firstAt + Math.max(settings.patience, settings.requeue.giveUpAfter)) : own;
}

/** When a job that is only observed would have been failed, had unstick acted at `actAt`. A restart may cure a hang. */
export function wouldFailAt(problem: Chosen, actAt: number, facts: Facts): number {
  if (problem.action === "fail") return actAt;
  const isRetried = problem.action === "requeue" && problem.symptom.cause !== "Hang" && !liftsAvoidance(problem);
  return isRetried ? failAtOf(problem, facts, actAt) : Number.POSITIVE_INFINITY;
}

export const safetyOfRequeue = memoize((facts: Facts): RequeueSafety => {
  const why =
    facts.memory.whyNotRequeued ?? (facts.lacksRequeueRight ? "unstick lacks the right to suspend jobs" : undefined);
  return why ? { safe: false, why } : requeueSafety(facts);
});

function hasProgramFailed({ symptom }: Problem): boolean {
  const pod = podOf(symptom);
  const run = pod && !pod.disrupted && failedContainer(pod)?.run;
  return symptom.type === "crash" || (symptom.type === "wait" && run ? !neverRan(run) : false);
}

export const notForRequeue: Rule<Chosen> = {
  name: "notForRequeue",
  summary:
    "The policy turns requeues off or says `fail` for this cause, or the job's own program failed, and nothing shows that another is at fault. unstick fails the job.",
  check(problem, facts) {
    const { symptom, response } = problem;
    if (liftsAvoidance(problem)) return undefined;
    if (!facts.settings.requeue.enabled) return { why: "the policy turns requeues off" };
    if (response.action === "requeue") return undefined;
    const { class: ownClass, action: byDefault = CLASSES[ownClass].action } = CAUSES[symptom.cause];
    if (ownResponse(symptom, facts).action === "fail" && byDefault !== "fail")
      return { why: `the policy says to fail a job for ${symptom.cause}` };
    return hasProgramFailed(problem) && !isOthersFault(problem, facts)
      ? { why: "the job's own program failed, so a requeue would not help" }
      : undefined;
  },
};

export const cannotRequeue: Rule<Chosen> = {
  name: "cannotRequeue",
  summary:
    "The job would not [come through a suspension](kinds.md) unharmed, or unstick may not suspend it. unstick fails it.",
  isEvidence: true,
  check(_, facts) {
    const safety = safetyOfRequeue(facts);
    return safety.safe ? undefined : { why: `the job cannot be requeued: ${safety.why}` };
  },
};

export const outOfRetries: Rule<Chosen> = {
  name: "outOfRetries",
  summary:
    "The job has been requeued for `patience` (something is missing) or for `requeue.giveUpAfter` (the fault is not its own), or has hung after `requeue.hangRestarts` restarts with no work between them. unstick fails it, unless an outage is going on.",
  isEvidence: true,
  check(problem, facts) {
    const earlier = earlierRequeue(problem, facts);
    if (!earlier || facts.inOutage || liftsAvoidance(problem)) return undefined;
    if (failAtOf(problem, facts, facts.now) > facts.now) return undefined;
    const times = earlier.count === 1 ? "once" : `${earlier.count} times`;
    return {
      why: `the job was requeued ${times} in ${formatDuration(facts.now - earlier.firstAt)}, and is stuck again`,
    };
  },
};

const REQUEUE_OBJECTIONS = [notForRequeue, cannotRequeue, outOfRetries];

/** Karpenter makes no node for a pod that names nodes in its affinity. */
const KARPENTER_POOL = "karpenter.sh/nodepool";

/** The node that a requeue would make the job avoid for this problem. */
export function nodeToAvoid(problem: Blamed, facts: Facts): string | undefined {
  const { symptom, peers } = problem;
  const safety = safetyOfRequeue(facts);
  const placement = lastPodOf(symptom)?.placement;
  if (problem.class !== "node" || peers.onSameNode || !safety.safe || !safety.canAvoidNodes) return undefined;
  const isKarpenters = nodeOf(symptom, facts)?.node?.labels[KARPENTER_POOL] !== undefined;
  return isKarpenters || (placement && isPinned(placement)) ? undefined : symptom.culprit?.node;
}

export const leavesNode: Rule<Chosen> = {
  name: "leavesNode",
  summary:
    "A replacement would land on the same suspect node, and no taint is coming, or the job has no retry left to risk on that. unstick requeues the job instead, and makes it avoid that node.",
  isEvidence: true,
  check(problem, facts, all) {
    const pod = podOf(problem.symptom);
    const { node, suspicion } = nodeOf(problem.symptom, facts) ?? {};
    const wouldReturn = node && suspicion && !suspicion.taintAwaited && suspicion.idlePeers === 0;
    // With quarantine, the taint comes before the replacement does, and the pods that run need not start again.
    const sparesPeers = facts.quarantinesNodes && problem.peers.started > 0;
    if (!pod || isSteeredAway(pod, facts) || !(wouldReturn || (isLastChance(problem, facts) && !sparesPeers)))
      return undefined;
    if (!nodeToAvoid(problem, facts) || REQUEUE_OBJECTIONS.some(({ check }) => check(problem, facts, all)))
      return undefined;
    return { why: `a replacement could land on ${pod.node} again, so the whole job moves` };
  },
};

export const noOtherNode: Rule<Chosen> = {
  name: "noOtherNode",
  summary:
    "A job that unstick made avoid some nodes cannot be scheduled. After `patience`, unstick requeues it to let it use those nodes again.",
  isEvidence: true,
  check({ symptom }, facts) {
    const nodes = avoidedNodes(facts.job);
    const isUnscheduled = ["Unschedulable", "PartialGang", "NeverFits"].includes(symptom.cause);
    // Independent pods that have started would lose their work.
    const othersWork = !facts.job.gang && facts.pods.some(({ phase }) => phase === "Running");
    return isUnscheduled && nodes.length > 0 && !othersWork && safetyOfRequeue(facts).safe
      ? { why: `the job avoids ${nodes.join(", ")}, and finds no other node` }
      : undefined;
  },
};

export const liftsAvoidance = ({ reasons }: Blamed) => reasons.some(({ rule }) => rule === noOtherNode.name);
