import { JOBS } from "../../shared/kinds/batch-job.ts";
import { barePod } from "../../shared/kinds/inferred.ts";
import type { JobTree } from "../../shared/kinds/job-tree.ts";
import type { Cluster } from "../../shared/kubernetes/api/cluster.ts";
import { parseMeta } from "../../shared/kubernetes/objects/meta.ts";
import { PODS } from "../../shared/kubernetes/objects/resource.ts";

/**
 * A bare pod may be a driver, whose work is done by pods and Jobs that count as no part of it. Only one whose program has
 * run can have made any, which spares most doomed pods these lists.
 */
export async function whySpared({ job, pods }: JobTree, cluster: Cluster): Promise<string | undefined> {
  const hasRun = pods.some(({ containers }) => containers.some(({ state, last }) => state.is !== "waiting" || last));
  if (job.kind !== barePod || !hasRun) return undefined;
  const { namespace, uid } = job.ref;
  for (const resource of [PODS, JOBS]) {
    const all = await cluster.list(resource, { namespace, metadataOnly: true }, parseMeta);
    const owned = all.find(({ owner, firstOwner }) => (owner ?? firstOwner)?.uid === uid);
    if (owned) return `it owns ${resource.kind} ${owned.name}, which may be at work`;
  }
  return undefined;
}
