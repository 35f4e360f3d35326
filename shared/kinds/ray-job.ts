import * as z from "zod";
import { count, flag, labelsSchema, metadataSchema, stampOf, text, timeOf } from "../kubernetes/objects/meta.ts";
import type { Pod } from "../kubernetes/objects/pod.ts";
import { isLive, runningSince } from "../kubernetes/objects/pod-facts.ts";
import type { Write } from "../kubernetes/objects/resource.ts";
import { failInnerJobs, JOBS, ownerAmong } from "./batch-job.ts";
import { conditionsSchema, holds } from "./conditions.ts";
import {
  defineKind,
  isManagedElsewhere,
  replicaAt,
  SPEC_SUSPEND,
  statusPatch,
  statusPermission,
  unsafe,
} from "./define.ts";
import type { Expectation, Job, JobState, Replica } from "./job.ts";
import { failureWithoutMessage } from "./signature.ts";

const RAY_JOBS = { apiVersion: "ray.io/v1", kind: "RayJob", plural: "rayjobs" };
const RAY_CLUSTERS = { apiVersion: "ray.io/v1", kind: "RayCluster", plural: "rayclusters" };

function replicaOf({ meta: { labels } }: Pod): Replica {
  const type = labels["ray.io/node-type"];
  return replicaAt(type === "worker" ? (labels["ray.io/group"] ?? type) : (type ?? "submitter"), undefined);
}

const isWorker = (pod: Pod) => pod.meta.labels["ray.io/node-type"] === "worker";

/** Only a cluster that a RayJob owns is ever a part, so a shared one is never judged or deleted. */
export const rayCluster = defineKind({
  resource: RAY_CLUSTERS,
  level: "part",
  writes: [],
  schema: z.object({
    metadata: metadataSchema,
    spec: z.object({
      workerGroupSpecs: z
        .array(z.object({ groupName: text, replicas: count, minReplicas: count, numOfHosts: count, suspend: flag }))
        .nullish(),
    }),
    status: z.object({ state: text, conditions: conditionsSchema }).nullish(),
  }),
  read({ spec, status }, meta) {
    // Its Events are a series that is rewritten only every half hour. This condition holds throughout.
    const failure = holds(status?.conditions, "ReplicaFailure");
    const refused = failure?.reason?.includes("Create") ? failure : undefined;
    const groups = (spec.workerGroupSpecs ?? []).filter(({ suspend }) => !suspend);
    return {
      state: { is: "active" },
      podLabels: { "ray.io/cluster": meta.name },
      expectedPods: groups.reduce((sum, group) => sum + (group.replicas ?? 0), 1),
      expects: { pods: groups.reduce((sum, group) => sum + (group.minReplicas ?? 0) * (group.numOfHosts ?? 1), 1) },
      refusal: refused && { message: refused.message ?? "", since: timeOf(refused.lastTransitionTime) },
      tolerates: (lost, remaining) =>
        lost.every(isWorker) &&
        groups.every(
          ({ groupName, minReplicas }) =>
            remaining.filter((pod) => replicaOf(pod).role === groupName).length >= (minReplicas ?? 0),
        ),
      canDelete(pod) {
        if (!isWorker(pod)) return unsafe("losing its head can fail a RayJob");
        const hosts = groups.find(({ groupName }) => groupName === replicaOf(pod).role)?.numOfHosts ?? 1;
        return hosts > 1 ? unsafe("the operator would delete the other hosts of its replica too") : { safe: true };
      },
    };
  },
});

const schema = z.object({
  metadata: metadataSchema,
  spec: z.object({
    suspend: flag,
    managedBy: text,
    submissionMode: text,
    clusterSelector: labelsSchema,
    shutdownAfterJobFinishes: flag,
    ttlSecondsAfterFinished: count,
    deletionStrategy: z.object({}).nullish(),
  }),
  status: z
    .object({
      jobDeploymentStatus: text,
      jobStatus: text,
      rayClusterName: text,
      reason: text,
      message: text,
      startTime: text,
      endTime: text,
    })
    .nullish(),
});

const clusterOf = (parts: Job[]) => parts.find(({ kind }) => kind === rayCluster);

