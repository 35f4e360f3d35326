import * as z from "zod";
import { count, flag, metadataSchema, stampOf, text, timeOf } from "../kubernetes/objects/meta.ts";
import type { Pod } from "../kubernetes/objects/pod.ts";
import { runningSince } from "../kubernetes/objects/pod-facts.ts";
import { defineKind, replicaAt, statusPatch, unsafe } from "./define.ts";
import type { JobState } from "./job.ts";
import { failureWithoutMessage } from "./signature.ts";

const resource = { apiVersion: "sparkoperator.k8s.io/v1beta2", kind: "SparkApplication", plural: "sparkapplications" };

const schema = z.object({
  metadata: metadataSchema,
  spec: z.object({
    suspend: flag,
    executor: z.object({ instances: count }).nullish(),
    dynamicAllocation: z.object({ enabled: flag }).nullish(),
    sparkConf: z.object({ "spark.dynamicAllocation.enabled": text }).nullish(),
  }),
  status: z
    .object({
      applicationState: z.object({ state: text, errorMessage: text }).nullish(),
      lastSubmissionAttemptTime: text,
      terminationTime: text,
    })
    .nullish(),
});

const roleOf = (pod: Pod) => pod.meta.labels["spark-role"] ?? "driver";
const isExecutor = (pod: Pod) => roleOf(pod) === "executor";

/** With dynamic allocation an idle driver gives all its executors back. */
const wantsExecutors = ({ spec }: z.infer<typeof schema>) =>
  Boolean(spec.executor?.instances) &&
  !spec.dynamicAllocation?.enabled &&
  spec.sparkConf?.["spark.dynamicAllocation.enabled"] !== "true";

export const sparkApplication = defineKind({
  resource,
  schema,
  podsOwnPods: true,
  endsWith: { roles: ["driver"] },
  replicaOf: (pod) => replicaAt(roleOf(pod), undefined),
  read: (application, meta) => ({
    state: stateOf(application),
    admittedAt: timeOf(application.status?.lastSubmissionAttemptTime),
    podLabels: { "sparkoperator.k8s.io/app-name": meta.name },
    expects: {
      pods: wantsExecutors(application) ? 2 : 1,
      workDone: application.status?.applicationState?.state === "SUCCEEDING",
    },
    // The operator's restartPolicy retries a failed driver. The driver may ask for new executors without limit.
    retryLimit: (pod) => (pod && !isExecutor(pod) ? 0 : Number.POSITIVE_INFINITY),
    tolerates: (lost, remaining) =>
      lost.every(isExecutor) && remaining.some((pod) => isExecutor(pod) && runningSince(pod) !== undefined),
    canDelete: () =>
      unsafe("Spark reruns an application that loses its driver, and counts a lost executor as a failure"),
    whyNotSuspended: () => "Spark's operator spends one of the application's attempts on each resume",
    // FAILED is final, whereas FAILING goes through restartPolicy. The CRD requires driverInfo, and {} keeps any.
    fail: ({ message, at }) =>
      statusPatch(resource, meta, {
        applicationState: { state: "FAILED", errorMessage: message },
        terminationTime: stampOf(at),
        driverInfo: {},
      }),
  }),
});

function stateOf({ spec, status }: z.infer<typeof schema>): JobState {
  const { state, errorMessage } = status?.applicationState ?? {};
  switch (state ?? "") {
    case "FAILED":
      return failureWithoutMessage("Failed", errorMessage, timeOf(status?.terminationTime));
    case "COMPLETED":
      return { is: "succeeded" };
    case "":
    case "SUBMITTED":
    case "RUNNING":
    case "UNKNOWN":
      return { is: spec.suspend ? "suspended" : "active" };
    // Between two attempts, or about to end.
    default:
      return { is: "suspended", between: spec.suspend ? undefined : (state ?? undefined) };
  }
}
