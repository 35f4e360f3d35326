import * as z from "zod";
import { count, flag, metadataSchema, text } from "../kubernetes/objects/meta.ts";
import { conditionsSchema, resumedAt, stateFrom } from "./conditions.ts";
import { defineKind, isManagedElsewhere, SPEC_SUSPEND, statusPermission, unsafe } from "./define.ts";
import type { Job } from "./job.ts";
import { JOB_SETS, jobSet, jobSetRank, jobSetReplica } from "./job-set.ts";

const setOf = (parts: Job[]) => parts.find(({ kind }) => kind === jobSet);

/** Kubeflow Trainer v2. Its controller erases a Failed condition that it did not copy from the JobSet. */
export const trainJob = defineKind({
  resource: { apiVersion: "trainer.kubeflow.org/v1alpha1", kind: "TrainJob", plural: "trainjobs" },
  contains: [JOB_SETS],
  failsThrough: JOB_SETS,
  endsWith: { part: JOB_SETS },
  writes: [statusPermission(JOB_SETS)],
  suspendField: SPEC_SUSPEND,
  replicaOf: jobSetReplica,
  schema: z.object({
    metadata: metadataSchema,
    spec: z.object({ suspend: flag, managedBy: text }),
    status: z
      .object({
        conditions: conditionsSchema,
        trainerStatus: z.object({ progressPercentage: count, lastUpdatedTime: text }).nullish(),
      })
      .nullish(),
  }),
  read: ({ spec, status }, meta) => ({
    state: stateFrom(status?.conditions, {
      failed: ["Failed"],
      succeeded: ["Complete"],
      suspended: spec.suspend,
      elsewhere: isManagedElsewhere(spec.managedBy, "trainer.kubeflow.org/trainjob-controller"),
    }),
    resumedAt: resumedAt(status?.conditions),
    progress: status?.trainerStatus
      ? {
          percent: status.trainerStatus.progressPercentage ?? undefined,
          at: status.trainerStatus.lastUpdatedTime ?? undefined,
        }
      : undefined,
    expects: { parts: [{ kind: JOB_SETS.kind, count: 1 }] },
    gang: true,
    inner: [{ resource: JOB_SETS, name: meta.name }],
    rankOf: jobSetRank,
    retryLimit: (pod, during, parts) => setOf(parts)?.retryLimit(pod, during, parts) ?? 0,
    tolerates: (lost, remaining, parts) => setOf(parts)?.tolerates(lost, remaining, parts) ?? false,
    canDelete: (pod, uncounted, parts) =>
      setOf(parts)?.canDelete(pod, uncounted, parts) ?? unsafe("its JobSet is gone"),
    fail: (failure, parts) => setOf(parts)?.fail(failure, parts),
  }),
});
