import { type JobTree, stateOf } from "../../shared/kinds/job-tree.ts";
import type { Declarations } from "../../shared/kinds/registry.ts";
import { ApiError, type Cluster } from "../../shared/kubernetes/api/cluster.ts";
import { readOwnerChain, readParts } from "../../shared/kubernetes/api/read-snapshot.ts";

/**
 * A job is read before its pods. A pod that is missing may have gone in between, counted as a failure or taken down
 * with its job, and only the job's status says so. This reads the job again, and throws a conflict if it is over.
 */
export async function stillActive(
  cluster: Cluster,
  { job: known, parts }: JobTree,
  policy: Declarations,
): Promise<Pick<JobTree, "job" | "parts">> {
  const { ref, kind } = known;
  if (kind.origin === "inferred") return { job: known, parts };
  const job = (await readOwnerChain(cluster, ref, policy))?.job;
  const fresh = job && { job, parts: await readParts(cluster, job) };
  if (!fresh || stateOf(fresh).is !== "active") throw new ApiError(409, `${ref.kind} ${ref.name} is no longer active`);
  return fresh;
}
