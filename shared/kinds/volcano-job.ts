import * as z from "zod";
import { count, metadataSchema, stampOf, text, timeOf } from "../kubernetes/objects/meta.ts";
import type { Pod } from "../kubernetes/objects/pod.ts";
import { conditionsSchema } from "./conditions.ts";
import { defineKind, replicaAt, statusPatch, uncountedDeletion, unsafe } from "./define.ts";
import type { DeletionSafety, JobState, Replica } from "./job.ts";

const resource = { apiVersion: "batch.volcano.sh/v1alpha1", kind: "Job", plural: "jobs" };

const policiesSchema = z
  .array(z.object({ action: text, event: text, events: z.array(z.string()).nullish(), exitCode: count }))
  .nullish();
type Policies = NonNullable<z.infer<typeof policiesSchema>>;

const stateSchema = z.object({ phase: text, reason: text, message: text, lastTransitionTime: text });

const schema = z.object({
  metadata: metadataSchema,
  spec: z.object({
    minAvailable: count,
    maxRetry: count,
    policies: policiesSchema,
    tasks: z
      .array(
        z.object({
          name: text,
          replicas: count,
          minAvailable: count,
          policies: policiesSchema,
        }),
      )
      .nullish(),
  }),
  status: z.object({ state: stateSchema.nullish(), conditions: conditionsSchema }).nullish(),
});

function replicaOf({ meta }: Pod): Replica {
  const task = meta.labels["volcano.sh/task-spec"] ?? meta.annotations["volcano.sh/task-spec"] ?? "task";
  return replicaAt(task, /-(\d+)$/.exec(meta.name)?.[1]);
}

export const volcanoJob = defineKind({
  resource,
  schema,
  replicaOf,
  // Without a policy for TaskCompleted, the workers keep waiting after these tasks end.
  endsWith: { roles: ["master", "mpimaster", "launcher", "chief"] },
  read({ spec, status }, meta) {
    const tasks = spec.tasks ?? [];
    const replicas = tasks.reduce((sum, task) => sum + (task.replicas ?? 0), 0);
    const policiesOf = (pod: Pod) => [
      ...(tasks.find(({ name }) => name === replicaOf(pod).role)?.policies ?? []),
      ...(spec.policies ?? []),
    ];
    return {
      state: stateOf(status?.state ?? {}),
      // Conditions are a history of phases. The job has no start time, but it was admitted before it first ran.
      admittedAt: timeOf(status?.conditions?.find((entry) => entry.status === "Running")?.lastTransitionTime),
      podLabels: { "volcano.sh/job-name": meta.name },
      expectedPods: replicas,
      // The job is also Pending, with pods, while fewer than minAvailable run.
      expects: { pods: spec.minAvailable || replicas, queued: status?.state?.phase === "Pending" },
      gang: true,
      rankOf: (task) => (/^(ps|master|chief|head|server)$/.test(task) ? 0 : /launcher|mpimaster/.test(task) ? 2 : 1),
      // Restarts in place never move maxRetry. A failed pod does, or ends the job.
      retryLimit: (pod) => (!pod || pod.restartPolicy === "Never" ? (spec.maxRetry ?? 3) : Number.POSITIVE_INFINITY),
      tolerates(_, remaining) {
        const minimum = spec.minAvailable || replicas;
        if (remaining.length < minimum) return false;
        // Volcano ignores the tasks' minimums when they add up to more than the job's.
        if (tasks.reduce((sum, task) => sum + (task.minAvailable ?? 0), 0) > minimum) return true;
        const left = (task: unknown) => remaining.filter((pod) => replicaOf(pod).role === task).length;
        return tasks.every((task) => left(task.name) >= (task.minAvailable ?? 0));
      },
      canDelete: (pod) => canDelete(pod, policiesOf(pod)),
      whyNotSuspended: () => "Volcano spends one of maxRetry on each resume",
      fail({ reason, message, at }) {
        const lastTransitionTime = stampOf(at);
        return statusPatch(resource, meta, {
          state: { phase: "Failed", reason, message, lastTransitionTime },
          conditions: [...(status?.conditions ?? []), { status: "Failed", lastTransitionTime }],
        });
      },
    };
  },
});

function stateOf({ phase, reason, message, lastTransitionTime }: z.infer<typeof stateSchema>): JobState {
  switch (phase) {
    case "Failed":
    case "Terminated":
      return { is: "failed", reason: reason || phase, message: message ?? "", at: timeOf(lastTransitionTime) };
    case "Completing":
    case "Completed":
      return { is: "succeeded" };
    case "Terminating":
      return { is: "ending" };
    // Aborted is a pause, and a restarting job is between two sets of pods.
    case "Aborting":
    case "Aborted":
      return { is: "suspended" };
    case "Restarting":
      return { is: "suspended", between: phase };
    default:
      return { is: "active" };
  }
}

function canDelete(pod: Pod, policies: Policies): DeletionSafety {
  const on = (name: string) =>
    policies.find(({ event, events }) => [event, ...(events ?? [])].some((e) => e === name || e === "*"));
  const evicted = on("PodEvicted");
  if (evicted) return unsafe(`its policy answers a deleted pod with ${evicted.action}`);
  // Unknown is raised when some pods run and another finds no node.
  const waiting = on("Unknown") ?? on("PodPending");
  if (waiting) return unsafe(`its policy answers a successor that has to wait with ${waiting.action}`);
  const unseen = uncountedDeletion(pod);
  if (unseen) return unseen;
  const failed = on("PodFailed") ?? policies.find(({ exitCode }) => typeof exitCode === "number");
  return failed ? unsafe(`its policy answers a failed pod with ${failed.action}`) : { safe: true };
}
