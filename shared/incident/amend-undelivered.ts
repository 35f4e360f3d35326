import { isNodeEvent, type OutboundEvent } from "../../events/outbound.ts";
import type { Cluster } from "../kubernetes/api/cluster.ts";
import { retryOnConflict } from "../kubernetes/api/retry-on-conflict.ts";
import { INCIDENTS, NODE_INCIDENTS, type Resource, type Target } from "../kubernetes/objects/resource.ts";
import { incidentName, parseIncident, saveIncident } from "./incident.ts";
import { parseNodeIncident, saveNodeIncident } from "./node-incident.ts";
import type { Undelivered } from "./undelivered.ts";

/** The incident in which an undelivered event is stored. */
export const incidentOfEvent = (event: OutboundEvent): Target =>
  isNodeEvent(event)
    ? { resource: NODE_INCIDENTS, name: event.data.node.name }
    : { resource: INCIDENTS, namespace: event.data.job.namespace, name: incidentName(event.data.job) };

export const undeliveredIn = (resource: Resource, object: unknown): Undelivered[] =>
  (resource === INCIDENTS ? parseIncident : parseNodeIncident)(object).status.undelivered ?? [];

/** Gives each of an incident's undelivered events the routes that `change` returns. An event with none is dropped. */
export async function amendUndelivered(
  cluster: Cluster,
  target: Target,
  change: (entry: Undelivered) => Undelivered["routes"],
): Promise<void> {
  function amend<Event extends OutboundEvent>(status: { undelivered?: Undelivered<Event>[] }): boolean {
    const before = status.undelivered ?? [];
    const after = before
      .map((entry) => ({ ...entry, routes: change(entry) }))
      .filter(({ routes }) => routes.length > 0);
    status.undelivered = after.length > 0 ? after : undefined;
    return JSON.stringify(after) !== JSON.stringify(before);
  }

  await retryOnConflict(async () => {
    const object = await cluster.get(target);
    if (!object) return;
    if (target.resource === INCIDENTS) {
      const incident = parseIncident(object);
      if (amend(incident.status)) await saveIncident(cluster, incident);
    } else {
      const incident = parseNodeIncident(object);
      if (amend(incident.status)) await saveNodeIncident(cluster, incident);
    }
  });
}
