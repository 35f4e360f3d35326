import type { Pod } from "../../kubernetes/objects/pod.ts";
import { isLive, runningSince } from "../../kubernetes/objects/pod-facts.ts";
import { SECOND } from "../../runtime/duration.ts";
import { CAUSES, isWaitClass } from "../causes.ts";
import { type Facts, memoize } from "../facts.ts";
import { containerOf, onsetOf, podOf } from "../symptom.ts";
import type { Problem } from "./rule.ts";

/** Since when the job's longest-running live pod has run. */
const workingSince = memoize(({ pods }: Facts) =>
  pods.reduce((since, pod) => Math.min(since, (isLive(pod) && runningSince(pod)) || since), Number.POSITIVE_INFINITY),
);

/** Why a quick action would cost too much if it were wrong. */
export function workAtStakeIn({ symptom, peers }: Problem, facts: Facts): string | undefined {
  const { memory, settings, now } = facts;
  const { step, cause } = symptom;
  const { stableAfter } = settings.crashLoop;
  if (step === "other" || CAUSES[cause].class === "transient" || isWaitClass(CAUSES[cause].class)) return undefined;
  const crash = symptom.type === "crash" ? symptom : undefined;
  const longestRun = Math.max(memory.longestRunSeconds * SECOND, containerOf(symptom)?.last?.ranMs ?? 0);
  if (crash?.streak.established || longestRun >= stableAfter) return "the job has run stably before";
  const worksAlone = (pod: Pod) => isLive(pod) && facts.job.kind.replicaOf(pod).role !== symptom.culprit?.role;
  if (crash?.replica && !facts.job.gang && facts.pods.some(worksAlone)) return "the job's other pods may be at work";
  const beganAt = podOf(symptom)?.meta.createdAt ?? onsetOf(symptom) ?? (crash ? 0 : now);
  if (workingSince(facts) + stableAfter <= beganAt) return "the job was at work before this began";
  return !crash && peers.started > 0 && !peers.blameNode ? "some of the job's pods have started" : undefined;
}
