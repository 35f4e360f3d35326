import { WAITING } from "../../../shared/classifier/detectors/waits.ts";
import type { Diagnosis } from "../../../shared/classifier/messages/diagnose.ts";
import { isBareBackOff } from "../../../shared/classifier/messages/diagnose.ts";
import { summarize } from "../../../shared/classifier/messages/summarize.ts";
import { failureOf, mayBeTheNode, works } from "../../../shared/classifier/nodes/pod-failure.ts";
import type { Pod } from "../../../shared/kubernetes/objects/pod.ts";
import { failedContainer, hasEnded, runningSince } from "../../../shared/kubernetes/objects/pod-facts.ts";
import { scrub } from "../../../shared/kubernetes/objects/privacy.ts";
import { MINUTE, SECOND } from "../../../shared/runtime/duration.ts";
import type { OwnerEntry } from "../../watch/owner-index.ts";
import type { ClusterStatistics } from "../outages/cluster-statistics.ts";
import type { Attempt } from "./node-history.ts";
import type { NodeEntry, Nodes } from "./nodes.ts";

/** What is kept of a pod for the sake of its node. */
export interface PlacedPod {
  uid: string;
  owner: OwnerEntry;
  /** While it takes room there. */
  node: NodeEntry | undefined;
  outcome: "started" | "failing" | undefined;
  /** While it has neither started nor failed, for an error that shows only in Events. */
  attempt: Attempt | undefined;
}

/** Tells the node's history, and the cluster's, how a pod fares. `key` is that of its trigger. */
export function noteAttempt(
  nodes: Nodes,
  statistics: ClusterStatistics,
  placed: PlacedPod,
  pod: Pod,
  key: string,
  now: number,
): void {
  if (!pod.node) return;
  const { root } = placed.owner;
  const { history } = nodes;
  if (hasEnded(pod)) leaveNode(nodes, placed);
  else if (!placed.node) {
    placed.node = nodes.entry(pod.node);
    placed.node.pods++;
  }
  if (placed.outcome === "started" && key === "" && !hasEnded(pod)) return;

  if (placed.outcome && key !== "" && key !== WAITING) statistics.faltered(root.uid);
  const failure = key === "" || key === WAITING || root.optsOut ? undefined : failureOf(pod, root.settings);
  const attempt = {
    job: root.ref,
    pod: { name: pod.meta.name, uid: placed.uid },
    role: root.kind.replicaOf(pod).role,
    node: placed.node?.name ?? pod.node,
    image: pod.containers.find(({ role }) => role === "main")?.image ?? "",
    gpus: pod.gpus,
  };
  placed.attempt = key === WAITING ? attempt : undefined;
  if (failure) {
    // A back-off that names no error adds nothing to the error before it.
    const vague = pod.containers.some(({ state }) => state.is === "waiting" && isBareBackOff(state));
    const endedAt = pod.phase === "Failed" ? (failedContainer(pod)?.run.finishedAt ?? pod.meta.createdAt) : now;
    // A pod that was listed, and failed long ago, is dated by its node's clock.
    const at = placed.outcome || now - endedAt < MINUTE ? now : endedAt;
    if (!vague) history.failed(attempt, failure, !hasEnded(pod), at);
    placed.outcome = "failing";
    nodes.judgeAt(pod.node, now + SECOND);
  } else if (works(pod)) {
    if (placed.outcome === "failing") history.stopped(pod.node, root.uid, pod.meta.uid, true);
    const startedAt = runningSince(pod) ?? pod.meta.createdAt;
    const at = now - startedAt < MINUTE ? now : startedAt;
    if (placed.outcome !== "started") {
      // A long pull may have begun before an outage did.
      const took = placed.outcome ? 0 : Math.max(0, startedAt - (pod.scheduledAt ?? pod.meta.createdAt));
      history.started(attempt, at - took, at, root.pods > 1);
      statistics.started(attempt, at - took, at);
    }
    if (pod.phase === "Succeeded") history.succeeded(pod.node, pod.meta.uid);
    placed.outcome = "started";
  }
}

/** For a pod that waits, and whose Event says why. */
export function noteWarning(
  nodes: Nodes,
  placed: PlacedPod,
  { step, cause }: Diagnosis,
  message: string,
  now: number,
): void {
  if (!placed.attempt || !mayBeTheNode(cause)) return;
  nodes.history.failed(
    placed.attempt,
    { step, cause, detail: scrub(summarize(message, undefined), 300), ranMs: 0 },
    true,
    now,
  );
  placed.outcome = "failing";
  nodes.judgeAt(placed.attempt.node, now + SECOND);
}

export function leaveNode(nodes: Nodes, placed: PlacedPod): void {
  if (!placed.node) return;
  nodes.history.stopped(placed.node.name, placed.owner.root.uid, placed.uid, false);
  if (--placed.node.pods === 0 && !placed.node.node) nodes.judgeAt(placed.node.name, 0);
  placed.node = undefined;
}
