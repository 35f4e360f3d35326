import type { JobRef } from "../../../events/envelope.ts";
import { inferredJobOf, isPod } from "../../kinds/inferred.ts";
import { type Declarations, kindOf } from "../../kinds/registry.ts";
import type { Owner } from "../objects/meta.ts";
import { parseWholePod } from "../objects/placement.ts";
import type { Pod } from "../objects/pod.ts";
import { PODS } from "../objects/resource.ts";
import type { Cluster, Query } from "./cluster.ts";

/**
 * The pods of a job of no known kind, or else the job of a known kind that its pod belongs to. The only right needed is to
 * list pods. `podsBy` is the label that holds the owner's name, or empty for none. A bare pod without it is its own job.
 */
export async function readInferredPods(
  cluster: Cluster,
  ref: JobRef,
  policy: Declarations,
  podsBy: string | undefined,
): Promise<{ pods: Pod[]; knownOwner?: Owner }> {
  const list = (query: Query) => cluster.list(PODS, { ...query, namespace: ref.namespace }, parseWholePod);
  const named = isPod(ref) ? await list({ fields: { "metadata.name": ref.name } }) : [];
  const owner = named.find(({ meta }) => meta.uid === ref.uid)?.meta.owner;
  if (owner && kindOf(owner, policy)?.podsOwnPods) return { pods: [], knownOwner: owner };
  const others =
    isPod(ref) && podsBy === undefined ? [] : await list({ labels: podsBy ? [`${podsBy}=${ref.name}`] : [] });
  const all = new Map([...named, ...others].map((pod) => [pod.meta.uid, pod]));
  const isOwn = (pod: Pod) => {
    const job = inferredJobOf(pod, policy);
    return job?.uid === ref.uid && job.kind === ref.kind;
  };
  return { pods: [...all.values()].filter(isOwn) };
}
