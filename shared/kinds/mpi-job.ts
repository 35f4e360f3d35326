import * as z from "zod";
import { metadataSchema, timeOf } from "../kubernetes/objects/meta.ts";
import { failInnerJobs, JOBS, ownerAmong } from "./batch-job.ts";
import { kubeflowFailure, resumedAt, stateFrom } from "./conditions.ts";
import { defineKind, isManagedElsewhere, statusPatch, statusPermission, unsafe } from "./define.ts";
import {
  JOB_NAME,
  kubeflowRank,
  kubeflowReplica,
  RUN_POLICY_SUSPEND,
  replicaSpecsSchema,
  runPolicySchema,
  statusSchema,
  templatesOf,
  wouldRepeatWork,
} from "./kubeflow.ts";

const resource = { apiVersion: "kubeflow.org/v2beta1", kind: "MPIJob", plural: "mpijobs" };

/** mpi-operator's MPIJob. It owns its workers, and a batch Job that runs the launcher. */
export const mpiJob = defineKind({
  resource,
  contains: [JOBS],
  endsWith: { part: JOBS },
  writes: [statusPermission(resource), statusPermission(JOBS)],
  suspendField: RUN_POLICY_SUSPEND,
  replicaOf: kubeflowReplica,
  schema: z.object({
    metadata: metadataSchema,
    spec: z.object({ runPolicy: runPolicySchema, mpiReplicaSpecs: replicaSpecsSchema }),
    status: statusSchema,
  }),
  read: ({ spec, status }, meta) => ({
    state: stateFrom(status?.conditions, {
      failed: ["Failed"],
      succeeded: ["Succeeded"],
      suspended: spec.runPolicy?.suspend,
      elsewhere: isManagedElsewhere(spec.runPolicy?.managedBy, "kubeflow.org/mpi-operator"),
    }),
    admittedAt: timeOf(status?.startTime),
    resumedAt: resumedAt(status?.conditions),
    podLabels: { [JOB_NAME]: meta.name },
    expectedPods: spec.mpiReplicaSpecs?.Worker?.replicas ?? 0,
    expects: {
      pods: spec.mpiReplicaSpecs?.Worker?.replicas ?? 0,
      parts: [{ kind: JOBS.kind, count: 1, role: "launcher" }],
    },
    gang: true,
    inner: [{ resource: JOBS, name: `${meta.name}-launcher` }],
    rankOf: kubeflowRank,
    retryLimit: (pod, during, parts) => ownerAmong(parts, pod)?.retryLimit(pod, during, []) ?? Number.POSITIVE_INFINITY,
    canDelete(pod, uncounted, parts) {
      // The operator counts no lost worker.
      if (pod.meta.owner?.uid === meta.uid) return { safe: true };
      return ownerAmong(parts, pod)?.canDelete(pod, uncounted, []) ?? unsafe("its launcher Job is gone");
    },
    fail: (failure) => statusPatch(resource, meta, kubeflowFailure(status?.conditions, failure)),
    // The operator never stops the launcher of a failed MPIJob.
    release: failInnerJobs,
    whyNotSuspended: wouldRepeatWork,
    // The operator passes no new affinity on to the launcher's Job.
    podTemplates: templatesOf("mpiReplicaSpecs", spec.mpiReplicaSpecs).filter(({ path }) => path.includes("Worker")),
  }),
});
