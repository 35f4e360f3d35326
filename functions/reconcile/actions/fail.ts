import type { Result } from "../../../shared/decision/decision.ts";
import { JOBS } from "../../../shared/kinds/batch-job.ts";
import { barePod } from "../../../shared/kinds/inferred.ts";
import type { Job } from "../../../shared/kinds/job.ts";
import type { JobTree } from "../../../shared/kinds/job-tree.ts";
import { type Cluster, hasStatus } from "../../../shared/kubernetes/api/cluster.ts";
import { parseMeta } from "../../../shared/kubernetes/objects/meta.ts";
import { scrub } from "../../../shared/kubernetes/objects/privacy.ts";
import { PODS } from "../../../shared/kubernetes/objects/resource.ts";
import type { Context } from "../context.ts";
import { type ActionSteps, type ActOf, DONE } from "./action.ts";

/** Writes the job's status. From that write on, any later check can delete the pods and publish the failure. */
export function failJob({ write }: ActOf<"fail">, tree: JobTree, { cluster }: Context): ActionSteps {
  return {
    lastCheck: () => findDependant(tree, cluster),
    perform() {
      const written = cluster.write(write);
      return tree.job.kind.origin === "declared" ? checkDeclaredWrite(written, tree.job) : written.then(() => DONE);
    },
  };
}

/**
 * A bare pod may be a driver, whose work is done by pods and Jobs that count as no part of it. Only a pod whose program
 * has run can have made any, which spares most pods these lists.
 */
async function findDependant({ job, pods }: JobTree, cluster: Cluster): Promise<Result | undefined> {
  const hasRun = pods.some(({ containers }) => containers.some(({ state, last }) => state.is !== "waiting" || last));
  if (job.kind !== barePod || !hasRun) return undefined;
  const { namespace, uid } = job.ref;
  for (const resource of [PODS, JOBS]) {
    const all = await cluster.list(resource, { namespace, metadataOnly: true }, parseMeta);
    const owned = all.find(({ owner, firstOwner }) => (owner ?? firstOwner)?.uid === uid);
    if (owned) return { is: "impossible", why: `the pod owns ${resource.kind} ${owned.name}, which may be at work` };
  }
  return undefined;
}

/** A CRD may refuse the declared write, have no status to take it, or drop the field without a word. */
async function checkDeclaredWrite(written: Promise<unknown>, { kind }: Job): Promise<Result> {
  const mismatch = (how: string): Result => ({
    is: "impossible",
    why: `the kind's declaration does not fit its CRD (see unstick doctor): ${how}`,
  });
  try {
    return kind.parse(await written).state.is === "failed" ? DONE : mismatch("the API server dropped the write");
  } catch (error) {
    if (!hasStatus(error, 404, 422)) throw error;
    return mismatch(scrub(error.message, 300));
  }
}
