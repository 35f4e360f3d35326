import type { Declarations } from "../../shared/kinds/registry.ts";
import type { ApiCluster } from "../../shared/kubernetes/api/api-cluster.ts";
import { discoverKinds, served } from "../../shared/kubernetes/api/discovery.ts";
import {
  EVENTS,
  isClusterScoped,
  NAMESPACES,
  NODE_INCIDENTS,
  NODES,
  PODS,
  qualifiedName,
  type Resource,
} from "../../shared/kubernetes/objects/resource.ts";
import { UserError } from "../../shared/runtime/errors.ts";
import { Inventory, WITHOUT_EVENTS } from "../../simulator/scan/inventory.ts";
import { FORBIDDEN, inScope, readNamespace, unlessForbidden } from "../connect.ts";
import { listNodeIncidents } from "../nodes/node-incidents.ts";
import { startProgress } from "../output/progress.ts";
import { counted } from "../output/text.ts";
import { listOnDemand } from "./linked-objects.ts";

/** One paged list of each resource, however many jobs there are. Only the list of pods is required. */
export async function listCluster(
  cluster: ApiCluster,
  namespace: string | undefined,
  policy: Declarations,
): Promise<Inventory> {
  const inventory = new Inventory(policy);
  inventory.links = listOnDemand(cluster, namespace, inventory);
  const progress = startProgress();
  let read = 0;
  const list = async (resource: Resource) => {
    const query = {
      namespace: isClusterScoped(resource) ? undefined : namespace,
      metadataOnly: resource === NAMESPACES,
    };
    const listed = cluster.list(resource, query, (object) => {
      inventory.add(resource, object);
      read++;
      progress.update(() => `Listing ${resource.plural}: ${counted(read, "object")} so far`);
    });
    if ((await unlessForbidden(listed)) !== FORBIDDEN) inventory.complete.add(resource);
    return inventory.complete.has(resource);
  };
  const readNamespaces = async () => {
    if (namespace === undefined) return list(NAMESPACES);
    const own = await readNamespace(cluster, namespace);
    if (own !== FORBIDDEN) inventory.add(NAMESPACES, own);
    return own !== FORBIDDEN;
  };
  const readNodeIncidents = async () => {
    if ((await served(cluster, [NODE_INCIDENTS])).length === 0) return;
    const { incidents, forbidden, unseen } = await listNodeIncidents(cluster);
    if (forbidden) return;
    inventory.nodeIncidents = incidents;
    inventory.unseen.push(...unseen);
  };

  try {
    const [kinds, hasNamespaces] = await Promise.all([discoverKinds(cluster, policy), readNamespaces()]);
    const resources = kinds.map(({ resource }) => resource);
    await Promise.all([...[PODS, NODES, ...resources].map(list), readNodeIncidents()]);
    if (!inventory.complete.has(PODS)) {
      throw new UserError(`You may not list pods ${inScope(namespace)}`, "Pass -n with a namespace where you may.");
    }
    // After the pods, so that the Events of pods which belong to no job can be dropped as they come.
    inventory.hasEvents = await list(EVENTS);
    inventory.now = Date.now();

    const refused = resources.filter((resource) => !inventory.complete.has(resource)).map(qualifiedName);
    const { unseen } = inventory;
    if (refused.length > 0)
      unseen.push(`You may not list ${refused.join(", ")}, so only the pods of such jobs are checked.`);
    if (!inventory.hasEvents) unseen.push(`You may not list events, so ${WITHOUT_EVENTS}.`);
    if (!hasNamespaces) unseen.push("You may not read namespaces, so an unstick.dev/mode label on one is not seen.");
    return inventory;
  } finally {
    progress.clear();
  }
}
