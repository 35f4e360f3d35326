import * as z from "zod";
import { createEvent } from "../../../events/envelope.ts";
import type { NodeChangedEvent, NodeEvidence } from "../../../events/node.ts";
import { blameNode } from "../../../shared/classifier/nodes/blame.ts";
import { couldFit } from "../../../shared/classifier/nodes/fit.ts";
import type { Node } from "../../../shared/kubernetes/objects/node.ts";
import { isQuarantined, parseNode } from "../../../shared/kubernetes/objects/node.ts";
import type { Placement } from "../../../shared/kubernetes/objects/placement.ts";
import { ACCELERATOR } from "../../../shared/kubernetes/objects/pod.ts";
import type { Policy } from "../../../shared/policy/schema.ts";
import { settingsFor } from "../../../shared/policy/settings.ts";
import { digest } from "../../../shared/runtime/digest.ts";
import { HOUR, MINUTE, SECOND } from "../../../shared/runtime/duration.ts";
import { instant } from "../../../shared/runtime/instant.ts";
import { type Checks, RESEND_AFTER } from "../../schedule/checks.ts";
import { DelayQueue } from "../../schedule/delay-queue.ts";
import { NodeHistory } from "./node-history.ts";

const incidentSchema = z.object({
  metadata: z.object({ name: z.string() }),
  status: z.object({
    state: z.string(),
    cause: z.string(),
    suspectedAt: instant,
    nextCheckAt: instant,
    quarantine: z.object({ state: z.string() }),
  }),
});
type IncidentStatus = z.infer<typeof incidentSchema>["status"];

/** The little that the exporter keeps of a node. It may be known only from its pods. */
export interface NodeEntry {
  name: string;
  node: Node | undefined;
  incident: IncidentStatus | undefined;
  /** The job pods on it that have not ended. */
  pods: number;
  /** What was last sent of it, and when that may be sent again. */
  sent: { fact: string; tries: number; againAt: number } | undefined;
  ticks: { node: number; incident: number };
}

/** Follows nodes, and asks for a check of one only when the evidence against it is enough, or its incident needs one. */
export class Nodes {
  readonly all = new Map<string, NodeEntry>();
  readonly history = new NodeHistory();
  readonly #delayed = new DelayQueue<string>();
  readonly #cluster: string;
  readonly #grace: number;
  readonly #checks: Checks;

  /** @param checks is told when a node's taints or incident change, which may change the verdicts on its pods. */
  constructor(cluster: string, policy: Policy, checks: Checks) {
    this.#cluster = cluster;
    this.#grace = settingsFor(policy, []).respondTo("NodeFault").grace;
    this.#checks = checks;
  }

  entry(name: string): NodeEntry {
    const entry = this.all.get(name) ?? {
      name,
      node: undefined,
      incident: undefined,
      pods: 0,
      sent: undefined,
      ticks: { node: 0, incident: 0 },
    };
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
    const keys = ({ taints }: Node) => taints.map(({ key }) => key).join();
    if (before && keys(before) !== keys(node)) this.#checks.nodeChanged(node.name, now);
    const offers = (one: Node) => JSON.stringify([keys(one), one.labels, one.allocatable]);
    if (!before || offers(before) !== offers(node)) this.#checks.capacityChanged(now);
    if (entry.incident || isQuarantined(node) || this.history.failures.has(node.name))
      this.judgeAt(node.name, now + SECOND);
  }

  forget(entry: NodeEntry, now: number): void {
    entry.node = undefined;
    this.history.forget(entry.name);
    if (entry.incident?.state === "Suspect") entry.incident.nextCheckAt = now;
    this.judgeAt(entry.name, now);
  }

  observeIncident(object: unknown, deleted: boolean, tick: number, now: number): void {
    const { metadata, status } = incidentSchema.parse(object);
    const entry = this.entry(metadata.name);
    const before = entry.incident;
    entry.incident = deleted ? undefined : status;
    entry.ticks.incident = tick;
    if (before?.state === "Suspect" && entry.incident?.state !== "Suspect") this.history.restart(entry.name, now);
    if (before?.state !== entry.incident?.state || before?.quarantine.state !== status.quarantine.state)
      this.#checks.nodeChanged(entry.name, now);
    this.judgeAt(entry.name, now + SECOND);
  }

