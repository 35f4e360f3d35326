// Collects facts about nodes: which pods fail on each, and which work. The function judges them.
// A restart loses the pods that were deleted before it, and how long a live pod's error has lasted. So it can delay or
// prevent blame. Suspects and taints are in NodeIncidents, and are not lost.

import { createEvent } from "../../../events/envelope.ts";
import type { NodeChangedEvent } from "../../../events/node.ts";
import { blames, judgeNode, proofOfRecovery } from "../../../shared/classifier/nodes/blame.ts";
import { couldFit, nearestMiss } from "../../../shared/classifier/nodes/fit.ts";
import { whyCapIsReached } from "../../../shared/classifier/nodes/pools.ts";
import { type NodeStatus, parseNodeIncident } from "../../../shared/incident/node-incident.ts";
import { recentlyPrinted } from "../../../shared/incident/printed.ts";
import { isQuarantined, type Node, parseNode } from "../../../shared/kubernetes/objects/node.ts";
import type { Placement } from "../../../shared/kubernetes/objects/placement.ts";
import type { Policy } from "../../../shared/policy/schema.ts";
import { settingsFor } from "../../../shared/policy/settings.ts";
import { digest } from "../../../shared/runtime/digest.ts";
import { HOUR, MINUTE, SECOND } from "../../../shared/runtime/duration.ts";
import { type Checks, RESEND_AFTER } from "../../schedule/checks.ts";
import { DelayQueue } from "../../schedule/delay-queue.ts";
import { NodeHistory } from "./node-history.ts";

/** The little that the exporter keeps of a node. It may be known only from its pods. */
export interface NodeEntry {
  name: string;
  node?: Node;
  incident?: NodeStatus;
  /** The job pods on it that have not ended. */
  pods: number;
  /** What was last sent of it, and when that may be sent again. */
  sent?: { news: string; tries: number; againAt: number };
  ticks: { node: number; incident: number };
}

export class Nodes {
  readonly all = new Map<string, NodeEntry>();
  readonly history = new NodeHistory();
  readonly #delayed = new DelayQueue<string>();
  readonly #cluster: string;
  readonly #grace: number;
  readonly #maxPercent: number;
  readonly #checks: Checks;
  #clusterSince = Number.MAX_SAFE_INTEGER;

  /** @param checks is told when a node's taints or incident change, which may change the verdicts on its pods. */
  constructor(cluster: string, policy: Policy, checks: Checks) {
    this.#cluster = cluster;
    this.#grace = settingsFor(policy, []).respondTo("NodeFault").grace;
    this.#maxPercent = policy.nodes.maxPercent;
    this.#checks = checks;
  }

  entry(name: string): NodeEntry {
    const entry = this.all.get(name) ?? { name, pods: 0, ticks: { node: 0, incident: 0 } };
    this.all.set(name, entry);
    return entry;
  }

  observe(object: unknown, deleted: boolean, tick: number, now: number): void {
    const node = parseNode(object);
    const entry = this.entry(node.name);
    const before = entry.node;
    if (deleted) {
      this.forget(entry, now);
      return;
    }
    if (before && before.uid !== node.uid) this.history.forget(node.name);
    entry.node = node;
    entry.ticks.node = tick;
    this.#clusterSince = Math.min(this.#clusterSince, node.createdAt);
    const keys = ({ taints }: Node) => taints.map(({ key }) => key).join();
    if (before && keys(before) !== keys(node)) this.#checks.nodeChanged(node.name, now);
    const offers = (one: Node) => JSON.stringify([keys(one), one.labels, one.allocatable]);
    if (!before || offers(before) !== offers(node)) this.#checks.capacityChanged(now);
    if (entry.incident || isQuarantined(node) || this.history.failuresOf(node.name).length > 0)
      this.judgeAt(node.name, now + SECOND);
  }

  forget(entry: NodeEntry, now: number): void {
    entry.node = undefined;
    this.history.forget(entry.name);
    if (entry.incident?.state === "Suspect") entry.incident.nextCheckAt = now;
    this.judgeAt(entry.name, now);
  }

  observeIncident(object: unknown, deleted: boolean, tick: number, now: number, hasSubscribers: boolean): void {
    const { node, status } = parseNodeIncident(object);
    if (hasSubscribers && recentlyPrinted(status.printed, now).length > 0) status.nextCheckAt = now;
    const entry = this.entry(node.name);
    const before = entry.incident;
    entry.incident = deleted ? undefined : status;
    entry.ticks.incident = tick;
    if (before?.state !== entry.incident?.state || before?.quarantine.state !== status.quarantine.state)
      this.#checks.nodeChanged(entry.name, now);
    this.judgeAt(entry.name, now + SECOND);
  }

