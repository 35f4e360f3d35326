import type { ApiCluster } from "../../shared/kubernetes/api/api-cluster.ts";
import type { Policy } from "../../shared/policy/schema.ts";
import { type Assessment, assess } from "../../simulator/scan/assess.ts";
import type { Inventory } from "../../simulator/scan/inventory.ts";
import { unlessRefused } from "../connect.ts";
import { listCluster } from "../scan/list-cluster.ts";

export interface Scan {
  inventory: Inventory;
  assessments: Assessment[];
}

/** A scan of each namespace, or of all at once. One whose pods may not be listed is left out. */
export async function scanNamespaces(
  cluster: ApiCluster,
  namespaces: string[] | undefined,
  policy: Policy,
): Promise<Scan[]> {
  const scans = await Promise.all(
    (namespaces ?? [undefined]).map(async (namespace) => {
      const inventory = await unlessRefused(listCluster(cluster, namespace, policy));
      return inventory ? [{ inventory, assessments: await assess(inventory, policy) }] : [];
    }),
  );
  return scans.flat();
}
