import { formatDuration, MINUTE, SECOND } from "../../runtime/duration.ts";
import { CAUSES, stopsJob } from "../causes.ts";
import type { Facts } from "../facts.ts";
import { MODEST_RETRY_LIMIT } from "../failures/ledger.ts";
import { hangLimit } from "../hangs/times.ts";
import { upSince } from "../nodes/blame.ts";
import { isPinned } from "../nodes/fit.ts";
import { podOf } from "../symptom.ts";
import { crashKindOf, nodeOf, ownResponse } from "./blame.ts";
import { isLastChance, isOthersFault, retriesToSpread, spendsRetries } from "./last-chance.ts";
import { isSteeredAway } from "./replacing.ts";
import { isFailedRetry, liftsAvoidance, nodeToAvoid } from "./requeueing.ts";
import type { Chosen, Problem, Rule } from "./rule.ts";
import { workAtStakeIn, workedBefore } from "./work-at-stake.ts";

type GraceRule = Rule<Chosen, { grace: number }>;

export const patienceFor = ({ symptom }: Problem, facts: Facts) =>
  Math.max(facts.settings.patience, ownResponse(symptom, facts).grace);

const grace: GraceRule = {
  name: "grace",
  summary:
    "The problem must last for the grace of its cause. A resumed job that meets the same error gets no new grace. If a fault of a node or a service is using up the job's own retries, unstick acts before they are gone.",
  check(problem, facts) {
    const { grace, setting } = problem.response;
    const why = `the problem must last ${formatDuration(grace)}, by ${setting}`;
    return cannotWait(problem, facts) || isFailedRetry(problem, facts) || liftsAvoidance(problem)
      ? undefined
      : { grace, why };
  },
};

function cannotWait(problem: Chosen, facts: Facts): boolean {
  const { symptom, action } = problem;
  if (action === "fail" || !spendsRetries(problem)) return false;
  if (isLastChance(problem, facts) || retriesToSpread(problem, facts) !== undefined) return true;
  if (symptom.type !== "startError" || !nodeOf(symptom, facts)?.suspicion) return false;
  const moves = isSteeredAway(symptom.pod, facts) || (action === "requeue" && nodeToAvoid(problem, facts));
  const during = symptom.container?.role === "main" ? "main" : "init";
  return Boolean(moves) && facts.job.retryLimit(symptom.pod, during, facts.parts) <= MODEST_RETRY_LIMIT;
}

const workAtStake: GraceRule = {
  name: "workAtStake",
  summary:
    "The job has work to lose: it ran stably before, or other pods of it are running. The grace is at least `patience`.",
  isEvidence: true,
  check(problem, facts) {
    // A program that has crashed has lost its work already, and moving it or trying later can be undone.
    const { symptom } = problem;
    const leavesNode = crashKindOf(symptom, facts) === "node" || (symptom.type === "crash" && symptom.triesOtherNode);
    const canBeUndone = problem.action !== "fail" && (isLastChance(problem, facts) || leavesNode);
    if (canBeUndone || isFailedRetry(problem, facts) || retriesToSpread(problem, facts) !== undefined) return undefined;
    const stake = (stopsJob(problem.response.action) || symptom.type === "crash") && workAtStakeIn(problem, facts);
    const grace = patienceFor(problem, facts);
    return stake ? { grace, why: `${stake}, so it is given ${formatDuration(grace)}` } : undefined;
  },
};

const longPauses: GraceRule = {
  name: "longPauses",
  summary:
    "A [quiet job](../tasks/hangs.md) gets five times the longest pause that it has come back from. A job that unstick has never seen working gets four times the grace.",
  isEvidence: true,
  check({ symptom }, { memory: { activity }, settings }) {
    if (symptom.cause !== "Hang" || !activity?.quiet) return undefined;
    const { limit, why } = hangLimit(settings, activity.quiet, activity.longestPauseSeconds * SECOND);
    return why === undefined ? undefined : { grace: limit, why };
  },
};

