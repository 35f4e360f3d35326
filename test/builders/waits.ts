// The objects that hold the reason for a wait. Their messages follow the source of the project that writes them.

import { ApiError } from "../../shared/kubernetes/api/cluster.ts";
import { readOwnerChain, readSnapshot } from "../../shared/kubernetes/api/read-snapshot.ts";
import { policySchema } from "../../shared/policy/schema.ts";
import { followWait } from "../../shared/waits/follow-wait.ts";
import { MemoryCluster } from "../../simulator/memory-cluster.ts";
import { resourceOf } from "../../simulator/simulation.ts";
import { Stream, stamp } from "./stream.ts";

const KUEUE = "kueue.x-k8s.io/v1beta2";

/** Emits an object, and returns it. Give the result to `emit` again to change it. */
export function emitObject(stream, apiVersion, kind, metadata, rest = {}, at = 0) {
  const object = {
    apiVersion,
    kind,
    metadata: { uid: stream.uid(), creationTimestamp: stamp(at), ...metadata },
    ...rest,
  };
  stream.emit(at, object);
  return object;
}

export const ownedBy = ({ object: { apiVersion, kind, metadata } }) => ({
  namespace: metadata.namespace,
  ownerReferences: [{ apiVersion, kind, name: metadata.name, uid: metadata.uid, controller: true }],
});

export const condition = (type, status, message = "", at = 2) => ({
  type,
  status,
  message,
  lastTransitionTime: stamp(at),
});

export const ADMITTED = {
  admission: { clusterQueue: "shared" },
  conditions: [condition("QuotaReserved", "True"), condition("Admitted", "True")],
};

/** A Workload of two pods with 4 GPUs each, in the LocalQueue "gpu". */
export function workload(stream, job, status, { spec = {}, apiVersion = KUEUE, at = 2 } = {}) {
  const env = [{ name: "TOKEN", value: "hunter2" }];
  const containers = [{ name: "main", env, resources: { limits: { "nvidia.com/gpu": "4" } } }];
  const podSets = [{ count: 2, template: { spec: { containers } } }];
  const metadata = {
    name: "job-train",
    labels: { "kueue.x-k8s.io/job-uid": job.object.metadata.uid },
    ...ownedBy(job),
  };
  return emitObject(
    stream,
    apiVersion,
    "Workload",
    metadata,
    { spec: { queueName: "gpu", podSets, ...spec }, status },
    at,
  );
}

/** The LocalQueue "gpu", and its ClusterQueue "shared". */
export function kueueQueues(stream, { gpus = 16, used = 10, spec = {}, conditions = [] } = {}) {
  emitObject(stream, KUEUE, "LocalQueue", { name: "gpu", namespace: "team" }, { spec: { clusterQueue: "shared" } });
  const flavors = (amount) => [{ name: "a100", resources: [{ name: "nvidia.com/gpu", ...amount }] }];
  const status = {
    conditions,
    flavorsReservation: flavors({ total: `${used}` }),
    reservingWorkloads: 3,
    pendingWorkloads: 5,
  };
  const resourceGroups = [{ flavors: flavors({ nominalQuota: `${gpus}` }) }];
  emitObject(stream, KUEUE, "ClusterQueue", { name: "shared" }, { spec: { resourceGroups, ...spec }, status });
}

export const volcanoGroup = (stream, job, spec, status) =>
  emitObject(
    stream,
    "scheduling.volcano.sh/v1beta1",
    "PodGroup",
    { name: `${job.object.metadata.name}-${job.object.metadata.uid}`, ...ownedBy(job) },
    { spec: { queue: "research", ...spec }, status },
  );

export const volcanoQueue = (stream, name, spec = {}, status = {}) =>
  emitObject(
    stream,
    "scheduling.volcano.sh/v1beta1",
    "Queue",
    { name },
    { spec, status: { state: "Open", ...status } },
  );

export const volumeClaim = (stream, name, phase, annotations?) =>
  emitObject(
    stream,
    "v1",
    "PersistentVolumeClaim",
    { name, namespace: "team", annotations },
    { spec: { storageClassName: "fast" }, status: { phase } },
  );

export const mounts = (claimName) => ({ volumes: [{ name: "data", persistentVolumeClaim: { claimName } }] });

export const withSpec = (pod, fields, at = 1) => pod.change(at, ({ spec }) => Object.assign(spec, fields));

/** A pod of a Deployment in another namespace. `container` is its status. */
export function operatorPod(stream, labels, container) {
  const ownerReferences = [
    { apiVersion: "apps/v1", kind: "ReplicaSet", name: "manager", uid: "set", controller: true },
  ];
  const spec = { nodeName: "node-a", containers: [{ name: "manager" }] };
  const status = { phase: "Running", containerStatuses: [{ name: "manager", ...container }] };
  return emitObject(
    stream,
    "v1",
    "Pod",
    { name: "manager-1", namespace: "system", labels, ownerReferences },
    { spec, status },
  );
}

export const OUT_OF_MEMORY = {
  ready: false,
  restartCount: 9,
  state: { waiting: { reason: "CrashLoopBackOff" } },
  lastState: { terminated: { exitCode: 137, reason: "OOMKilled" } },
};

/** Takes back the status that the job's builder gave it. */
export const untouched = (job) => job.change(0, (object) => Object.assign(object, { status: {} }));

/** What `explain` learns of the job that `tell` returns, which has no incident. */
export async function explained(tell, failing = {}) {
  const stream = new Stream();
  const { apiVersion, kind, metadata } = tell(stream).object;
  const memory = new MemoryCluster();
  for (const { object } of stream.until(60)) if (object) memory.put(resourceOf(object), object);
  const chain = await readOwnerChain(memory, { apiVersion, kind, ...metadata }, policySchema.parse({}));
  const refusal = ({ kind }) => failing[kind] && Promise.reject(new ApiError(failing[kind], "no"));
  const cluster = {
    get: (target) => refusal(target.resource) || memory.get(target),
    list: (resource, ...rest) => refusal(resource) || memory.list(resource, ...rest),
  };
  return followWait(cluster, await readSnapshot(memory, chain, () => []));
}
