import type { JobTree } from "../../../shared/kinds/job-tree.ts";
import { PODS } from "../../../shared/kubernetes/objects/resource.ts";
import type { Context } from "../context.ts";
import { stillActive } from "../still-active.ts";
import { type ActionSteps, type ActOf, DONE } from "./action.ts";

/** Deletes exactly the version of the pod that was judged. */
export function replacePod({ pod, graceSeconds }: ActOf<"replace">, tree: JobTree, context: Context): ActionSteps {
  const { cluster, installation } = context;
  const { namespace, name, uid, version, deletedAt } = pod.meta;
  return {
    // No precondition on a pod can say that its job can still afford the deletion.
    async lastCheck() {
      if (deletedAt !== undefined) return undefined;
      const { job, parts } = await stillActive(cluster, tree, installation.policy);
      const uncounted = tree.pods.filter(({ meta }) => meta.deletedAt !== undefined).length;
      return job.canDelete(pod, uncounted, parts).safe ? undefined : { is: "noLongerSafe" };
    },
    async perform() {
      await cluster.write({ verb: "delete", target: { resource: PODS, namespace, name }, uid, version, graceSeconds });
      return DONE;
    },
  };
}
