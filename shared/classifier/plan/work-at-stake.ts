import type { Pod } from "../../kubernetes/objects/pod.ts";
import { isLive, runningSince } from "../../kubernetes/objects/pod-facts.ts";
import { SECOND } from "../../runtime/duration.ts";
import { CAUSES, isWaitClass } from "../causes.ts";
import { type Facts, memoize } from "../facts.ts";
import { containerOf, onsetOf, podOf } from "../symptom.ts";
import type { Blamed, Problem } from "./rule.ts";

/** Since when the job's longest-running live pod has run. */
const workingSince = memoize(({ pods }: Facts) =>
  pods.reduce((since, pod) => Math.min(since, (isLive(pod) && runningSince(pod)) || since), Number.POSITIVE_INFINITY),
);

/** Whether some pod of the job had been running stably when this problem began. */
export function workedBefore({ symptom }: Problem, facts: Facts): boolean {
  const beganAt = podOf(symptom)?.meta.createdAt ?? onsetOf(symptom) ?? (symptom.type === "crash" ? 0 : facts.now);
  return workingSince(facts) + facts.settings.crashLoop.stableAfter <= beganAt;
}

/** Why a quick action would cost too much if it were wrong. */
export function workAtStakeIn(problem: Blamed, facts: Facts): string | undefined {
  const { symptom, peers } = problem;
  const { memory, settings } = facts;
  const { step, cause } = symptom;
  const { stableAfter } = settings.crashLoop;
  if (step === "other" || CAUSES[cause].class === "transient" || isWaitClass(CAUSES[cause].class)) return undefined;
  const crash = symptom.type === "crash" ? symptom : undefined;
  const longestRun = Math.max(memory.longestRunSeconds * SECOND, containerOf(symptom)?.last?.ranMs ?? 0);
  if (crash?.streak.established || longestRun >= stableAfter) return "the job has run stably before";
  const worksAlone = (pod: Pod) => isLive(pod) && facts.job.kind.replicaOf(pod).role !== symptom.culprit?.role;
  if (crash?.replica && !facts.job.gang && facts.pods.some(worksAlone)) return "the job's other pods may be at work";
  if (workedBefore(problem, facts)) return "the job was at work before this began";
  if (memory.mayHaveRun) return "the job may have run while unstick was not watching";
  // The other pods of a gang only wait for one that crashes.
  const othersWork =
    peers.started > 0 &&
    problem.class !== "node" &&
    (!crash || (!facts.job.gang && crash.kind !== undefined && crash.kind !== "unclear"));
  return othersWork ? "some of the job's pods have started" : undefined;
}
