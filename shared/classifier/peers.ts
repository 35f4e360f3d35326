import type { Container, Pod } from "../kubernetes/objects/pod.ts";
import { hasStarted, isLive, podHasStarted } from "../kubernetes/objects/pod-facts.ts";
import { groupBy } from "../runtime/group-by.ts";
import { CAUSES, isWaitClass } from "./causes.ts";
import type { Facts } from "./facts.ts";
import { isCrashing } from "./failures/restarts.ts";
import type { Symptom } from "./symptom.ts";
import { containerOf, podOf, podsOf } from "./symptom.ts";

export interface Peers {
  /** Pods of the same role that got past this symptom's step, with the same image. */
  started: number;
  /** Few enough nodes are affected to suspect them, and not the spec or the registry. */
  blameNode: boolean;
  /** `blameNode` would be true if the peers that are still starting on other nodes, with no error, succeeded. */
  undecided: boolean;
  /** A peer has started on the node of each stuck pod, so the problem is the pod's and not the node's. */
  onSameNode: boolean;
}

export const NO_PEERS: Peers = { started: 0, blameNode: false, undecided: false, onSameNode: false };

/** Compares each stuck pod with the others of its role. A role is compared once, however many pods it has. */
export function comparePeers(facts: Facts, symptoms: Symptom[]): (symptom: Symptom) => Peers {
  const { job, pods, settings, now } = facts;
  const keyOf = (symptom: Symptom) => {
    const [pod, container] = [podOf(symptom), containerOf(symptom)];
    if (!pod?.node || symptom.step === "other") return "";
    return [job.kind.replicaOf(pod).role, symptom.step, container?.name, container?.image].join();
  };
  const groups = groupBy(symptoms, keyOf);
  groups.delete("");
  if (groups.size === 0) return () => NO_PEERS;
  const roles = groupBy(
    pods.filter((pod) => isLive(pod) || pod.phase === "Succeeded"),
    (pod) => job.kind.replicaOf(pod).role,
  );

  const unhealthy = podsOf(symptoms.filter(({ cause }) => !isWaitClass(CAUSES[cause].class)));
  const results = new Map<string, Peers>();
  for (const [key, group] of groups) {
    const [first] = group;
    if (!first) continue;
    const [pod, container, step] = [podOf(first), containerOf(first), first.step];
    const stuck = podsOf(group);
    const passedStep = (peer: Pod, own: Container) =>
      (!container || (own.name === container.name && own.image === container.image)) &&
      hasStarted(own) &&
      !(step === "crash" && isCrashing(peer, own, settings.crashLoop.stableAfter, now));
    const candidates = (pod && roles.get(job.kind.replicaOf(pod).role)) || [];
    const startedPeers = candidates.filter(
      (peer) => !stuck.has(peer) && peer.containers.some((own) => passedStep(peer, own)),
    );
    const started = startedPeers.length;
    const workingNodes = new Set(startedPeers.map(({ node }) => node));
    const nodes = new Set(group.map((symptom) => podOf(symptom)?.node));
    const areFewNodes = (peers: number) => nodes.size <= Math.ceil(peers / 2);
    // Errors of the other steps show only in Events, which are read for few pods.
    const starting = candidates.filter(
      (peer) =>
        (step === "pull" || step === "container") &&
        peer.node &&
        !nodes.has(peer.node) &&
        !unhealthy.has(peer) &&
        !podHasStarted(peer),
    ).length;
    const blameNode = areFewNodes(started);
    const onSameNode = [...nodes].every((node) => workingNodes.has(node));
    results.set(key, { started, blameNode, onSameNode, undecided: !blameNode && areFewNodes(started + starting) });
  }
  return (symptom) => (isWaitClass(CAUSES[symptom.cause].class) ? undefined : results.get(keyOf(symptom))) ?? NO_PEERS;
}
