import * as z from "zod";
import { count, flag, metadataSchema, text } from "../kubernetes/objects/meta.ts";
import type { Pod } from "../kubernetes/objects/pod.ts";
import { completionIndex, JOBS, ownerAmong } from "./batch-job.ts";
import { conditionsSchema, resumedAt, stateFrom, withFailure } from "./conditions.ts";
import { defineKind, isManagedElsewhere, replicaAt, SPEC_SUSPEND, statusPatch, unsafe } from "./define.ts";
import type { Replica } from "./job.ts";

export const JOB_SETS = { apiVersion: "jobset.x-k8s.io/v1alpha2", kind: "JobSet", plural: "jobsets" };

const EXCLUSIVE = "alpha.jobset.sigs.k8s.io/exclusive-topology";

export function jobSetReplica(pod: Pod): Replica {
  const { labels } = pod.meta;
  const index = [labels["jobset.sigs.k8s.io/job-index"], completionIndex(pod)].filter(Boolean).join("-");
  return replicaAt(labels["jobset.sigs.k8s.io/replicatedjob-name"] ?? "job", index || undefined);
}

export const jobSetRank = (role: string) =>
  /^(leader|master|driver|head|ps)$/.test(role) ? 0 : role === "launcher" ? 2 : 1;

const schema = z.object({
  metadata: metadataSchema,
  spec: z.object({
    suspend: flag,
    managedBy: text,
    failurePolicy: z
      .object({ maxRestarts: count, restartStrategy: text, rules: z.array(z.object({ action: text })).nullish() })
      .nullish(),
    startupPolicy: z.object({ startupPolicyOrder: text }).nullish(),
    replicatedJobs: z
      .array(
        z.object({ name: text, replicas: count, dependsOn: z.array(z.object({ name: text, status: text })).nullish() }),
      )
      .nullish(),
    successPolicy: z.object({ operator: text, targetReplicatedJobs: z.array(z.string()).nullish() }).nullish(),
  }),
  status: z
    .object({
      conditions: conditionsSchema,
      replicatedJobsStatus: z.array(z.object({ name: text, ready: count, succeeded: count })).nullish(),
    })
    .nullish(),
});

export const jobSet = defineKind({
  resource: JOB_SETS,
  contains: [JOBS],
  // Unless a successPolicy names the role, the workers keep waiting after it ends.
  endsWith: { roles: ["launcher"] },
  suspendField: SPEC_SUSPEND,
  replicaOf: jobSetReplica,
  schema,
  read({ spec, status }, meta) {
    const labels = { "jobset.sigs.k8s.io/jobset-name": meta.name };
    const endless = spec.failurePolicy?.rules?.some(({ action }) => action?.includes("IgnoreMaxRestarts"));
    const restarts = endless ? Number.POSITIVE_INFINITY : (spec.failurePolicy?.maxRestarts ?? 0);
    const restartsInPlace = spec.failurePolicy?.restartStrategy === "InPlaceRestart";
    const targets = spec.successPolicy?.targetReplicatedJobs ?? [];
    const decides = (pod: Pod) => targets.length === 0 || targets.includes(jobSetReplica(pod).role);
    return {
      state: stateFrom(status?.conditions, {
        failed: ["Failed"],
        succeeded: ["Completed"],
        suspended: spec.suspend,
        elsewhere: isManagedElsewhere(spec.managedBy, "jobset.sigs.k8s.io/jobset-controller"),
      }),
      resumedAt: resumedAt(status?.conditions),
      podLabels: labels,
      expects: { parts: [{ kind: JOBS.kind, count: jobsDue({ spec, status }) }] },
      gang: true,
      inner: [{ resource: JOBS, labels }],
      rankOf: jobSetRank,
      retryLimit: (pod, during, parts) => Math.max(restarts, ownerAmong(parts, pod)?.retryLimit(pod, during, []) ?? 0),
      tolerates(lost, remaining, parts) {
        const hit = new Set(lost.map((pod) => pod.meta.owner?.uid));
        if (spec.successPolicy?.operator === "Any") {
          if (remaining.some((pod) => decides(pod) && !hit.has(pod.meta.owner?.uid))) return true;
        }
        return (
          lost.length > 0 &&
          parts.every((part) => {
            const own = (pods: Pod[]) => pods.filter((pod) => pod.meta.owner?.uid === part.meta.uid);
            return !hit.has(part.meta.uid) || part.tolerates(own(lost), own(remaining), []);
          })
        );
      },
      canDelete(pod, uncounted, parts) {
        if (restartsInPlace) return unsafe("under InPlaceRestart a new pod restarts the whole set");
        if (EXCLUSIVE in pod.meta.annotations && completionIndex(pod) === "0") {
          return unsafe("under exclusive placement its Job's other pods are deleted if its successor lands elsewhere");
        }
        // Exhausting an inner Job would restart or fail the whole set.
        return ownerAmong(parts, pod)?.canDelete(pod, uncounted, []) ?? unsafe("its Job is gone");
      },
      fail: (failure) =>
        statusPatch(JOB_SETS, meta, {
          terminalState: "Failed",
          conditions: withFailure(status?.conditions, "Failed", failure),
        }),
      whyNotSuspended: () =>
        restartsInPlace ? "under InPlaceRestart, new pods can spend one of maxRestarts" : undefined,
    };
  },
});

/** How many Jobs the JobSet should have by now. Some are made only once others are ready or complete. */
function jobsDue({ spec, status }: Pick<z.infer<typeof schema>, "spec" | "status">): number {
  const all = spec.replicatedJobs ?? [];
  const hasReached = (wanted: { name?: string | null; status?: string | null }) => {
    const isIt = ({ name }: typeof wanted) => name === wanted.name;
    const { ready, succeeded } = status?.replicatedJobsStatus?.find(isIt) ?? {};
    return (succeeded ?? 0) + (wanted.status === "Complete" ? 0 : (ready ?? 0)) >= (all.find(isIt)?.replicas ?? 1);
  };
  const inOrder = spec.startupPolicy?.startupPolicyOrder === "InOrder";
  return all
    .filter(({ dependsOn }, index) => (inOrder ? all.slice(0, index) : (dependsOn ?? [])).every(hasReached))
    .reduce((sum, { replicas }) => sum + (replicas ?? 1), 0);
}
