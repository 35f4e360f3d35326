import { stampOf } from "../../../shared/kubernetes/objects/meta.ts";
import { ASSUMED } from "./assumptions.ts";
import type { Container, Node, Pod, Run } from "./state.ts";
import type { Submission } from "./workload.ts";

const POOL_LABEL = "eks.amazonaws.com/nodegroup";
const INDEX_LABEL = "batch.kubernetes.io/job-completion-index";

const stampIf = (time: number | undefined) => (time === undefined ? undefined : stampOf(time));
const labelsOf = ({ name }: Submission) => ({ "batch.kubernetes.io/controller-uid": name });

export const condition = (type: string, status: string, at: number, reason?: string, message?: string) => ({
  type,
  status,
  lastTransitionTime: stampOf(at),
  reason,
  message,
});

export function nodeObject(node: Node, taints: object[]) {
  const { name, pool, power, readyChangedAt } = node;
  const capacity = { cpu: "96", memory: "1000Gi", pods: "110", "nvidia.com/gpu": `${ASSUMED.gpusPerNode}` };
  const labels = { "kubernetes.io/hostname": name, "node.kubernetes.io/instance-type": "gpu", [POOL_LABEL]: pool.name };
  const ready =
    power === "unreachable"
      ? condition("Ready", "Unknown", readyChangedAt, "NodeStatusUnknown")
      : condition("Ready", "True", readyChangedAt, "KubeletReady");
  return {
    apiVersion: "v1",
    kind: "Node",
    metadata: { name, uid: name, creationTimestamp: stampOf(node.createdAt), labels },
    spec: { unschedulable: node.cordons.size > 0, taints },
    status: {
      capacity,
      allocatable: capacity,
      conditions: [ready],
      images: node.images.map((image) => ({ names: [image], sizeBytes: 9e9 })),
      nodeInfo: { bootID: `${name}-boot-${node.boots}` },
    },
  };
}

function podSpec({ image, gpus, pool, restartPolicy }: Submission) {
  const resources = { limits: { "nvidia.com/gpu": `${gpus}` }, requests: { "nvidia.com/gpu": `${gpus}` } };
  return {
    restartPolicy,
    nodeSelector: { [POOL_LABEL]: pool.name },
    terminationGracePeriodSeconds: 30,
    containers: [{ name: "main", image, imagePullPolicy: "IfNotPresent", resources }],
  };
}

export function jobObject(job: Submission) {
  const { name, team, pods, at, backoffLimit } = job;
  const rules = [{ action: "Ignore", onPodConditions: [{ type: "DisruptionTarget", status: "True" }] }];
  return {
    apiVersion: "batch/v1",
    kind: "Job",
    metadata: { name, namespace: team, uid: name, creationTimestamp: stampOf(at) },
    spec: {
      parallelism: pods,
      completions: pods,
      completionMode: "Indexed",
      backoffLimit,
      suspend: false,
      podReplacementPolicy: job.ignoresDisruptions ? "Failed" : "TerminatingOrFailed",
      podFailurePolicy: job.ignoresDisruptions ? { rules } : undefined,
      selector: { matchLabels: labelsOf(job) },
      template: { metadata: { labels: labelsOf(job) }, spec: podSpec(job) },
    },
    status: {},
  };
}

export function podObject(pod: Pod) {
  const { name, job, bound, deletedAt, avoids } = pod;
  const matchFields = avoids.map((node) => ({ key: "metadata.name", operator: "NotIn", values: [node] }));
  const nodeAffinity = { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [{ matchFields }] } };
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: {
      name,
      namespace: job.spec.team,
      uid: name,
      creationTimestamp: stampOf(pod.createdAt),
      // The API server stamps the end of the grace period.
      deletionTimestamp: stampIf(deletedAt && deletedAt + 30_000),
      deletionGracePeriodSeconds: deletedAt && 30,
      labels: { ...labelsOf(job.spec), [INDEX_LABEL]: `${pod.index}` },
      ownerReferences: [
        { apiVersion: "batch/v1", kind: "Job", name: job.spec.name, uid: job.spec.name, controller: true },
      ],
    },
    spec: {
      ...podSpec(job.spec),
      nodeName: bound?.node.name,
      affinity: avoids.length > 0 ? { nodeAffinity } : undefined,
    },
    status: bound ? boundStatus(pod, bound.node, bound.at) : pendingStatus(pod),
  };
}

function pendingStatus({ unschedulable }: Pod) {
  const { since, message } = unschedulable ?? {};
  return {
    phase: "Pending",
    conditions: since && [condition("PodScheduled", "False", since, "Unschedulable", message)],
  };
}

function boundStatus(pod: Pod, node: Node, boundAt: number) {
  const { container, lastRun, sandboxAt, disruption, refusal } = pod;
  const running = container.is === "running";
  const changedAt = running ? container.startedAt : ((endOf(container) ?? lastRun)?.finishedAt ?? boundAt);
  const ready = (type: string) =>
    running ? condition(type, "True", changedAt) : condition(type, "False", changedAt, "ContainersNotReady");
  const status = {
    name: "main",
    image: pod.job.spec.image,
    restartCount: pod.restarts,
    ready: running,
    started: running,
    state: stateOf(container),
    lastState: lastRun ? terminated(lastRun) : {},
  };
  return {
    phase: phaseOf(pod),
    startTime: stampOf(boundAt),
    reason: refusal && "UnexpectedAdmissionError",
    message: refusal && `Pod was rejected: ${refusal}`,
    conditions: [
      ...(disruption ? [condition("DisruptionTarget", "True", pod.deletedAt ?? changedAt, disruption)] : []),
      condition("PodReadyToStartContainers", sandboxAt ? "True" : "False", sandboxAt ?? boundAt),
      condition("Initialized", "True", boundAt),
      running && node.power === "unreachable" ? condition("Ready", "False", node.readyChangedAt) : ready("Ready"),
      ready("ContainersReady"),
      condition("PodScheduled", "True", boundAt),
    ],
    containerStatuses: [status],
  };
}

export const endOf = (container: Container) => (container.is === "terminated" ? container.run : undefined);

function phaseOf(pod: Pod): string {
  const { container, lastRun, job } = pod;
  if (container.is === "waiting") return lastRun ? "Running" : "Pending";
  if (container.is === "running" || job.pods.has(pod)) return "Running";
  return container.run.exitCode === 0 ? "Succeeded" : "Failed";
}

function stateOf(container: Container) {
  if (container.is === "terminated") return terminated(container.run);
  if (container.is === "running") return { running: { startedAt: stampOf(container.startedAt) } };
  return { waiting: { reason: container.reason, message: container.message } };
}

const terminated = ({ exitCode, reason, message, startedAt = 0, finishedAt }: Run) => ({
  terminated: { exitCode, reason, message, startedAt: stampOf(startedAt), finishedAt: stampOf(finishedAt) },
});