  /** Whether nodes are known, and none of them could take a pod that asks for this. */
  fitsNone(placement: Placement): boolean {
    let known = false;
    for (const { node } of this.all.values()) {
      if (node && couldFit(placement, node)) return false;
      known ||= node !== undefined;
    }
    return known;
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

  #judge(entry: NodeEntry, now: number): NodeChangedEvent | undefined {
    const { name, node, incident } = entry;
    const evidence = this.#evidenceOn(entry, now);
    const blame = blameNode(evidence, node, this.#grace, now);
    const isSuspect = incident?.state === "Suspect";
    const taintDiffers = node && isQuarantined(node) !== (isSuspect && incident.quarantine.state === "tainted");
    const fact = [
      incident && incident.nextCheckAt <= now && `due ${incident.nextCheckAt}`,
      taintDiffers && `taint ${isQuarantined(node)}`,
      blame?.jobs.map(({ job }) => job.uid).sort(),
      !blame && evidence.recovered?.uid,
    ]
      .filter(Boolean)
      .join();

    const tries = entry.sent?.fact === fact ? entry.sent.tries : 0;
    const sends = fact !== "" && (tries === 0 || now >= (entry.sent?.againAt ?? 0));
    if (sends)
      entry.sent = {
        fact,
        tries: tries + 1,
        againAt: now + (isSuspect && blame ? HOUR : Math.min(HOUR, 15 * SECOND * 2 ** tries)),
      };
    if (incident && incident.nextCheckAt <= now && entry.sent)
      entry.sent.againAt = Math.min(entry.sent.againAt, now + RESEND_AFTER);

    // Evidence ripens with time alone: a grace runs out, and a pod elsewhere outlives those that died here.
    const newest = Math.max(0, ...evidence.failures.map(({ since }) => Date.parse(since)));
    const ripens = this.history.failures.has(name) || isSuspect;
    const times = [
      ripens && now + Math.min(2 * MINUTE, Math.max(5 * SECOND, (now - newest) / 4)),
      ...evidence.failures.map(({ since }) => Date.parse(since) + this.#grace),
      fact !== "" && entry.sent?.againAt,
      incident?.nextCheckAt,
    ];
    for (const time of times) if (time && time > now) this.judgeAt(name, time);
    if (!node && !incident && !ripens && entry.pods === 0) this.all.delete(name);
    if (!sends) return undefined;
    const data = { cluster: this.#cluster, node: { name }, ...evidence, idlePeers: this.#idlePeersOf(node) };
    return createEvent("dev.unstick.node.changed.v1", digest(`${name} ${fact}`, 32), now, data);
  }

  #evidenceOn({ name, node, incident }: NodeEntry, now: number): NodeEvidence {
    const failures = this.history.failuresOn(name, now);
    const hasGpus = node ? gpusOf(node) > 0 : false;
    const worked =
      incident?.state === "Suspect" ? this.history.workedSince(name, incident.suspectedAt, hasGpus, now) : undefined;
    const recovered = worked && failures.length === 0 ? { namespace: worked.namespace, uid: worked.podUid } : undefined;
    const evidence = { failures, usualRate: 0, idlePeers: 0, recovered };
    // What follows takes a pass over all nodes, and can only count in the node's favour.
    if (!blameNode(evidence, node, this.#grace, now)) return evidence;
    return { ...evidence, usualRate: this.history.usualRate(name, new Set(failures.map(({ cause }) => cause)), now) };
  }

  #idlePeersOf(node: Node | undefined): number {
    if (!node) return 0;
    const gpus = gpusOf(node);
    const isIdlePeer = ({ node: other, pods, incident }: NodeEntry) =>
      other &&
      other !== node &&
      pods === 0 &&
      incident?.state !== "Suspect" &&
      other.taints.length <= node.taints.length &&
      gpusOf(other) === gpus;
    return [...this.all.values()].filter(isIdlePeer).length;
  }
}

const gpusOf = ({ allocatable }: Node) =>
  Object.entries(allocatable).reduce((sum, [name, amount]) => sum + (ACCELERATOR.test(name) ? amount : 0), 0);
