import * as z from "zod";
import { conditionsSchema, holds } from "../../kinds/conditions.ts";
import { type Suspension, suspendedBy } from "../../requeue/mark.ts";
import { flag, type Meta, metadataSchema, metaOf, text, timeOf } from "./meta.ts";
import type { Resource } from "./resource.ts";

export const WORKLOADS: Resource = { apiVersion: "kueue.x-k8s.io/v1beta2", kind: "Workload", plural: "workloads" };
/** Kueue serves only this version before 0.15. */
export const WORKLOADS_V1BETA1: Resource = { ...WORKLOADS, apiVersion: "kueue.x-k8s.io/v1beta1" };
export const WORKLOAD_VERSIONS = [WORKLOADS, WORKLOADS_V1BETA1];

/** On a job that is submitted to a queue. */
export const QUEUE_NAME = "kueue.x-k8s.io/queue-name";
/** On a Workload, with the UID of its job. */
export const JOB_UID = "kueue.x-k8s.io/job-uid";
/** On the pods of a job that Kueue has admitted. */
export const POD_SET = "kueue.x-k8s.io/podset";
/** On a job that a MultiKueue manager has sent to this cluster. */
export const MULTIKUEUE_ORIGIN = "kueue.x-k8s.io/multikueue-origin";
/** An annotation of a job that Kueue resizes in place, through one Workload after another. */
export const ELASTIC_JOB = "kueue.x-k8s.io/elastic-job";
export const KUEUE_KEYS = [QUEUE_NAME, JOB_UID, POD_SET, MULTIKUEUE_ORIGIN, ELASTIC_JOB];

export const ACTIVE_FIELD = ["spec", "active"];

export const assignmentsSchema = z.array(z.object({ topologyAssignment: z.object({}).nullish() })).nullish();

/** What a check needs of a Workload. Parsing drops the rest, which has whole pod templates. */
export const kueueWorkloadSchema = z.object({
  metadata: metadataSchema,
  spec: z.object({ active: flag }).nullish(),
  status: z
    .object({
      conditions: conditionsSchema,
      clusterName: text,
      admission: z.object({ podSetAssignments: assignmentsSchema }).nullish(),
    })
    .nullish(),
});

/** Kueue's record of one job in a queue. */
export interface KueueWorkload {
  /** The version in which it was read. */
  resource: Resource;
  meta: Meta;
  /** Who has set `spec.active` to false. */
  suspension: Suspension;
  isFinished: boolean;
  /** Since when Kueue has wanted the job to run in this cluster, if it does. */
  admittedAt: number | undefined;
  /** Topology-aware scheduling has chosen the nodes for its pods. */
  hasAssignedNodes: boolean;
}

export function parseKueueWorkload(resource: Resource, object: unknown): KueueWorkload {
  const { metadata, spec, status } = kueueWorkloadSchema.parse(object);
  const meta = metaOf(metadata);
  const admitted = holds(status?.conditions, "Admitted");
  // An evicted Workload stays Admitted until its pods are gone. MultiKueue runs the job in the cluster that it names.
  const isOver = spec?.active === false || holds(status?.conditions, "Evicted", "Finished") || status?.clusterName;
  return {
    resource,
    meta,
    suspension: spec?.active === false ? suspendedBy(object, meta, ACTIVE_FIELD) : "none",
    isFinished: holds(status?.conditions, "Finished") !== undefined,
    admittedAt: admitted && !isOver ? (timeOf(admitted.lastTransitionTime) ?? meta.createdAt) : undefined,
    hasAssignedNodes: status?.admission?.podSetAssignments?.some((pods) => pods.topologyAssignment) ?? false,
  };
}
