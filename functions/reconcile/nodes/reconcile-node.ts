import { createEvent } from "../../../events/envelope.ts";
import type { NodeChangedEvent } from "../../../events/node.ts";
import type { Blame } from "../../../shared/classifier/nodes/blame.ts";
import type { NodeIncident } from "../../../shared/incident/node-incident.ts";
import {
  clearNode,
  nodeEventId,
  parseNodeIncident,
  saveNodeIncident,
  suspicionOf,
} from "../../../shared/incident/node-incident.ts";
import { readObject } from "../../../shared/kubernetes/api/cluster.ts";
import type { Node } from "../../../shared/kubernetes/objects/node.ts";
import { isQuarantined, parseNode, quarantineWrite } from "../../../shared/kubernetes/objects/node.ts";
import { NODE_INCIDENTS, NODES } from "../../../shared/kubernetes/objects/resource.ts";
import type { Policy } from "../../../shared/policy/schema.ts";
import { DAY, MINUTE } from "../../../shared/runtime/duration.ts";
import { isoOf } from "../../../shared/runtime/instant.ts";
import type { Context } from "../context.ts";
import { keepForRoutes } from "../keep-for-routes.ts";
import { quarantine } from "./quarantine.ts";
import { hasRecovered, verifiedBlame } from "./verify.ts";

type Change = NodeChangedEvent["data"];

/** A held taint is tried again this often. */
const RETRY_AFTER = MINUTE;
const REPEAT_WITHIN = 7 * DAY;

/** One check of a node: clear it, or judge the evidence and taint it. Each step is safe to repeat. */
export async function reconcileNode(change: Change, context: Context): Promise<void> {
  const { cluster, installation } = context;
  const { name } = change.node;
  const now = context.now();
  const rights = await context.rights();
  if (!rights.nodeIncidents) return;
  let incident = await readObject(cluster, { resource: NODE_INCIDENTS, name }, parseNodeIncident);
  const node = rights.nodes ? await readObject(cluster, { resource: NODES, name }, parseNode) : undefined;
  const blame = await verifiedBlame(change, node, incident, context);

  const outcome = incident?.status.state === "Suspect" && (await outcomeOf(incident, node, change, blame, context));
  const staysSuspect = incident?.status.state === "Suspect" && !outcome;
  // Also a taint that has no incident, as when that was deleted. A pause never keeps one.
  const removes = node && isQuarantined(node) && !staysSuspect && installation.enforce;
  if (removes) await cluster.write(quarantineWrite(node, false));
  if (incident && outcome) clearNode(incident, outcome, installation.cluster, now);
  else if (blame && !removes) incident = suspect(incident, { name, uid: node?.uid }, blame, change, context);
  if (!incident) return;

  const { status } = incident;
  status.cluster = installation.cluster;
  if (status.state === "Suspect") await announce(incident, node, context);
  const expiresAt =
    status.state === "Suspect" ? status.until : (status.clearedAt ?? now) + installation.policy.retention;
  if (status.state === "Cleared" && expiresAt <= now && incident.stored && status.outbox.length === 0) {
    keepForRoutes(status, [], context);
    if (status.undelivered) return save(incident, now + DAY, context);
    await cluster.write({ verb: "delete", target: { resource: NODE_INCIDENTS, name }, ...incident.stored });
    return;
  }
  if (status.outbox.length > 0) {
    await save(incident, now + RETRY_AFTER, context);
    await context.nodePublisher?.publish([...status.outbox]);
    keepForRoutes(status, status.outbox.splice(0), context);
  }
  await save(
    incident,
    status.quarantine.state === "held" ? Math.min(expiresAt, now + RETRY_AFTER) : expiresAt,
    context,
  );
}

function save(incident: NodeIncident, nextCheckAt: number, { cluster }: Context): Promise<void> {
  incident.status.nextCheckAt = nextCheckAt;
  return saveNodeIncident(cluster, incident);
}

/** Why a suspect is one no longer. */
async function outcomeOf(
  { node: judged, status }: NodeIncident,
  node: Node | undefined,
  change: Change,
  blame: Blame | undefined,
  context: Context,
) {
  const tainted = status.quarantine.state === "tainted";
  if (judged.uid && judged.uid !== node?.uid) return "deleted";
  if (tainted && node && !isQuarantined(node)) return "released";
  // A taint always expires, or the node could never show that it has been mended.
  if (context.now() >= status.until && (tainted || !blame)) return "expired";
  return !blame && (await hasRecovered(change, context)) ? "recovered" : undefined;
}

function suspect(
  earlier: NodeIncident | undefined,
  node: NodeIncident["node"],
  blame: Blame,
  { idlePeers }: Change,
  context: Context,
): NodeIncident {
  const now = context.now();
  const before = earlier?.status;
  const lasts = (repeats: number) => suspicionLasts(repeats, context.installation.policy);
  if (earlier && before?.state === "Suspect") {
    const jobs = [...new Map([...before.jobs, ...blame.jobs].map((one) => [one.job.uid, one])).values()].slice(
      -MAX_JOBS,
    );
    const until = before.until > now ? before.until : now + lasts(before.repeats);
    return { ...earlier, status: { ...before, ...blame, since: before.since, jobs, idlePeers, until } };
  }
  const again = before && earlier.node.uid === node.uid && now - (before.clearedAt ?? 0) < REPEAT_WITHIN;
  const repeats = again ? before.repeats + 1 : 0;
  const times = { suspectedAt: now, until: now + lasts(repeats), nextCheckAt: now, clearedAt: before?.clearedAt };
  const kept = {
    episode: (before?.episode ?? 0) + 1,
    repeats,
    outbox: before?.outbox ?? [],
    undelivered: before?.undelivered,
  };
  return {
    node,
    stored: earlier?.stored,
    status: { state: "Suspect", ...blame, idlePeers, quarantine: { state: "held" }, ...times, ...kept },
  };
}

const MAX_JOBS = 20;

const suspicionLasts = (repeats: number, { nodes }: Policy) =>
  Math.max(nodes.quarantineFor, Math.min(DAY, nodes.quarantineFor * 2 ** repeats));

/** Taints the node if it may be, and says so. A new suspect is held for no reason yet, and is announced in any case. */
async function announce(incident: NodeIncident, node: Node | undefined, context: Context): Promise<void> {
  const { status } = incident;
  const before = status.quarantine;
  if (before.state === "tainted") return;
  const now = context.now();
  status.quarantine = await quarantine(incident, node, context, () => save(incident, now + RETRY_AFTER, context));
  const tainted = status.quarantine.state === "tainted";
  if (!tainted && (before.state !== "held" || before.why)) return;
  if (tainted) status.until = now + suspicionLasts(status.repeats, context.installation.policy);
  const { name } = incident.node;
  const data = {
    ...suspicionOf(name, status, context.installation.cluster),
    quarantine: status.quarantine,
    until: isoOf(status.until),
  };
  status.outbox.push(
    createEvent("dev.unstick.node.suspect.v1", nodeEventId(name, status, tainted ? "tainted" : "suspect"), now, data),
  );
}
