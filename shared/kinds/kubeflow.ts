import * as z from "zod";
import { count, flag, metadataSchema, text, timeOf } from "../kubernetes/objects/meta.ts";
import type { Pod } from "../kubernetes/objects/pod.ts";
import { conditionsSchema, kubeflowFailure, resumedAt, stateFrom } from "./conditions.ts";
import { defineKind, isManagedElsewhere, replicaAt, statusPatch, uncountedDeletion, unsafe } from "./define.ts";
import type { Kind, Replica } from "./job.ts";
import { type PodTemplate, podTemplateAt, podTemplateSchema } from "./pod-template.ts";

export const replicaSpecsSchema = z
  .record(
    z.string(),
    z.object({
      replicas: count,
      restartPolicy: text,
      template: podTemplateSchema,
    }),
  )
  .nullish();
export const runPolicySchema = z.object({ suspend: flag, managedBy: text, backoffLimit: count }).nullish();
export const statusSchema = z
  .object({
    conditions: conditionsSchema,
    startTime: text,
    lastReconcileTime: text,
    replicaStatuses: z.object({ Worker: z.object({ succeeded: count }).nullish() }).nullish(),
  })
  .nullish();

export const RUN_POLICY_SUSPEND = ["spec", "runPolicy", "suspend"];

export const JOB_NAME = "training.kubeflow.org/job-name";

const schema = z.object({
  metadata: metadataSchema,
  spec: z.object({
    runPolicy: runPolicySchema,
    elasticPolicy: z.object({ minReplicas: count }).nullish(),
    enableDynamicWorker: flag,
    tfReplicaSpecs: replicaSpecsSchema,
    pytorchReplicaSpecs: replicaSpecsSchema,
    xgbReplicaSpecs: replicaSpecsSchema,
    paddleReplicaSpecs: replicaSpecsSchema,
    jaxReplicaSpecs: replicaSpecsSchema,
    mpiReplicaSpecs: replicaSpecsSchema,
  }),
  status: statusSchema,
});
type Spec = z.infer<typeof schema>["spec"];

interface TrainingKind {
  kind: string;
  replicaSpecs: Extract<keyof Spec, `${string}ReplicaSpecs`>;
  defaultRestartPolicy: string;
  /** The operator counts a pod that is deleted while it runs as failed. Does the job outlive that? */
  survivesDeletion(restartPolicy: string, role: string, spec: Spec): boolean;
}

export function kubeflowReplica({ meta }: Pod): Replica {
  const { labels } = meta;
  const role = labels["training.kubeflow.org/replica-type"] ?? labels["training.kubeflow.org/job-role"] ?? "worker";
  if (role === "launcher") return replicaAt(role, undefined);
  return replicaAt(role, labels["training.kubeflow.org/replica-index"] ?? /-(\d+)$/.exec(meta.name)?.[1]);
}

/** Workers wait for a master, chief or parameter server, and an MPI launcher waits for the workers. */
export function kubeflowRank(role: string): number {
  if (role === "launcher" || role === "evaluator") return 2;
  return role === "worker" ? 1 : 0;
}

/** The operators delete finished pods too when they suspend a job, and make them all again. */
export function wouldRepeatWork(pods: Pod[]): string | undefined {
  const done = pods.find(({ phase }) => phase === "Succeeded");
  return done && `pod ${done.meta.name} has succeeded, and would be run again`;
}

export function templatesOf(field: string, roles: z.infer<typeof replicaSpecsSchema>): PodTemplate[] {
  return Object.entries(roles ?? {}).map(([role, { template }]) =>
    podTemplateAt(["spec", field, role, "template"], template),
  );
}

