import * as z from "zod";
import { crashKindSchema } from "./crash.ts";
import { envelope, jobRefSchema, timestamp } from "./envelope.ts";

export const culpritSchema = z.object({
  name: z.string(),
  node: z.string().optional(),
  role: z.string().optional().describe("The replica type, task or replicated job."),
  container: z.string().optional(),
  exitCode: z.int().optional(),
  restarts: z.int().optional(),
});
export type Culprit = z.infer<typeof culpritSchema>;

export const engineSchema = z.object({
  name: z.string().describe("Such as Airflow or Tekton."),
  run: z.string().describe("The same for every task of one run."),
  task: z.string().optional(),
  repeats: z.boolean().optional().describe("Another task of the run has been reported with this cause."),
});
export type Engine = z.infer<typeof engineSchema>;

const problem = z.object({
  cluster: z.string(),
  job: jobRefSchema,
  labels: z.record(z.string(), z.string()).describe("Those of the job's labels that the policy lists."),
  incident: z.string().describe("The name of the JobIncident, in the job's namespace."),
  mode: z.enum(["observe", "enforce"]),
  cause: z.string().describe("A stable CamelCase name. Later releases may add more."),
  class: z.string().describe("The kind of cause, such as missing, node or waiting."),
  message: z.string(),
  hint: z.string().describe("What to do about it."),
  retryable: z.boolean().describe("Whether the same job, submitted again unchanged, may succeed."),
  since: timestamp.describe("When the problem began."),
  evidence: z.array(z.string()),
  pods: z.array(culpritSchema).describe("Up to ten affected pods, the culprit first."),
  affectedPods: z.int(),
  gpus: z.number().describe("GPUs that the job's pods hold."),
  suspectNode: z.string().optional().describe("The culprit's node, if that has an open NodeIncident."),
  crash: z
    .object({ kind: crashKindSchema, error: z.string().optional().describe("Only with publishErrors in the policy.") })
    .optional()
    .describe("Whose fault a crash was, by the first real error in the job's logs."),
  repeats: z
    .int()
    .optional()
    .describe("For a CronJob's run, or an AppWrapper's attempt: how many just before it had the same cause."),
  wrapper: z.string().optional().describe("The AppWrapper that makes the job again when it fails or is slow to start."),
  engine: engineSchema.optional().describe("The workflow engine or CI system that made the job, by its labels."),
});
export type Problem = z.infer<typeof problem>;

const jobStuckSchema = envelope(
  "dev.unstick.job.stuck.v1",
  problem.extend({
    plan: z
      .object({
        action: z.enum(["fail", "replace"]),
        at: timestamp,
        requeueAt: timestamp
          .optional()
          .describe("The job is first requeued, at this time, and failed only if that does not help."),
        free: z.boolean().optional().describe("The job has ended, so the pods are deleted and none replaces them."),
      })
      .optional()
      .describe("What enforce mode does, and when, unless the job recovers. Absent if it only reports."),
    requeued: z
      .object({ count: z.int().describe("How many requeues in a row, this one included."), retryAt: timestamp })
      .optional()
      .describe("unstick has just suspended the job, and resumes it at retryAt."),
    wouldRequeue: z.boolean().optional().describe("In observe mode: enforce mode would have requeued the job now."),
    wouldHave: z
      .enum(["fail", "replace"])
      .optional()
      .describe("In observe mode: the grace is over, and enforce mode would have done this now."),
  }),
).describe("A job is stuck.");

export const jobFailedSchema = envelope(
  "dev.unstick.job.failed.v1",
  problem.extend({
    failedBy: z.enum(["unstick", "owner"]),
    reason: z.string().describe("The reason on the job's status."),
  }),
).describe("A job failed, whether unstick or the job's own controller failed it.");

export const outcomeSchema = z.enum(["running", "succeeded", "suspended", "deleted", "ignored"]);
export type Outcome = z.infer<typeof outcomeSchema>;

const jobRecoveredSchema = envelope(
  "dev.unstick.job.recovered.v1",
  problem.extend({ outcome: outcomeSchema.describe("Why the job is no longer stuck.") }),
).describe("A job that was reported stuck no longer is.");

const podReplacedSchema = envelope(
  "dev.unstick.pod.replaced.v1",
  problem.extend({ replacements: z.int().describe("How often this replica was replaced in the last day.") }),
).describe("unstick deleted one stuck pod, so that its controller makes another.");

export const publishedEventSchema = z.discriminatedUnion("type", [
  jobStuckSchema,
  jobFailedSchema,
  jobRecoveredSchema,
  podReplacedSchema,
]);

export type JobStuckEvent = z.infer<typeof jobStuckSchema>;
export type JobFailedEvent = z.infer<typeof jobFailedSchema>;
export type JobRecoveredEvent = z.infer<typeof jobRecoveredSchema>;
export type PodReplacedEvent = z.infer<typeof podReplacedSchema>;
export type PublishedEvent = z.infer<typeof publishedEventSchema>;