const nextPull: GraceRule = {
  name: "nextPull",
  summary:
    "A registry that was down now says that the image is missing. unstick waits until the kubelet has tried the pull again.",
  // A registry that is coming back may answer anything once, and by then the kubelet tries only every few minutes.
  check: ({ symptom, track, class: causeClass }) =>
    symptom.step === "pull" && causeClass === "missing" && track.since > track.stepSince
      ? { grace: Math.min(track.since - track.stepSince, 330 * SECOND), why: "the registry was down just before" }
      : undefined,
};

/** The exporter judges a node at the end of the same grace, and that message may come a moment after the job's. */
const TIME_TO_JUDGE = 15 * SECOND;

const wouldReturn: GraceRule = {
  name: "wouldReturn",
  summary:
    "A new pod would land on the same bad node, because the deletion frees just the room that it needs. unstick waits for a taint or a cordon, for up to `patience`.",
  isEvidence: true,
  check(problem, facts) {
    const { symptom, action, response, peers } = problem;
    const pod = podOf(symptom);
    const { node, suspicion } = nodeOf(symptom, facts) ?? {};
    if (action !== "replace" || response.action !== "replace" || !pod?.placement || !node) return undefined;
    const pinned = isPinned(pod.placement) && !peers.onSameNode;
    if (isSteeredAway(pod, facts) || (isLastChance(problem, facts) && !pinned)) return undefined;
    if (pinned || (suspicion && (suspicion.taintAwaited || suspicion.idlePeers === 0))) {
      const why = `a new pod would land on ${node.name} again: cordon that node, or turn on quarantine`;
      return { grace: patienceFor(problem, facts), why };
    }
    return !suspicion && peers.started > 0 && !peers.onSameNode
      ? { grace: response.grace + TIME_TO_JUDGE, why: `unstick first checks whether node ${node.name} is at fault` }
      : undefined;
  },
};

const warmUp: GraceRule = {
  name: "warmUp",
  summary:
    "The pod's node had just joined or rebooted. unstick waits one more minute (a fifth of the node grace), so that the kubelet tries once more after the node has [warmed up](../concepts/decisions.md#bad-nodes). A job at its last retry does not wait.",
  check(problem, facts) {
    const { symptom, track, response } = problem;
    if (isLastChance(problem, facts)) return undefined;
    const { node, suspicion } = nodeOf(symptom, facts) ?? {};
    const { grace } = facts.settings.respondTo("NodeFault");
    return node && !suspicion && response.action === "replace" && track.since < upSince(node) + grace
      ? { grace: response.grace + grace / 5, why: `node ${node.name} was still warming up` }
      : undefined;
  },
};

const lastResort: GraceRule = {
  name: "lastResort",
  summary:
    "The pod cannot be replaced, so unstick would stop the whole job. The job gets `patience`, since the pod may recover, or one more minute if its own program failed. A job that is requeued away from a node that is known to be at fault does not wait.",
  check(problem, facts) {
    const { symptom, response, action } = problem;
    if (liftsAvoidance(problem)) return { grace: facts.settings.patience, why: "another node may become free" };
    if (response.action !== "replace" || !stopsJob(action)) return undefined;
    // Independent pods that are at work would lose that work.
    const isStalled = facts.job.gang || !workedBefore(problem, facts);
    if (action === "requeue" && ((isOthersFault(problem, facts) && isStalled) || isLastChance(problem, facts)))
      return undefined;
    // A program that has failed will not recover, but a deletion just made may take a moment to be counted.
    const wait =
      CAUSES[symptom.cause].class === "crashing" && !isOthersFault(problem, facts)
        ? response.grace + Math.min(response.grace, MINUTE)
        : patienceFor(problem, facts);
    return {
      grace: Math.max(wait, ownResponse(symptom, facts).grace),
      why: "stopping the whole job is the last resort",
    };
  },
};

/** The longest grace wins. */
export const GRACE_RULES = [grace, workAtStake, longPauses, nextPull, wouldReturn, warmUp, lastResort];
