import * as z from "zod";
import { batchJob } from "../../kinds/batch-job.ts";
import { barePod } from "../../kinds/inferred.ts";
import type { Kind, Permission } from "../../kinds/job.ts";
import { SOURCES } from "../../waits/sources.ts";
import { WORKLOADS } from "../objects/kueue-workload.ts";
import {
  EVENTS,
  groupOf,
  INCIDENTS,
  LEASES,
  NAMESPACES,
  NODE_INCIDENTS,
  NODES,
  POD_METRICS,
  PODS,
  qualifiedName,
} from "../objects/resource.ts";
import type { Cluster } from "./cluster.ts";

/** The exporter only reads. */
export function exporterPermissions(kinds: readonly Kind[]): Permission[] {
  const watched = [PODS, EVENTS, INCIDENTS, ...kinds.map(({ resource }) => resource)];
  return watched.map((resource) => ({ resource, verbs: ["list", "watch"] }));
}

/** What the function needs in every mode. */
export function observePermissions(kinds: readonly Kind[]): Permission[] {
  return [
    { resource: PODS, verbs: ["list"] },
    { resource: EVENTS, verbs: ["list", "create"] },
    { resource: NAMESPACES, verbs: ["get"] },
    { resource: INCIDENTS, verbs: ["get", "list", "create", "update", "delete"] },
    ...kinds.map(({ resource }) => ({ resource, verbs: ["get", "list"] })),
  ];
}

/** What the function needs besides, in each namespace where it enforces. */
export function enforcePermissions(kinds: readonly Kind[], allowSpecEdits: readonly string[]): Permission[] {
  const granted = [...kinds, barePod].filter(
    ({ editsSpec, resource }) => !editsSpec || allowSpecEdits.includes(resource.kind),
  );
  return [{ resource: PODS, verbs: ["delete"] }, ...granted.flatMap(({ writes }) => writes)];
}

/** To tell whether a job under Kueue can be requeued, in every mode. `WAIT_PERMISSIONS` include this. */
export const QUEUE_PERMISSIONS: Permission[] = [{ resource: WORKLOADS, verbs: ["list"] }];

/** To requeue jobs, in each namespace where the function enforces. Without these, it fails the jobs instead. */
export function requeuePermissions(kinds: readonly Kind[]): Permission[] {
  const resources = [...kinds.filter(({ suspendField }) => suspendField).map(({ resource }) => resource), WORKLOADS];
  const clearsStartTime = kinds.includes(batchJob) ? batchJob.writes : [];
  return [...resources.map((resource) => ({ resource, verbs: ["patch"] })), ...clearsStartTime];
}

/** What `unstick release` reads. */
export function releaseReadPermissions(kinds: readonly Kind[]): Permission[] {
  const jobs = kinds.map(({ resource }) => ({ resource, verbs: ["get", "list"] }));
  return [{ resource: PODS, verbs: ["list"] }, ...QUEUE_PERMISSIONS, ...jobs];
}

/** For the pause and the action budget, in the installation's own namespace. */
export const HOME_PERMISSIONS: Permission[] = [{ resource: LEASES, verbs: ["get", "create", "patch"] }];

/** To tell whether a pod's node still reports. Without these, unstick warns once and does everything else. */
export const NODE_PERMISSIONS: Permission[] = [
  { resource: NODES, verbs: ["get", "list"] },
  { resource: NODE_INCIDENTS, verbs: ["get", "list", "create", "update", "delete"] },
];
export const NODE_WATCH_PERMISSIONS: Permission[] = [NODES, NODE_INCIDENTS].map((resource) => ({
  resource,
  verbs: ["list", "watch"],
}));

/** To say what a job waits for. A report names what it could not read. */
export const WAIT_PERMISSIONS: Permission[] = SOURCES.map(({ versions: [resource] }) => ({
  resource,
  verbs: ["get", "list"],
}));
/** To notice a job that Kueue has admitted and that stays suspended. */
export const WORKLOAD_WATCH_PERMISSIONS: Permission[] = [{ resource: WORKLOADS, verbs: ["list", "watch"] }];

export const HEARTBEAT_PERMISSIONS: Permission[] = [{ resource: LEASES, verbs: ["get"] }];

/** Only with --quarantine-nodes. */
export const QUARANTINE_PERMISSIONS: Permission[] = [{ resource: NODES, verbs: ["patch"] }];

/** For `unstick nodes release`. */
export const RELEASE_PERMISSIONS: Permission[] = [
  { resource: NODES, verbs: ["get", "list", "patch"] },
  { resource: NODE_INCIDENTS, verbs: ["get", "list", "update"] },
];

export const HANG_LEASE_NAME = "unstick-hangs";

/** For the exporter to confirm a hang, in the installation's own namespace. It cannot change the pause or the budget. */
export const HANG_LEASE_PERMISSIONS: Permission[] = [
  { resource: LEASES, verbs: ["create"] },
  { resource: LEASES, name: HANG_LEASE_NAME, verbs: ["patch"] },
];

/** Only if the policy has hangs and no Prometheus. */
export const POD_METRICS_PERMISSIONS: Permission[] = [{ resource: POD_METRICS, verbs: ["list"] }];

/** To keep a crashed pod's error wherever unstick enforces or the policy has readLogs, and to look for hangs. */
export const LOG_PERMISSIONS: Permission[] = [{ resource: PODS, subresource: "log", verbs: ["get"] }];

/** To look for hangs, with the policy's `hangs`. */
export const signalPermissions = (hangs: { prometheus?: object } | undefined): Permission[] =>
  hangs ? [...LOG_PERMISSIONS, ...(hangs.prometheus ? [] : POD_METRICS_PERMISSIONS)] : [];

const REVIEWS = {
  apiVersion: "authorization.k8s.io/v1",
  kind: "SelfSubjectAccessReview",
  plural: "selfsubjectaccessreviews",
};
const reviewSchema = z.object({ status: z.object({ allowed: z.boolean() }) });

/** Those of the permissions that we lack, each as in `patch jobs.batch/status in team`. No namespace means all of them. */
export async function missingPermissions(
  cluster: Cluster,
  permissions: Permission[],
  namespace?: string,
): Promise<string[]> {
  const checks = new Map(
    permissions.flatMap(({ resource, subresource, name: objectName, verbs }) =>
      verbs.map((verb) => {
        const name = `${verb} ${qualifiedName(resource)}${subresource ? `/${subresource}` : ""}`;
        const attributes = {
          namespace,
          verb,
          group: groupOf(resource.apiVersion),
          resource: resource.plural,
          subresource,
          name: objectName,
        };
        return [namespace ? `${name} in ${namespace}` : name, attributes] as const;
      }),
    ),
  );
  const lacking = await Promise.all(
    [...checks].map(async ([name, resourceAttributes]) => {
      const body = { apiVersion: REVIEWS.apiVersion, kind: REVIEWS.kind, spec: { resourceAttributes } };
      const review = await cluster.write({ verb: "create", target: { resource: REVIEWS, name: "" }, body });
      return reviewSchema.parse(review).status.allowed ? [] : [name];
    }),
  );
  return lacking.flat();
}
