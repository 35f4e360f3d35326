import type { NodeChangedEvent } from "../../../events/node.ts";
import { readControlLease, reserveQuarantine } from "../../../shared/incident/control-lease.ts";
import { type NodeIncident, parseNodeIncident, saveNodeIncident } from "../../../shared/incident/node-incident.ts";
import { recentlyPrinted, republished } from "../../../shared/incident/printed.ts";
import { hasStatus, readObject } from "../../../shared/kubernetes/api/cluster.ts";
import { type Node, parseNode, quarantineWrite } from "../../../shared/kubernetes/objects/node.ts";
import { scrub } from "../../../shared/kubernetes/objects/privacy.ts";
import { NODE_INCIDENTS, NODES } from "../../../shared/kubernetes/objects/resource.ts";
import { settingsFor } from "../../../shared/policy/settings.ts";
import { DAY, MINUTE } from "../../../shared/runtime/duration.ts";
import type { Context } from "../context.ts";
import { keepForRoutes } from "../keep-for-routes.ts";
import {
  backedOff,
  decideNode,
  type NodeDecision,
  type NodeInputs,
  RETRY_AFTER,
  withQuarantine,
} from "./decide-node.ts";
import { readPodsOn, verify } from "./verify.ts";

type Change = NodeChangedEvent["data"];

/** One check of a node: read, decide, apply. Each step is safe to repeat. */
export async function reconcileNode(change: Change, context: Context): Promise<void> {
  const { cluster, installation } = context;
  const inputs = await read(change, context);
  let decision = decideNode(inputs);
  while ("needs" in decision) {
    if (decision.needs === "pause") inputs.paused = (await readControlLease(cluster, installation.home)).paused;
    else inputs.nodes = (await context.allNodes()) ?? [];
    decision = decideNode(inputs);
  }
  const incident = await applyTaint(decision, inputs, context);
  if (incident) await saveAndPublish(incident, context);
}

async function read(change: Change, context: Context): Promise<NodeInputs> {
  const { cluster, installation } = context;
  const { name } = change.node;
  const rights = await context.rights();
  const incident = rights.nodeIncidents
    ? await readObject(cluster, { resource: NODE_INCIDENTS, name }, parseNodeIncident)
    : undefined;
  const node = rights.nodes ? await readObject(cluster, { resource: NODES, name }, parseNode) : undefined;

  const now = context.now();
  const { contact, facts = { failures: [], successes: [], clusterSince: 0 } } = change;
  const mayBeStale = contact?.interrupted && now - Date.parse(contact.since) < MINUTE;
  const claimed = rights.nodeIncidents && !mayBeStale ? facts : { ...facts, failures: [], successes: [] };
  const named = [
    ...claimed.failures,
    ...claimed.successes.filter((success) => success.node === name),
    ...(incident?.status.state === "Suspect" ? incident.status.jobs : []),
  ];
  const namespaces = named.map(({ job }) => job.namespace);
  const pods = await readPodsOn(cluster, name, namespaces);
  const settings = settingsFor(installation.policy, []);
  return {
    name,
    node,
    readsNodes: rights.nodes,
    grace: settings.respondTo("NodeFault").grace,
    clearedAt: incident?.status.clearedAt ?? 0,
    now,
    change,
    installation,
    incident,
    pods,
    facts: await verify(cluster, name, claimed, pods, settings),
  };
}

/** Resolves to the incident to keep, which says so if the taint could not be set or removed. */
async function applyTaint({ incident, taint }: NodeDecision, inputs: NodeInputs, context: Context) {
  const { cluster, installation } = context;
  const { name, now } = inputs;
  if (!taint) return incident;
  if (taint.verb === "remove") {
    const refusal = await writeTaint(taint.node, false, context);
    const open = inputs.incident;
    if (!refusal || open?.status.state !== "Suspect") return incident;
    // The node is not cleared while it has the taint.
    const why = `the taint could not be removed: ${refusal}`;
    return withQuarantine(open, { state: "tainted", why }, inputs, now + 5 * RETRY_AFTER);
  }

  const { pending } = taint;
  const held = (why: string) => withQuarantine(pending, { state: "held", why }, inputs, backedOff(pending, now));
  const objection = await reserveQuarantine(cluster, installation.home, name, taint.objection, now);
  if (objection) return held(objection);
  // No taint exists without an incident that will end it.
  await save(pending, now + RETRY_AFTER, context);
  const refusal = await writeTaint(taint.node, true, context);
  return refusal ? held(`the taint was refused: ${refusal}`) : incident && { ...incident, stored: pending.stored };
}

/** Resolves to the API server's reason if it refuses. */
async function writeTaint(node: Node, on: boolean, { cluster, log }: Context): Promise<string | undefined> {
  try {
    await cluster.write(quarantineWrite(node, on));
    log.info({ node: node.name }, on ? "tainted a node" : "removed the taint from a node");
    return undefined;
  } catch (error) {
    if (!hasStatus(error, 400, 403, 422)) throw error;
    if (!on) log.warn({ node: node.name, reason: error.message }, "cannot remove the taint: run unstick nodes release");
    return scrub(error.message, 300);
  }
}

async function saveAndPublish(incident: NodeIncident, context: Context): Promise<void> {
  const { cluster, installation } = context;
  const { node, status, stored } = incident;
  const now = context.now();
  if (!context.onlyPrints) {
    const events = [...recentlyPrinted(status.printed, now), ...status.outbox];
    status.outbox = events.map((event) => republished(event, { cluster: installation.cluster }));
    status.printed = undefined;
  }
  const keptUntil = (status.clearedAt ?? now) + installation.policy.retention;
  const nextCheckAt = status.state === "Suspect" ? status.nextCheckAt : keptUntil;
  if (status.state === "Cleared" && keptUntil <= now && stored && status.outbox.length === 0) {
    keepForRoutes(status, [], context);
    if (status.undelivered) return save(incident, now + DAY, context);
    await cluster.write({ verb: "delete", target: { resource: NODE_INCIDENTS, name: node.name }, ...stored });
    return;
  }
  if (status.outbox.length > 0) {
    await save(incident, now + RETRY_AFTER, context);
    await context.nodePublisher?.publish([...status.outbox]);
    keepForRoutes(status, status.outbox.splice(0), context);
  }
  await save(incident, nextCheckAt, context);
}

function save(incident: NodeIncident, nextCheckAt: number, { cluster }: Context): Promise<void> {
  incident.status.nextCheckAt = nextCheckAt;
  return saveNodeIncident(cluster, incident);
}
