import { KUEUE_TOPOLOGY_KEY } from "../../shared/classifier/nodes/fit.ts";
import { ENGINE_LABELS } from "../../shared/kinds/engines.ts";
import { INSTALL_HOOKS } from "../../shared/kinds/hooks.ts";
import { WRAPPER_LABELS } from "../../shared/kinds/wrapper.ts";
import { KUEUE_KEYS } from "../../shared/kubernetes/objects/kueue-workload.ts";
import type { StringMap } from "../../shared/kubernetes/objects/meta.ts";
import type { Policy } from "../../shared/policy/schema.ts";
import { WORKLOAD_NAME_LABELS } from "../../shared/waits/links/kueue.ts";
import { COSCHEDULER_GROUP, VOLCANO_GROUP } from "../../shared/waits/links/pod-group.ts";
import { PROVISIONER } from "../../shared/waits/links/volume-claim.ts";

// Named one by one: operators also put e-mail addresses and whole templates under their prefixes.
const ADAPTERS_KEYS = new Set([
  ...INSTALL_HOOKS,
  ...ENGINE_LABELS,
  ...WRAPPER_LABELS,
  ...KUEUE_KEYS,
  ...WORKLOAD_NAME_LABELS,
  VOLCANO_GROUP,
  COSCHEDULER_GROUP,
  PROVISIONER,
  "alpha.jobset.sigs.k8s.io/exclusive-topology",
  "batch.kubernetes.io/controller-uid",
  "batch.kubernetes.io/job-completion-index",
  "batch.kubernetes.io/job-index-failure-count",
  "controller-uid",
  "jobset.sigs.k8s.io/job-index",
  "jobset.sigs.k8s.io/jobset-name",
  "jobset.sigs.k8s.io/replicatedjob-name",
  "ray.io/cluster",
  "ray.io/group",
  "ray.io/node-type",
  "spark-role",
  "sparkoperator.k8s.io/app-name",
  "training.kubeflow.org/job-name",
  "training.kubeflow.org/job-role",
  "training.kubeflow.org/replica-index",
  "training.kubeflow.org/replica-type",
  "volcano.sh/job-name",
  "volcano.sh/task-spec",
  "workflows.argoproj.io/node-name",
  "workflows.argoproj.io/workflow",
]);

const isReadByUnstick = (key: string) =>
  ADAPTERS_KEYS.has(key) || KUEUE_TOPOLOGY_KEY.test(key) || key.startsWith("unstick.dev/");

export function labelsNamedBy(policy: Policy): string[] {
  const podLabels = policy.kinds.flatMap(({ podLabel }) => podLabel ?? []);
  return [
    ...policy.publishLabels,
    ...podLabels,
    ...policy.overrides.flatMap(({ match }) => Object.keys(match.labels ?? {})),
  ];
}

/** The labels or annotations that a verdict can depend on. */
export function kept(all: StringMap | null | undefined, also: readonly string[] = []): StringMap | undefined {
  const entries = Object.entries(all ?? {}).filter(([key]) => isReadByUnstick(key) || also.includes(key));
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}
