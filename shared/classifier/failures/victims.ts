import type { Pod } from "../../kubernetes/objects/pod.ts";
import { hasEnded, hasStarted, isLive, podHasStarted } from "../../kubernetes/objects/pod-facts.ts";
import type { Facts } from "../facts.ts";
import type { Symptom } from "../symptom.ts";
import { ofType, podsOf } from "../symptom.ts";

/** Returns a test of whether a pod may be crashing only because another pod is missing. */
export function victimTest(
  { job, parts, pods, settings, now }: Facts,
  found: Symptom[],
  crashing: Set<Pod>,
): (pod: Pod) => boolean {
  if (!job.gang) return () => false;
  const blocked = podsOf(ofType(found, "startError"));
  const refused = ofType(found, "refusal").length > 0;
  const live = pods.filter(isLive);
  const rankOf = (pod: Pod) => job.rankOf(job.kind.replicaOf(pod).role);
  // A pod in its init containers may itself be waiting for a peer, so it excuses only pods of a later rank.
  const absent = new Set([
    ...live.filter((pod) => blocked.has(pod) || !pod.containers.some(hasStarted)),
    // Pods on a lost node, or overdue for deletion, still show as Running.
    ...pods.filter((pod) => !hasEnded(pod) && (pod.nodeLostAt !== undefined || (pod.meta.deletedAt ?? now) < now)),
  ]);
  const needed =
    absent.size > 0 &&
    !job.tolerates(
      [...absent],
      live.filter((pod) => !absent.has(pod)),
      parts,
    );
  // No detector finds a probe that never passes, so an unready pod excuses the others' crashes only for `patience`.
  const warmsUp = ({ containers }: Pod) =>
    containers.some(
      ({ unready, state }) => unready && state.is === "running" && now - state.startedAt < settings.patience,
    );
  const firstUnready = live
    .filter((pod) => (absent.has(pod) ? needed : crashing.has(pod) || !podHasStarted(pod) || warmsUp(pod)))
    .reduce((lowest, pod) => Math.min(lowest, rankOf(pod)), Number.POSITIVE_INFINITY);
  return (pod) => refused || (needed && absent.size > (absent.has(pod) ? 1 : 0)) || firstUnready < rankOf(pod);
}
