import { couldFit, isPinned, isPlacedByKueue, repels, unpinned } from "../../../shared/classifier/nodes/fit.ts";
import { whyCapIsReached } from "../../../shared/classifier/nodes/pools.ts";
import { isQuarantined, type Node } from "../../../shared/kubernetes/objects/node.ts";
import type { Pod } from "../../../shared/kubernetes/objects/pod.ts";
import { isLive } from "../../../shared/kubernetes/objects/pod-facts.ts";
import { groupBy } from "../../../shared/runtime/group-by.ts";

const isPinnedByKueue = (pod: Pod) => pod.placement !== undefined && isPinned(pod.placement) && isPlacedByKueue(pod);

/**
 * Kueue's topology-aware scheduling swaps a tainted node only once none of the workload's pods is live there. Until
 * then it pins each new pod to the same node and marks it Failed, which spends the job's retries.
 */
export function whyKueueWouldFail(pods: Pod[]): string | undefined {
  const pinned = pods.filter((pod) => isPinnedByKueue(pod) && pod.phase !== "Succeeded");
  const workloadOf = ({ meta }: Pod) => meta.annotations["kueue.x-k8s.io/workload"] ?? meta.owner?.uid ?? meta.uid;
  const workloads = groupBy(pinned, (pod) => `${pod.meta.namespace} ${workloadOf(pod)}`);
  const staying = [...workloads.values()].find((own) => own.length > 1 && own.some(isLive))?.find(isLive)?.meta;
  return staying && `Kueue would fail the new pods of a job while its pod ${staying.namespace}/${staying.name} is here`;
}

/** Why the cluster cannot spare a node. `victims` are the failed pods that are still on it. */
export function whyNodeIsNeeded(node: Node, nodes: Node[], victims: Pod[], maxPercent: number, reserved: string[]) {
  const capped = whyCapIsReached(node, nodes, maxPercent, reserved);
  if (capped) return capped;
  const ready = nodes.filter(
    (other) =>
      ![node.name, ...reserved].includes(other.name) && !isQuarantined(other) && other.conditions.Ready === "True",
  );
  const canMove = ({ placement }: Pod) =>
    placement && ready.some((other) => couldFit(unpinned(placement), other) && !repels(other, placement));
  const movable = victims.filter((pod) => !pod.placement || !isPinned(pod.placement) || isPlacedByKueue(pod));
  // The victims may all be gone by now. Then another node must have every kind of device that this one has.
  const hasTwin = ready.some((other) =>
    Object.keys(node.allocatable).every((name) => !node.allocatable[name] || other.allocatable[name]),
  );
  const isLast = movable.length > 0 ? !movable.every(canMove) : victims.length > 0 || !hasTwin;
  return isLast ? "it is the last node that fits these pods" : undefined;
}
