import type { JobRef } from "../../events/envelope.ts";
import type { Crash } from "../../shared/crashes/crash.ts";
import type { ApiCluster } from "../../shared/kubernetes/api/api-cluster.ts";
import type { Policy } from "../../shared/policy/schema.ts";
import { type Assessment, assess } from "../../simulator/scan/assess.ts";
import type { Inventory } from "../../simulator/scan/inventory.ts";
import { isStillSuspect, suspectOf } from "../../simulator/scan/suspect-node.ts";
import { listCluster } from "../scan/list-cluster.ts";
import { lookForHangs } from "../scan/look-for-hangs.ts";

/** A namespace as it is now. It is scanned once, and only if this is called. */
export type Present = () => Promise<{ inventory: Inventory; assessments: Assessment[]; policy: Policy }>;

export function presentIn(cluster: ApiCluster, namespace: string, policy: Policy): Present {
  let scanned: ReturnType<Present> | undefined;
  return () => {
    scanned ??= listCluster(cluster, namespace, policy).then(async (inventory) => {
      await lookForHangs(cluster, namespace, inventory, policy);
      return { inventory, assessments: await assess(inventory, policy, suspectsIn(inventory)), policy };
    });
    return scanned;
  };
}

const suspectsIn = ({ nodeIncidents }: Inventory) => nodeIncidents?.map(suspectOf).filter(isStillSuspect);

/** What a log says of a crash changes the plan. */
export async function assessWithCrash(present: Present, { uid }: JobRef, crash: Crash) {
  const { inventory, policy } = await present();
  const assessments = await assess(inventory, policy, suspectsIn(inventory), new Map([[uid, crash]]));
  return assessments.find(({ job }) => job.uid === uid);
}
