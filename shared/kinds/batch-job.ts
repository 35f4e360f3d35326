import * as z from "zod";
import { count, flag, labelsSchema, metadataSchema, stampOf, text, timeOf } from "../kubernetes/objects/meta.ts";
import type { Pod } from "../kubernetes/objects/pod.ts";
import { failedContainer, latestRun } from "../kubernetes/objects/pod-facts.ts";
import type { Write } from "../kubernetes/objects/resource.ts";
import { SECOND } from "../runtime/duration.ts";
import { conditionsSchema, resumedAt, stateFrom, withFailure } from "./conditions.ts";
import { defineKind, isManagedElsewhere, replicaAt, SPEC_SUSPEND, statusPatch, unsafe } from "./define.ts";
import type { DeletionSafety, Expectation, Failure, Job } from "./job.ts";
import { podTemplateAt, podTemplateSchema } from "./pod-template.ts";

export const JOBS = { apiVersion: "batch/v1", kind: "Job", plural: "jobs" };

const failureRuleSchema = z.object({
  action: text,
  onExitCodes: z.object({ operator: text, values: z.array(z.number()) }).nullish(),
  onPodConditions: z.array(z.object({ type: text })).nullish(),
});

const schema = z.object({
  metadata: metadataSchema,
  spec: z.object({
    parallelism: count,
    completions: count,
    completionMode: text,
    activeDeadlineSeconds: count,
    backoffLimit: count,
    backoffLimitPerIndex: count,
    maxFailedIndexes: count,
    suspend: flag,
    managedBy: text,
    selector: z.object({ matchLabels: labelsSchema }).nullish(),
    podFailurePolicy: z.object({ rules: z.array(failureRuleSchema) }).nullish(),
    successPolicy: z.object({}).nullish(),
    template: podTemplateSchema,
  }),
  status: z
    .object({
      conditions: conditionsSchema,
      startTime: text,
      failed: count,
      succeeded: count,
      failedIndexes: text,
      uncountedTerminatedPods: z.object({ failed: z.array(z.string()).nullish() }).nullish(),
    })
    .nullish(),
});
type RawJob = z.infer<typeof schema>;

export function completionIndex({ meta }: Pod): string | undefined {
  const key = "batch.kubernetes.io/job-completion-index";
  return meta.labels[key] ?? meta.annotations[key];
}

export const batchJob = defineKind({
  resource: JOBS,
  suspendField: SPEC_SUSPEND,
  schema,
  replicaOf: (pod) => replicaAt("pod", completionIndex(pod)),
  read(job, meta) {
    const { spec, status } = job;
    const parallelism = Math.min(spec.parallelism ?? 1, spec.completions ?? Number.POSITIVE_INFINITY);
    const perIndex = typeof spec.backoffLimitPerIndex === "number";
    const workQueue = typeof spec.completions !== "number";
    const startedAt = timeOf(status?.startTime);
    const deadline = spec.activeDeadlineSeconds;
    return {
      // FailureTarget and SuccessCriteriaMet cannot be withdrawn, so they decide the outcome.
      state: stateFrom(status?.conditions, {
        failed: ["FailureTarget", "Failed"],
        succeeded: ["SuccessCriteriaMet", "Complete"],
        suspended: spec.suspend,
        elsewhere: isManagedElsewhere(spec.managedBy, "kubernetes.io/job-controller"),
      }),
      admittedAt: startedAt,
      resumedAt: resumedAt(status?.conditions),
      podLabels: spec.selector?.matchLabels ?? {},
      expectedPods: parallelism,
      expects: expectationOf(job, parallelism),
      gang: spec.completionMode === "Indexed" && !perIndex && parallelism > 1 && parallelism === spec.completions,
      retryLimit: (pod) =>
        pod && isIgnored(job, pod) ? Number.POSITIVE_INFINITY : (spec.backoffLimitPerIndex ?? spec.backoffLimit ?? 6),
      failedPods: perIndex ? undefined : (status?.failed ?? 0),
      tolerates(lost, remaining) {
        if (!remaining.some((pod) => pod.phase !== "Succeeded")) return false;
        if (perIndex) return lost.length <= (spec.maxFailedIndexes ?? Number.POSITIVE_INFINITY);
        return workQueue || Boolean(spec.successPolicy);
      },
      canDelete: (pod, uncounted) => canDelete(job, pod, uncounted),
      // The API server refuses Failed on an active Job. The controller adds it once the pods are gone.
      fail: (failure) =>
        statusPatch(JOBS, meta, {
          conditions: withFailure(status?.conditions, "FailureTarget", failure, { lastProbeTime: stampOf(failure.at) }),
        }),
      whyNotSuspended: (pods) => whyNotSuspended(job, pods),
      podTemplates: [podTemplateAt(["spec", "template"], spec.template)],
      // With its old startTime, a Job's template cannot change, and an activeDeadlineSeconds that has passed meanwhile
      // fails the Job at once. Some releases from 1.32 to 1.34.1 also refuse the controller's every status update.
      beforeResume: startedAt ? [statusPatch(JOBS, meta, { startTime: null })] : [],
      oldDeadline: startedAt && deadline ? startedAt + deadline * SECOND : undefined,
    };
  },
});