function trainingKind({ kind, replicaSpecs, defaultRestartPolicy, survivesDeletion }: TrainingKind): Kind {
  const resource = { apiVersion: "kubeflow.org/v1", kind, plural: `${kind.toLowerCase()}s` };
  return defineKind({
    resource,
    schema,
    suspendField: RUN_POLICY_SUSPEND,
    replicaOf: kubeflowReplica,
    endsWith: { roles: ["master", "chief", "launcher"] },
    read({ spec, status }, meta) {
      const roles = new Map(Object.entries(spec[replicaSpecs] ?? {}).map(([name, role]) => [name.toLowerCase(), role]));
      const replicasOf = (role: string) => (roles.has(role) ? (roles.get(role)?.replicas ?? 1) : 0);
      const policyOf = (pod: Pod) => roles.get(kubeflowReplica(pod).role)?.restartPolicy ?? defaultRestartPolicy;
      const elastic = Boolean(spec.elasticPolicy ?? spec.enableDynamicWorker);
      const minWorkers = spec.enableDynamicWorker ? 1 : (spec.elasticPolicy?.minReplicas ?? replicasOf("worker"));
      const limit = spec.runPolicy?.backoffLimit ?? undefined;
      const replicas = [...roles.keys()].reduce((sum, role) => sum + replicasOf(role), 0);
      // While its PodGroup is queued, the operator makes no pod. Only then does the operator set lastReconcileTime.
      const queued = Boolean(status?.lastReconcileTime) && !status?.startTime;
      // A TFJob's chief and servers stop with its workers. Another kind's master may have more to do.
      const workersDone =
        kind === "TFJob" &&
        status?.replicaStatuses?.Worker?.succeeded === replicasOf("worker") &&
        replicasOf("worker") > 0;
      const needed =
        replicas - replicasOf("evaluator") - (elastic ? Math.max(0, replicasOf("worker") - minWorkers) : 0);
      return {
        state: stateFrom(status?.conditions, {
          failed: ["Failed"],
          succeeded: ["Succeeded"],
          suspended: spec.runPolicy?.suspend,
          elsewhere: isManagedElsewhere(spec.runPolicy?.managedBy, "kubeflow.org/training-operator"),
        }),
        admittedAt: timeOf(status?.startTime),
        resumedAt: resumedAt(status?.conditions),
        podLabels: { [JOB_NAME]: meta.name },
        expectedPods: replicas,
        expects: {
          pods: needed,
          queued,
          standstill: workersDone ? "its workers have all succeeded, and the job has not ended" : undefined,
        },
        gang: true,
        // The operator adds up the restarts of the pods that it has now, so a deleted pod takes its count with it.
        unenforcedLimit:
          limit === undefined
            ? undefined
            : {
                limit,
                // Losing a worker is how an elastic job scales, and a replica beyond the count was scaled away.
                counts: ({ role, replica }) =>
                  !(elastic && role === "worker") && Number(replica.slice(role.length + 1)) < replicasOf(role),
              },
        rankOf: kubeflowRank,
        retryLimit(pod, during) {
          if (pod && policyOf(pod) === "Never") return 0;
          return (during === "main" ? limit : undefined) ?? Number.POSITIVE_INFINITY;
        },
        tolerates(lost, remaining) {
          const workers = remaining.filter((pod) => kubeflowReplica(pod).role === "worker").length;
          const spare = (role: string) =>
            role === "evaluator" || (role === "worker" && elastic && workers >= minWorkers);
          if (lost.length === 0) return spare("worker");
          return remaining.length > 0 && lost.every((pod) => spare(kubeflowReplica(pod).role));
        },
        canDelete(pod) {
          const { role } = kubeflowReplica(pod);
          const uncounted = uncountedDeletion(pod);
          if (uncounted) return uncounted;
          if (limit === 0) return unsafe("a deletion would exceed its backoffLimit of 0");
          // Under ExitCode the job ends if the program answers SIGTERM with a code below 128, as torchrun does.
          if (policyOf(pod) !== "ExitCode" && survivesDeletion(policyOf(pod), role, spec)) return { safe: true };
          return unsafe(`with restartPolicy ${policyOf(pod)}, this ${kind} can fail when it sees this ${role} end`);
        },
        fail: (failure) => statusPatch(resource, meta, kubeflowFailure(status?.conditions, failure)),
        whyNotSuspended: wouldRepeatWork,
        podTemplates: templatesOf(replicaSpecs, spec[replicaSpecs]),
      };
    },
  });
}

const unlessNever = (restartPolicy: string) => restartPolicy !== "Never";

export const trainingKinds = (
  [
    {
      kind: "TFJob",
      replicaSpecs: "tfReplicaSpecs",
      defaultRestartPolicy: "Never",
      survivesDeletion: (_, role, spec) => role === "worker" && spec.enableDynamicWorker === true,
    },
    {
      kind: "PyTorchJob",
      replicaSpecs: "pytorchReplicaSpecs",
      defaultRestartPolicy: "OnFailure",
      survivesDeletion: unlessNever,
    },
    {
      kind: "XGBoostJob",
      replicaSpecs: "xgbReplicaSpecs",
      defaultRestartPolicy: "Never",
      survivesDeletion: () => false,
    },
    {
      kind: "PaddleJob",
      replicaSpecs: "paddleReplicaSpecs",
      defaultRestartPolicy: "OnFailure",
      survivesDeletion: unlessNever,
    },
    { kind: "JAXJob", replicaSpecs: "jaxReplicaSpecs", defaultRestartPolicy: "Never", survivesDeletion: unlessNever },
    { kind: "MPIJob", replicaSpecs: "mpiReplicaSpecs", defaultRestartPolicy: "Never", survivesDeletion: () => false },
  ] satisfies TrainingKind[]
).map(trainingKind);
