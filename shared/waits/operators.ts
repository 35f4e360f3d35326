import type { StringMap } from "../kubernetes/objects/meta.ts";
import { type Pod, parsePod } from "../kubernetes/objects/pod.ts";
import { describeExit, isLive, latestRun } from "../kubernetes/objects/pod-facts.ts";
import { groupOf, PODS, type Resource } from "../kubernetes/objects/resource.ts";
import { ASK_ADMIN, kubectl } from "./link.ts";
import type { Reader } from "./reader.ts";

export interface Operator {
  name: string;
  /** A label of its pods in the project's own manifests. A site may have changed it, so finding no pod proves nothing. */
  label?: string;
  /** What else keeps it from a job, although it runs. */
  alsoCheck?: string;
}

/** By API version, or else by API group. */
const OPERATORS: Record<string, Operator> = {
  batch: { name: "kube-controller-manager", label: "component=kube-controller-manager" },
  "kubeflow.org/v1": {
    name: "Kubeflow's training-operator",
    label: "control-plane=kubeflow-training-operator",
    alsoCheck: "its --namespace and --enable-scheme flags",
  },
  "kubeflow.org/v2beta1": { name: "mpi-operator", label: "app=mpi-operator", alsoCheck: "its --namespace flag" },
  "kubeflow.org/v1beta1": { name: "katib-controller", label: "katib.kubeflow.org/component=controller" },
  "trainer.kubeflow.org": { name: "kubeflow-trainer-controller-manager", label: "app.kubernetes.io/name=trainer" },
  "jobset.x-k8s.io": { name: "jobset-controller-manager", label: "app.kubernetes.io/name=jobset" },
  "batch.volcano.sh": { name: "volcano-controllers", label: "app=volcano-controller" },
  "ray.io": {
    name: "kuberay-operator",
    label: "app.kubernetes.io/component=kuberay-operator",
    alsoCheck: "its --watch-namespace flag",
  },
  "sparkoperator.k8s.io": {
    name: "spark-operator",
    label: "app.kubernetes.io/name=spark-operator",
    alsoCheck: "its --namespaces flag (spark.jobNamespaces in its chart)",
  },
  "argoproj.io": {
    name: "Argo's workflow-controller",
    label: "app=workflow-controller",
    alsoCheck: "its --namespaced and --managed-namespace flags, and its instanceID",
  },
};

export const KUEUE: Operator = { name: "kueue-controller-manager", label: "app.kubernetes.io/name=kueue" };

/** By a pod's schedulerName. */
const SCHEDULERS: Record<string, Operator> = {
  "default-scheduler": { name: "kube-scheduler", label: "component=kube-scheduler" },
  volcano: { name: "volcano-scheduler", label: "app=volcano-scheduler" },
  yunikorn: { name: "yunikorn-scheduler", label: "app=yunikorn" },
};

const rowOf = (table: Record<string, Operator>, key: string) => (Object.hasOwn(table, key) ? table[key] : undefined);

export const operatorOf = ({ apiVersion, kind }: Pick<Resource, "apiVersion" | "kind">): Operator =>
  rowOf(OPERATORS, apiVersion) ?? rowOf(OPERATORS, groupOf(apiVersion)) ?? { name: `the operator of ${kind}` };

export const schedulerNamed = (name: string): Operator =>
  rowOf(SCHEDULERS, name) ?? { name: `a scheduler named ${name}` };

const LABELS = [...Object.values(OPERATORS), ...Object.values(SCHEDULERS), KUEUE].flatMap(({ label }) => label ?? []);

export const isOperatorsPod = (labels: StringMap) =>
  Object.entries(labels).some((entry) => LABELS.includes(entry.join("=")));

export const logCommand = ({ label }: Operator) =>
  label ? ` Find its pod with: ${kubectl("get", "pods", "-A", "-l", label)}` : "";

/** The reason and the remedy if the operator has pods, and none of them works. */
export async function findOutage({ name, label }: Operator, reader: Reader) {
  const found = label ? await reader.listEverywhere(PODS, { labels: [label], cached: true, limit: 10 }, parsePod) : [];
  const pods = found.filter(isLive);
  const [pod] = pods;
  if (!pod || !pods.every(faultOf)) return undefined;
  const { namespace, name: podName } = pod.meta;
  return {
    reason: `${name} is down: its pod ${namespace}/${podName} ${faultOf(pod)}`,
    remedy: `${ASK_ADMIN} to repair ${name}. The job itself needs no change. See: ${kubectl("describe", "pod", podName, "-n", namespace)}`,
  };
}

function faultOf({ node, containers }: Pod): string | undefined {
  if (!node) return "has no node";
  const broken = containers.find(({ role, state, unready }) => role === "main" && (unready || state.is !== "running"));
  if (!broken) return undefined;
  const run = latestRun(broken);
  const state = (broken.state.is === "waiting" && broken.state.reason) || "not ready";
  return `is ${state}${run ? `, and last ${describeExit(run)}` : ""}`;
}