export const rayJob = defineKind({
  resource: RAY_JOBS,
  contains: [RAY_CLUSTERS, JOBS],
  endsWith: { part: JOBS },
  writes: [statusPermission(RAY_JOBS), statusPermission(JOBS), { resource: RAY_CLUSTERS, verbs: ["delete"] }],
  suspendField: SPEC_SUSPEND,
  replicaOf,
  schema,
  read: (job, meta) => ({
    state: stateOf(job),
    admittedAt: timeOf(job.status?.startTime),
    expects: expectationOf(job),
    // A submitter only follows the job's log. The job itself lives in the head, and is lost with it.
    outlivesPart: (pods, submitter) =>
      pods.some(
        (pod) =>
          replicaOf(pod).role === "head" &&
          isLive(pod) &&
          (runningSince(pod) ?? Number.POSITIVE_INFINITY) <= submitter.meta.createdAt,
      ),
    gang: true,
    inner: [
      { resource: JOBS, name: meta.name },
      ...(job.status?.rayClusterName ? [{ resource: RAY_CLUSTERS, name: job.status.rayClusterName }] : []),
    ],
    rankOf: (role) => (role === "head" ? 0 : role === "submitter" ? 2 : 1),
    retryLimit: (pod, during, parts) => (ownerAmong(parts, pod) ?? clusterOf(parts))?.retryLimit(pod, during, []) ?? 0,
    // The operator submits nothing until every worker is ready, so no loss is tolerable before that.
    tolerates: (lost, remaining, parts) =>
      job.status?.jobDeploymentStatus === "Running" && (clusterOf(parts)?.tolerates(lost, remaining, []) ?? false),
    canDelete(pod, uncounted, parts) {
      const owner = ownerAmong(parts, pod);
      return owner?.kind === rayCluster
        ? owner.canDelete(pod, uncounted, [])
        : unsafe("losing its submitter can fail a RayJob");
    },
    // Without endTime the operator's clean-up dereferences a nil pointer.
    fail: ({ reason, message, at }) =>
      statusPatch(RAY_JOBS, meta, { jobDeploymentStatus: "Failed", reason, message, endTime: stampOf(at) }),
    release: (failure, parts) => [...failInnerJobs(failure, parts), ...deleteCluster(clusterOf(parts))],
    whyNotSuspended: () => whyNotSuspended(job),
  }),
});

function whyNotSuspended({ spec }: z.infer<typeof schema>): string | undefined {
  if (Object.keys(spec.clusterSelector ?? {}).length > 0) return "KubeRay fails a suspended RayJob on a shared cluster";
  if (!spec.shutdownAfterJobFinishes) return "KubeRay fails a suspended RayJob that lacks shutdownAfterJobFinishes";
  return spec.submissionMode === "InteractiveMode"
    ? "the RayJob's user would have to submit the work again"
    : undefined;
}

function expectationOf({ spec, status }: z.infer<typeof schema>): Expectation {
  const { jobDeploymentStatus: phase, jobStatus } = status ?? {};
  if (phase === "Complete" || phase === "Failed")
    return spec.ttlSecondsAfterFinished || spec.deletionStrategy ? { waitsFor: "its own clean-up" } : {};
  if (jobStatus === "SUCCEEDED") return { workDone: true };
  if (jobStatus === "FAILED" || jobStatus === "STOPPED")
    return { standstill: "its status says that its work failed, and the job has not ended" };
  if (phase === "Waiting") return { waitsFor: "its user to submit the job" };
  const isShared = Object.keys(spec.clusterSelector ?? {}).length > 0;
  if (isShared && phase === "Running") return { waitsFor: "its work on a shared cluster" };
  // Until the cluster is ready there is no submitter, and nothing runs.
  const hasSubmitter = (spec.submissionMode ?? "K8sJobMode") === "K8sJobMode";
  const standstill =
    phase === "Initializing" ? "its status has stayed Initializing, so its work is not submitted" : undefined;
  const parts = [
    { kind: RAY_CLUSTERS.kind, count: Number(!isShared) },
    { kind: JOBS.kind, count: Number(hasSubmitter), role: "submitter" },
  ];
  return { parts, standstill };
}

function deleteCluster(cluster: Job | undefined): Write[] {
  if (cluster?.state.is !== "active") return [];
  const { namespace, name, uid } = cluster.meta;
  return [{ verb: "delete", target: { resource: RAY_CLUSTERS, namespace, name }, uid }];
}

function stateOf({ spec, status }: z.infer<typeof schema>): JobState {
  if (isManagedElsewhere(spec.managedBy, "ray.io/kuberay-operator")) return { is: "elsewhere" };
  switch (status?.jobDeploymentStatus) {
    case "Failed":
    case "ValidationFailed":
      return failureWithoutMessage(status.reason || "Failed", status.message, timeOf(status.endTime));
    case "Complete":
      return { is: "succeeded" };
    case "Suspending":
    case "Suspended":
      return { is: "suspended", between: spec.suspend ? undefined : status.jobDeploymentStatus };
    case "Retrying":
      return { is: "suspended", between: "Retrying" };
    default:
      return { is: spec.suspend ? "suspended" : "active" };
  }
}