function expectationOf({ spec, status }: RawJob, parallelism: number): Expectation {
  if (parallelism === 0) return { waitsFor: "its parallelism to be raised from 0" };
  const succeeded = status?.succeeded ?? 0;
  // As in "1,4-7".
  const ranges = status?.failedIndexes?.match(/[\d-]+/g)?.map((range) => range.split("-").map(Number)) ?? [];
  const failed = ranges.reduce((sum, [first = 0, last = first]) => sum + last - first + 1, 0);
  // In a work queue, no pod is started after the first success.
  const left =
    typeof spec.completions === "number" ? spec.completions - succeeded - failed : succeeded > 0 ? 0 : parallelism;
  // With limits per index, each index waits out a back-off of its own, and some may be given up.
  const wanted = typeof spec.backoffLimitPerIndex === "number" ? 1 : parallelism;
  return { pods: Math.min(wanted, left), refills: true, completions: spec.completions ?? 1 };
}

type FailureRule = z.infer<typeof failureRuleSchema>;

const matchesCode = ({ onExitCodes }: FailureRule, code: number) =>
  code !== 0 && onExitCodes?.values.includes(code) === (onExitCodes?.operator === "In");

/** The first rule that matches a pod's exit code may say that its failure counts for nothing. */
function isIgnored({ spec }: RawJob, pod: Pod): boolean {
  const code = failedContainer(pod)?.run.exitCode ?? 0;
  return spec.podFailurePolicy?.rules.find((rule) => matchesCode(rule, code))?.action === "Ignore";
}

/** The Job controller counts a deleted pod as a failure. */
function canDelete({ spec, status }: RawJob, pod: Pod, uncounted: number): DeletionSafety {
  if (spec.podFailurePolicy?.rules.some((rule) => endsJobOnDeletion(rule, pod))) {
    return unsafe("its podFailurePolicy could fail the job for a deleted pod");
  }
  if (typeof spec.backoffLimitPerIndex === "number") {
    const failures = Number(pod.meta.annotations["batch.kubernetes.io/job-index-failure-count"] ?? 0);
    if (!(failures < spec.backoffLimitPerIndex)) return unsafe("a deletion would exceed its backoffLimitPerIndex");
  }
  const limit = spec.backoffLimit ?? (typeof spec.backoffLimitPerIndex === "number" ? Number.POSITIVE_INFINITY : 6);
  const failures = (status?.failed ?? 0) + (status?.uncountedTerminatedPods?.failed?.length ?? 0) + uncounted;
  return failures < limit ? { safe: true } : unsafe(`a deletion would exceed its backoffLimit of ${limit}`);
}

function endsJobOnDeletion(rule: FailureRule, pod: Pod): boolean {
  const { action, onExitCodes, onPodConditions } = rule;
  if (action !== "FailJob" && action !== "FailIndex") return false;
  if (!onExitCodes) return onPodConditions?.some(({ type }) => type !== "DisruptionTarget") ?? false;
  // A deleted pod's containers keep their last exit code, or get that of a signal.
  const codes = [137, 143, ...pod.containers.map((container) => latestRun(container)?.exitCode ?? 0)];
  return codes.some((code) => matchesCode(rule, code));
}

/** A suspension counts no failure, but the controller still applies FailJob rules to the pods that it deletes. */
function whyNotSuspended({ metadata: { name }, spec, status }: RawJob, pods: Pod[]): string | undefined {
  const failJobRules = spec.podFailurePolicy?.rules.filter(({ action }) => action === "FailJob") ?? [];
  const isTripped = (rule: FailureRule) =>
    // torchrun answers SIGTERM with 1.
    [1, 137, 143].some((code) => matchesCode(rule, code)) || pods.some((pod) => endsJobOnDeletion(rule, pod));
  if (failJobRules.some(isTripped)) return `a FailJob rule of Job ${name} could match a pod that the suspension stops`;
  if (typeof spec.completions !== "number" && status?.succeeded) {
    return `Job ${name} is a work queue with a succeeded pod, so it would start no pod again`;
  }
  return undefined;
}

/** The object among a job's parts that owns this pod. */
export function ownerAmong(parts: Job[], pod: Pod | undefined): Job | undefined {
  return parts.find(({ meta }) => meta.uid === pod?.meta.owner?.uid);
}

/** Fails the batch Jobs inside a failed job, which would otherwise make new pods. */
export function failInnerJobs(failure: Failure, parts: Job[]): Write[] {
  return parts.flatMap(
    (part) => (part.kind === batchJob && part.state.is === "active" && part.fail(failure, [])) || [],
  );
}
