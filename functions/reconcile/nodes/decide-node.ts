import { createEvent } from "../../../events/envelope.ts";
import type { NodeChangedEvent, NodeFacts } from "../../../events/node.ts";
import type { Inquiry, Judgement } from "../../../shared/classifier/nodes/blame.ts";
import { blames, judgeNode, proofOfRecovery } from "../../../shared/classifier/nodes/blame.ts";
import { works } from "../../../shared/classifier/nodes/pod-failure.ts";
import type { NodeIncident, NodeStatus } from "../../../shared/incident/node-incident.ts";
import { cleared, nodeEventId, suspicionOf } from "../../../shared/incident/node-incident.ts";
import { isQuarantined, type Node } from "../../../shared/kubernetes/objects/node.ts";
import type { Pod } from "../../../shared/kubernetes/objects/pod.ts";
import type { Installation } from "../../../shared/policy/effective.ts";
import type { Policy } from "../../../shared/policy/schema.ts";
import { DAY, MINUTE } from "../../../shared/runtime/duration.ts";
import { isoOf } from "../../../shared/runtime/instant.ts";
import { whyKueueWouldFail, whyNodeIsNeeded } from "./quarantine.ts";

export interface NodeInputs extends Inquiry {
  change: NodeChangedEvent["data"];
  installation: Installation;
  /** Without that right, a node that is absent may still exist. */
  readsNodes: boolean;
  incident: NodeIncident | undefined;
  /** Those of the message, as far as they could be verified. */
  facts: NodeFacts;
  /** On this node, in the namespaces that the facts and the incident name. */
  pods: Pod[];
  /** These two are read only when a decision needs them. */
  paused?: boolean;
  nodes?: Node[];
}

export interface NodeDecision {
  /** What to keep once the taint is as it should be. */
  incident: NodeIncident | undefined;
  taint?:
    | { verb: "set"; node: Node; pending: NodeIncident; objection(reserved: string[]): string | undefined }
    | { verb: "remove"; node: Node };
}

export const RETRY_AFTER = MINUTE;
const REPEAT_WITHIN = 7 * DAY;
const MAX_JOBS = 20;

/** What is to become of a node's incident and taint. */
export function decideNode(inputs: NodeInputs): NodeDecision | { needs: "pause" | "nodes" } {
  const { node, incident, facts, installation, now } = inputs;
  const judgements = judgeNode(facts, inputs);
  const blame = judgements.find(blames);
  const isSuspect = incident?.status.state === "Suspect";
  if (isSuspect && incident.status.quarantine.state === "tainted" && !inputs.readsNodes) {
    const why = "the taint cannot be removed without the right to read nodes";
    return { incident: withQuarantine(incident, { state: "tainted", why }, inputs) };
  }
  const outcome = isSuspect && outcomeOf(incident, judgements, inputs);

  // A taint goes in every mode and during a pause, and also if its incident was deleted.
  const removal = node && isQuarantined(node) ? ({ verb: "remove", node } as const) : undefined;
  if (outcome) return { incident: cleared(incident, outcome, installation.cluster, now), taint: removal };
  if (blame && (isSuspect || !removal)) return decideQuarantine(suspected(blame, inputs), inputs);
  return isSuspect ? decideQuarantine(incident, inputs) : { incident, taint: removal };
}

/** Why a suspect is one no longer. */
function outcomeOf({ node: judged, status }: NodeIncident, judgements: Judgement[], inputs: NodeInputs) {
  const { node, facts, pods, now } = inputs;
  const tainted = status.quarantine.state === "tainted";
  if (judged.uid && judged.uid !== node?.uid) return "deleted";
  // A taint always expires, or the node could never show that it has been repaired.
  if (now >= status.until && (tainted || !judgements.some(blames))) return "expired";
  if (tainted && node && !isQuarantined(node)) return "released";
  const proof = proofOfRecovery(facts, judgements, status, inputs);
  return pods.some((pod) => pod.meta.uid === proof?.pod.uid && works(pod)) ? "recovered" : undefined;
}

const suspicionLasts = (repeats: number, { nodes }: Policy) =>
  Math.max(nodes.quarantineFor, Math.min(DAY, nodes.quarantineFor * 2 ** repeats));

