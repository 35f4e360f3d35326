export interface Resource {
  apiVersion: string;
  kind: string;
  plural: string;
  clusterScoped?: boolean;
}

export const PODS: Resource = { apiVersion: "v1", kind: "Pod", plural: "pods" };
export const EVENTS: Resource = { apiVersion: "v1", kind: "Event", plural: "events" };
export const NAMESPACES: Resource = { apiVersion: "v1", kind: "Namespace", plural: "namespaces" };
export const NODES: Resource = { apiVersion: "v1", kind: "Node", plural: "nodes" };
export const LEASES: Resource = { apiVersion: "coordination.k8s.io/v1", kind: "Lease", plural: "leases" };
export const POD_METRICS: Resource = { apiVersion: "metrics.k8s.io/v1beta1", kind: "PodMetrics", plural: "pods" };
export const INCIDENTS: Resource = { apiVersion: "unstick.dev/v1", kind: "JobIncident", plural: "jobincidents" };
export const NODE_INCIDENTS: Resource = { apiVersion: "unstick.dev/v1", kind: "NodeIncident", plural: "nodeincidents" };

export function groupOf(apiVersion: string): string {
  return apiVersion.slice(0, Math.max(0, apiVersion.indexOf("/")));
}

/** As kubectl and RBAC errors spell it: `jobs.batch`, `pods`. */
export function qualifiedName({ apiVersion, plural }: Resource): string {
  const group = groupOf(apiVersion);
  return group ? `${plural}.${group}` : plural;
}

export interface Target {
  resource: Resource;
  /** Absent for an object that lives in no namespace. */
  namespace?: string;
  name: string;
}

/** A change to the cluster, as a value. A body's `metadata.resourceVersion` makes its write conditional. */
export type Write =
  | { verb: "create" | "update"; target: Target; body: object }
  | { verb: "patch"; target: Target; subresource?: "status"; body: object }
  | { verb: "delete"; target: Target; uid: string; version?: string; graceSeconds?: number };

export const isClusterScoped = (resource: Resource) =>
  resource.clusterScoped ?? [NODES, NODE_INCIDENTS, NAMESPACES].includes(resource);
