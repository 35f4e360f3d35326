import { batchJob } from "../../shared/kinds/batch-job.ts";
import type { Kind } from "../../shared/kinds/job.ts";
import { RUN_POLICY_SUSPEND } from "../../shared/kinds/kubeflow.ts";
import { KINDS } from "../../shared/kinds/registry.ts";
import { ACTIVE_FIELD, WORKLOADS } from "../../shared/kubernetes/objects/kueue-workload.ts";
import { FIELD_MANAGER } from "../../shared/kubernetes/objects/managed-fields.ts";
import { groupOf, qualifiedName, type Resource } from "../../shared/kubernetes/objects/resource.ts";
import { AVOIDED_NODES } from "../../shared/requeue/avoid-nodes.ts";
import { REQUEUED } from "../../shared/requeue/mark.ts";
import { groupBy } from "../../shared/runtime/group-by.ts";

export const REQUEUE_KEYS = { mark: REQUEUED, avoided: AVOIDED_NODES, manager: FIELD_MANAGER };

const TEMPLATES: Record<string, string> = { jobs: "one", kubeflow: "perRole" };

function groupFor(kind: Kind): string {
  if (kind === batchJob) return "jobs";
  return kind.suspendField === RUN_POLICY_SUSPEND ? "kubeflow" : "others";
}

function named(resources: Resource[]) {
  const distinct = new Map(resources.map((resource) => [qualifiedName(resource), resource]));
  return Array.from(distinct.values(), ({ apiVersion, plural }) => ({ group: groupOf(apiVersion), name: plural }));
}

/** What each of the chart's requeue policies covers: the field, the value that suspends, and where pod templates are. */
export function suspendableResources() {
  const kinds = KINDS.filter(({ suspendField }) => suspendField);
  const jobs = Array.from(groupBy(kinds, groupFor), ([name, alike]) => ({
    name,
    resources: named(alike.map(({ resource }) => resource)),
    field: [...(alike[0]?.suspendField ?? [])],
    value: true,
    templates: TEMPLATES[name],
  }));
  return [...jobs, { name: "workloads", resources: named([WORKLOADS]), field: ACTIVE_FIELD, value: false }];
}
