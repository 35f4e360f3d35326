import type { Crash } from "../../crashes/crash.ts";
import { isLive, runningSince } from "../../kubernetes/objects/pod-facts.ts";
import { SECOND } from "../../runtime/duration.ts";
import type { Facts } from "../facts.ts";
import { safetyOfRequeue } from "../plan/requeueing.ts";
import type { Streak } from "./streak.ts";

/**
 * Whether only another node can tell whose fault these crashes are. The log does not say, they are all on one node, and the
 * same program has worked: before them, or on other nodes until it lost this pod. A job that has come here from another node
 * has had its answer.
 */
export function needsOtherNode(streak: Streak, crash: Crash | undefined, facts: Facts): boolean {
  const { job, pods, settings, requeue, memory } = facts;
  const { of, culprit, start, isExcused, last } = streak;
  const { node, role } = culprit;
  if (crash?.kind !== "unclear" || isExcused || !node || crash.node !== node) return false;
  if (of.is === "replica" && [...of.pods, ...of.live].some((pod) => pod.node && pod.node !== node)) return false;
  // Independent pods would lose their work.
  if (!job.gang && job.expectedPods > 1) return false;
  if (requeue || memory.replacements.some((earlier) => earlier.node !== node) || !settings.requeue.enabled)
    return false;

  const beganAt = (last?.finishedAt ?? 0) - (last?.ranMs ?? 0);
  const peerRunsOn = pods.some(
    (pod) =>
      isLive(pod) &&
      pod.node !== node &&
      job.kind.replicaOf(pod).role === role &&
      (runningSince(pod) ?? beganAt) < beganAt,
  );
  // A replacement's own streak knows nothing of the pod before it.
  const ranStably = start.established || memory.longestRunSeconds * SECOND >= settings.crashLoop.stableAfter;
  const safety = safetyOfRequeue(facts);
  return (ranStably || peerRunsOn || crash.hasVictims === true) && safety.safe && safety.canAvoidNodes;
}
