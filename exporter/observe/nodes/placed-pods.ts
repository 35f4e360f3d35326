import { WAITING } from "../../../shared/classifier/detectors/waits.ts";
import { pullIn } from "../../../shared/classifier/events.ts";
import { isBareBackOff } from "../../../shared/classifier/messages/diagnose.ts";
import { failureIn, failureOf, works } from "../../../shared/classifier/nodes/pod-failure.ts";
import type { KubeEvent } from "../../../shared/kubernetes/objects/kube-event.ts";
import type { Pod } from "../../../shared/kubernetes/objects/pod.ts";
import { failedContainer, hasEnded, runningSince } from "../../../shared/kubernetes/objects/pod-facts.ts";
import { MINUTE, SECOND } from "../../../shared/runtime/duration.ts";
import type { OwnerEntry } from "../../watch/owner-index.ts";
import type { Attempt } from "./node-history.ts";
import type { NodeEntry, Nodes } from "./nodes.ts";

/** What is kept of a pod for the sake of its node. */
export interface PlacedPod {
  uid: string;
  owner: OwnerEntry;
  /** While it takes room there. */
  node: NodeEntry | undefined;
  outcome: "started" | "failing" | undefined;
  /** Until it has started, for what shows only in Events. */
  attempt: Attempt | undefined;
}

/** What was listed, and happened long ago, is dated by its own stamp. The rest is dated by our clock. */
const dated = (stamp: number, now: number) => (now - stamp < MINUTE ? now : stamp);

function attemptOf({ owner: { root }, uid }: PlacedPod, pod: Pod, node: string, now: number): Attempt {
  const { role, replica } = root.kind.replicaOf(pod);
  return {
    job: root.ref,
    role,
    replica,
    image: pod.containers.find((container) => container.role === "main")?.image ?? "",
    gpus: pod.gpus,
    pod: { name: pod.meta.name, uid },
    node,
    begunAt: Math.min(now, pod.scheduledAt ?? pod.meta.createdAt),
  };
}

/** Tells the node's history how a pod fares. `key` is that of its trigger. */
export function noteAttempt(nodes: Nodes, placed: PlacedPod, pod: Pod, key: string, now: number): void {
  const { node } = pod;
  const isOld = hasEnded(pod) ? placed.outcome && !placed.node : placed.outcome === "started" && key === "";
  if (!node || isOld) return;
  const { root } = placed.owner;
  if (!placed.node) {
    placed.node = nodes.entry(node);
    placed.node.pods++;
  }
  const isUnhealthy = key !== "" && key !== WAITING;
  const attempt = attemptOf(placed, pod, placed.node.name, now);
  const failure = isUnhealthy && !root.optsOut ? failureOf(pod, root.settings) : undefined;
  const endedAt = placed.outcome ? now : dated(failedContainer(pod)?.run.finishedAt ?? pod.meta.createdAt, now);
  if (failure) {
    // A back-off that names no error adds nothing. A kubelet that has restarted may refuse the pods that it had run.
    const isVague = pod.containers.some(({ state }) => state.is === "waiting" && isBareBackOff(state));
    const isReadmission = placed.outcome === "started" && pod.reason === "UnexpectedAdmissionError";
    if (!isVague && !isReadmission) nodes.history.failed(attempt, failure, hasEnded(pod) ? endedAt : now);
    if (!isReadmission) placed.outcome = "failing";
    nodes.judgeAt(node, now + SECOND);
  } else if (works(pod) && placed.outcome !== "started") {
    const at = dated(runningSince(pod) ?? pod.meta.createdAt, now);
    nodes.history.reached(node, placed.uid, "crash", now);
    nodes.history.succeeded({ isPull: false, at, endedAt: undefined, succeeded: false, ...attempt }, root.pods > 1);
    placed.outcome = "started";
  }
  placed.attempt = placed.outcome === "started" ? undefined : attempt;
  if (hasEnded(pod)) leaveNode(nodes, placed, endedAt, pod.phase === "Succeeded");
}

/** For a pull, and for the errors of a waiting pod that show in no status. */
export function noteEvent(nodes: Nodes, placed: PlacedPod, event: KubeEvent, now: number): void {
  const { attempt, node, uid } = placed;
  const { root } = placed.owner;
  if (!node || root.optsOut) return;
  const at = dated(event.lastAt, now);
  const failure = attempt && failureIn(event, attempt.image, root.settings);
  if (failure) nodes.history.failed(attempt, failure, at);
  if (failure) nodes.judgeAt(node.name, now + SECOND);
  const image = pullIn(event)?.image;
  if (!image) return;
  const pull = {
    job: root.ref,
    role: "",
    replica: "",
    image,
    gpus: 0,
    pod: { name: "", uid },
    node: node.name,
    begunAt: attempt?.begunAt ?? at,
    isPull: true,
    at,
    succeeded: true,
  };
  nodes.history.succeeded(pull, root.pods > 1);
}

export function leaveNode(nodes: Nodes, placed: PlacedPod, at: number, succeeded = false): void {
  if (!placed.node) return;
  nodes.history.ended(placed.node.name, placed.owner.root.uid, placed.uid, succeeded, at);
  if (--placed.node.pods === 0 && !placed.node.node) nodes.judgeAt(placed.node.name, 0);
  placed.node = undefined;
}
