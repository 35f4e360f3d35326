import type { ApiCluster } from "../../shared/kubernetes/api/api-cluster.ts";
import { isClusterScoped, PODS, type Resource } from "../../shared/kubernetes/objects/resource.ts";
import type { ReadOnlyCluster } from "../../shared/waits/reader.ts";
import { sourceOf } from "../../shared/waits/sources.ts";
import type { Inventory } from "../../simulator/scan/inventory.ts";

/** Lists Workloads, PodGroups or claims when the first job needs one, so that a scan still lists each resource once at most. */
export function listOnDemand(
  cluster: ApiCluster,
  namespace: string | undefined,
  inventory: Inventory,
): ReadOnlyCluster {
  const lists = new Map<unknown, Promise<unknown[]>>();
  function once(key: unknown, list: () => Promise<unknown[]>): Promise<unknown[]> {
    const listing = lists.get(key) ?? list();
    lists.set(key, listing);
    return listing;
  }
  async function load(resource: Resource) {
    const query = { namespace: isClusterScoped(resource) ? undefined : namespace };
    if (sourceOf(resource))
      await once(resource, () => cluster.list(resource, query, (one) => inventory.add(resource, one)));
    return inventory.cluster;
  }
  return {
    get: async (target) => (await load(target.resource)).get(target),
    async list(resource, query, parse) {
      if (resource !== PODS) return (await load(resource)).list(resource, query, parse);
      // An operator's pods, which are in another namespace.
      return (await once(`${query.labels}`, () => cluster.list(PODS, query, (pod) => pod))).map(parse);
    },
  };
}
