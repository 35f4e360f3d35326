import type { Pod } from "../../kubernetes/objects/pod.ts";
import { isLive, podHasStarted } from "../../kubernetes/objects/pod-facts.ts";
import { scrub } from "../../kubernetes/objects/privacy.ts";
import { groupBy } from "../../runtime/group-by.ts";
import type { Facts } from "../facts.ts";
import { aboutPod, type Symptom } from "../symptom.ts";
import type { Detector } from "./detector.ts";

/** Preemption and eviction are nobody's fault, and worth a report only if the replica does not get going again. */
export const rejections: Detector = {
  name: "rejected",
  detect(facts) {
    const { job, pods } = facts;
    if (!pods.some(({ phase }) => phase === "Failed")) return [];
    const byReplica = groupBy(pods, (pod) => job.kind.replicaOf(pod).replica);
    return [...byReplica].flatMap(([replica, own]) => rejection(facts, replica, own) ?? []);
  },
};

function rejection(facts: Facts, replica: string, pods: Pod[]): Symptom | undefined {
  if (pods.some((pod) => pod.phase === "Succeeded" || (isLive(pod) && podHasStarted(pod)))) return undefined;
  const rejected = pods.filter(({ phase, disrupted, meta }) => phase === "Failed" && disrupted && !meta.deletedAt);
  const last = rejected.sort((a, b) => a.meta.createdAt - b.meta.createdAt).at(-1);
  if (!last || (rejected.length < 3 && pods.some(isLive))) return undefined;
  const { culprit, subject } = aboutPod(facts, last);
  const endedAt = last.containers.map(({ state }) => (state.is === "terminated" && state.run.finishedAt) || 0);
  return {
    type: "job",
    key: `rejected/${replica}`,
    step: "other",
    rule: "rejected",
    cause: "PodRejected",
    detail: scrub(`${last.reason || "Disrupted"}: ${last.message}`),
    subject,
    culprit,
    onset: Math.max(last.meta.createdAt, ...endedAt),
  };
}
