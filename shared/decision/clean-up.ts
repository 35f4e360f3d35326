import type { Failure } from "../kinds/job.ts";
import type { Pod } from "../kubernetes/objects/pod.ts";
import { hasEnded, isLive } from "../kubernetes/objects/pod-facts.ts";
import { PODS, type Write } from "../kubernetes/objects/resource.ts";
import type { JobInputs } from "./inputs.ts";

/** As many as fit well within one invocation. */
const MAX_DELETIONS = 1000;

/**
 * The writes that take away an ended job's pods, whatever its operator's own clean-up does. `left` is how things will
 * stand after them.
 */
export function cleanUp(
  failure: Failure,
  { snapshot: { job, parts, pods }, policy, now }: JobInputs,
): { writes: Write[]; left: "moreToDelete" | "justDeleted" | "terminating" | "nothing" } {
  const remaining = pods.filter((pod) => !hasEnded(pod));
  const atRest = remaining.length > 0 ? "terminating" : "nothing";
  // The kubelet ends a bare pod, and the pod's engine must still find it there.
  if (job.kind.origin === "inferred") return { writes: [], left: atRest };

  // A pod on a dead node holds back a batch Job's Failed condition for ever.
  const { action, grace } = policy.settings.respondTo("StuckTerminating");
  const isOverdue = ({ meta }: Pod) =>
    action === "forceDelete" && meta.deletedAt !== undefined && now >= meta.deletedAt + grace;
  const deletions = remaining
    .filter((pod) => isLive(pod) || isOverdue(pod))
    .map((pod): Write => {
      const { namespace, name, uid } = pod.meta;
      return {
        verb: "delete",
        target: { resource: PODS, namespace, name },
        uid,
        graceSeconds: isOverdue(pod) ? 0 : undefined,
      };
    });
  const releases = job.release(failure, parts);
  const writes = [...releases, ...deletions.slice(0, MAX_DELETIONS)];
  if (deletions.length > MAX_DELETIONS) return { writes, left: "moreToDelete" };
  return { writes, left: releases.length > 0 || remaining.some(isLive) ? "justDeleted" : atRest };
}