/** Opens the incident, or adds to the open one. */
function suspected(blame: Judgement, { name, node, incident, change, installation, now }: NodeInputs): NodeIncident {
  const before = incident?.status;
  const found = { ...blame, idlePeers: change.idlePeers, cluster: installation.cluster };
  if (incident && before?.state === "Suspect") {
    const jobs = [...new Map([...before.jobs, ...blame.jobs].map((one) => [one.job.uid, one])).values()];
    const until = before.until > now ? before.until : now + suspicionLasts(before.repeats, installation.policy);
    return { ...incident, status: { ...before, ...found, since: before.since, jobs: jobs.slice(-MAX_JOBS), until } };
  }
  const isRepeat = before && incident.node.uid === node?.uid && now - (before.clearedAt ?? 0) < REPEAT_WITHIN;
  const repeats = isRepeat ? before.repeats + 1 : 0;
  const { episode = 0, outbox = [], undelivered, clearedAt } = before ?? {};
  const times = { suspectedAt: now, until: now + suspicionLasts(repeats, installation.policy), nextCheckAt: now };
  const kept = { episode: episode + 1, repeats, outbox, undelivered, clearedAt };
  return {
    node: { name, uid: node?.uid },
    stored: incident?.stored,
    // Held with no reason means that nothing has been decided or announced yet.
    status: { state: "Suspect", ...found, quarantine: { state: "held" }, ...times, ...kept },
  };
}

function decideQuarantine(incident: NodeIncident, inputs: NodeInputs): ReturnType<typeof decideNode> {
  const { node, nodes, pods, paused, change, installation, now } = inputs;
  const { enforce, quarantineNodes, policy } = installation;
  const settle = (quarantine: NodeStatus["quarantine"], retryAt?: number) => ({
    incident: withQuarantine(incident, quarantine, inputs, retryAt),
  });
  const hold = (why: string, retryAt?: number) =>
    enforce ? settle({ state: "held", why }, retryAt) : settle({ state: "off", why });

  if (node && isQuarantined(node)) return settle({ state: "tainted" });
  if (enforce && !quarantineNodes) return settle({ state: "off" });
  if (!node) return settle({ state: "off", why: "its Node cannot be read" });
  if (enforce && paused === undefined) return { needs: "pause" };
  const forNow = paused ? "unstick is paused" : whyKueueWouldFail(pods);
  if (forNow) return hold(forNow, now + RETRY_AFTER);
  // The exporter's word may hold a taint back, and never allows one. It writes again when the cap has room.
  if (change.capReached) return hold(change.capReached);
  if (!nodes) return { needs: "nodes" };

  const victims = pods.filter(({ meta }) => incident.status.jobs.some(({ pod }) => pod.uid === meta.uid));
  const objection = (reserved: string[]) => whyNodeIsNeeded(node, nodes, victims, policy.nodes.maxPercent, reserved);
  const why = objection([]);
  if (why) return hold(why, backedOff(incident, now));
  if (!enforce) return settle({ state: "wouldTaint" });
  return { ...settle({ state: "tainted" }), taint: { verb: "set", node, pending: incident, objection } };
}

/** Each try lists all nodes, so the wait between two tries doubles. */
export const backedOff = ({ status }: NodeIncident, now: number) =>
  now + Math.max(RETRY_AFTER, now - status.suspectedAt);

/** Records the state of the taint. A suspect is announced when that is first decided, and again when it is tainted. */
export function withQuarantine(
  incident: NodeIncident,
  quarantine: NodeStatus["quarantine"],
  { name, installation, now }: NodeInputs,
  retryAt = Number.POSITIVE_INFINITY,
): NodeIncident {
  const before = incident.status;
  const isNewTaint = quarantine.state === "tainted" && before.quarantine.state !== "tainted";
  const isNewSuspect = before.quarantine.state === "held" && !before.quarantine.why;
  const until = isNewTaint ? now + suspicionLasts(before.repeats, installation.policy) : before.until;
  const data = { ...suspicionOf(name, before, installation.cluster), quarantine, until: isoOf(until) };
  const id = nodeEventId(name, before, isNewTaint ? "tainted" : "suspect");
  const events = isNewTaint || isNewSuspect ? [createEvent("dev.unstick.node.suspect.v1", id, now, data)] : [];
  const nextCheckAt = until > now ? Math.min(until, retryAt) : now + 5 * RETRY_AFTER;
  return { ...incident, status: { ...before, quarantine, until, nextCheckAt, outbox: [...before.outbox, ...events] } };
}