  /** Whether it is certain that no node could take a pod that asks for this. */
  fitsNone(placement: Placement): boolean {
    // Most waiting pods fit one of the first nodes.
    for (const { node } of this.all.values()) if (node && couldFit(placement, node)) return false;
    return nearestMiss(placement, this.#known()) !== undefined;
  }

  judgeAt(name: string, at: number): void {
    this.#delayed.setIfSooner(name, at);
  }

  requeue({ data }: NodeChangedEvent, at: number): void {
    this.entry(data.node.name).sent = undefined;
    this.#delayed.set(data.node.name, at);
  }

  nextAt(): number {
    return this.#delayed.nextAt();
  }

  takeDue(now: number): NodeChangedEvent[] {
    return [...this.#delayed.takeDue(now)].flatMap((name) => this.#judge(this.entry(name), now) ?? []);
  }

  /** Judges as the function will, so that only a node which the function would act on costs a message. */
  #judge(entry: NodeEntry, now: number): NodeChangedEvent | undefined {
    const { name, node, incident } = entry;
    const inquiry = { name, node, grace: this.#grace, clearedAt: incident?.clearedAt ?? 0, now };
    const facts = { ...this.history.factsOn(inquiry), clusterSince: this.#clusterSince };
    const judgements = judgeNode(facts, inquiry);
    const blame = judgements.find(blames);
    const isSuspect = incident?.state === "Suspect";
    const quarantine = isSuspect && incident.quarantine.state;
    const isDue = incident !== undefined && incident.nextCheckAt <= now;
    const capReached = () => node && whyCapIsReached(node, this.#known(), this.#maxPercent);
    const news = [
      isDue && `due ${incident.nextCheckAt}`,
      node && isQuarantined(node) !== (quarantine === "tainted") && `taint ${isQuarantined(node)}`,
      quarantine === "held" && !capReached() && "room",
      blame?.jobs.map(({ job }) => job.uid).sort(),
      isSuspect && proofOfRecovery(facts, judgements, incident, inquiry)?.pod.uid,
    ]
      .filter(Boolean)
      .join();

    const { tries = 0, againAt = 0 } = entry.sent?.news === news ? entry.sent : {};
    const sends = news !== "" && now >= againAt;
    const backOff = isSuspect && blame ? HOUR : 15 * SECOND * 2 ** tries;
    if (news === "") entry.sent = undefined;
    if (sends) entry.sent = { news, tries: tries + 1, againAt: now + Math.min(backOff, isDue ? RESEND_AFTER : HOUR) };

    // Check again: a grace can run out, or a pod elsewhere outlive those that died here, with no new notification.
    const onsets = judgements.map(({ since }) => since);
    const mayChange = facts.failures.length > 0 || isSuspect;
    const times = [
      mayChange && now + Math.min(2 * MINUTE, Math.max(5 * SECOND, (now - Math.max(0, ...onsets)) / 4)),
      ...[...onsets, node?.readyChangedAt ?? 0].map((since) => mayChange && since + this.#grace),
      entry.sent?.againAt,
      incident?.nextCheckAt,
    ];
    for (const time of times) if (time && time > now) this.judgeAt(name, time);
    if (!node && !incident && !mayChange && entry.pods === 0) this.all.delete(name);
    if (!sends) return undefined;
    const data = { node: { name }, facts, idlePeers: this.#idlePeersOf(node), capReached: capReached() };
    const id = digest(`${name} ${news}`, 32);
    return createEvent("dev.unstick.node.changed.v1", id, now, { cluster: this.#cluster, ...data });
  }

  #known(): Node[] {
    return [...this.all.values()].flatMap(({ node }) => node ?? []);
  }

  #idlePeersOf(node: Node | undefined): number {
    const isIdle = ({ pods, incident }: NodeEntry) => pods === 0 && incident?.state !== "Suspect";
    const isPeer = (other: Node | undefined) =>
      node && other && other !== node && other.taints.length <= node.taints.length && other.gpus === node.gpus;
    return [...this.all.values()].filter((entry) => isIdle(entry) && isPeer(entry.node)).length;
  }
}
