import * as z from "zod";
import { jobRefSchema } from "../../events/envelope.ts";
import { outcomeSchema, publishedEventSchema } from "../../events/published.ts";
import { findingSchema } from "../classifier/finding.ts";
import { causeSchema, memorySchema, replacementSchema } from "../classifier/memory.ts";
import { blockerHistorySchema } from "../classifier/plan/conditions.ts";
import { crashSchema } from "../crashes/crash.ts";
import { requeueSchema, requeueTotalsSchema } from "../requeue/record.ts";
import { instant } from "../runtime/instant.ts";
import { waitReasonSchema } from "../waits/follow-wait.ts";
import { failedRunSchema } from "./failed-run.ts";
import { overstaySchema } from "./overstays.ts";
import { printedSchema } from "./printed.ts";
import { undeliveredSchema } from "./undelivered.ts";

/** Any name, so that a release can read the incidents of a later one. */
const action = z.string();

export type EntryType =
  | "seen"
  | "requeued"
  | "resumed"
  | "reported"
  | "held"
  | "wouldAct"
  | "replaced"
  | "failed"
  | "ownerFailed"
  | "recovered"
  | "ended";

const entrySchema = z.object({
  at: instant,
  /** One of `EntryType`, or what a later release has added. */
  what: z.string(),
  cause: causeSchema,
  note: z.string(),
});
export type Entry = z.infer<typeof entrySchema>;

/** Stored by users. A change must still read every incident of `unstick.dev/v1`: add optional fields only. */
export const statusSchema = z.object({
  state: z
    .enum(["Suspect", "Stuck", "Recovered", "Ended", "Failed", "Counting"])
    .describe("Suspect is not reported yet. Ended was suspended, deleted or opted out. Counting only keeps retries."),
  mode: z.enum(["observe", "enforce"]).describe("The job's mode at the last check."),
  finding: findingSchema.optional().describe("The primary problem: cause, message, hint, evidence, pods and GPUs."),
  reported: findingSchema.optional().describe("What was last reported, while something lesser is the primary problem."),
  wait: waitReasonSchema
    .extend({ cause: causeSchema })
    .optional()
    .describe("What the job waited for when its problem was reported."),
  plan: z
    .object({
      action,
      at: instant.optional(),
      failAt: instant.optional().describe("For a requeue: when the job is failed if no attempt runs."),
      heldBy: z.string().optional().describe("Why it waits: the first of the blockers."),
      blockers: z
        .array(z.object({ rule: z.string(), why: z.string(), until: instant.optional() }))
        .optional()
        .describe("What forbids the action now, the longest first."),
      dueAt: instant.optional().describe("When it would be done, but for the budget."),
    })
    .optional()
    .describe("What enforce mode does next, and when."),
  effects: z
    .array(z.object({ rule: z.string(), type: z.string(), why: z.string(), until: instant.optional() }))
    .optional()
    .describe("What each rule did to the plan at the last check, in order."),
  wouldHave: z
    .object({ action, at: instant, cause: causeSchema })
    .optional()
    .describe("The gravest thing that enforce mode would have done while the job was only observed."),
  overstays: z
    .array(overstaySchema)
    .optional()
    .describe("How long each cause lasted that would have failed the job while it was only observed."),
  failedBy: z.enum(["unstick", "owner"]).optional().describe("Who failed the job."),
  outcome: outcomeSchema.optional().describe("Why the job stopped being stuck."),
  firstSeenAt: instant.describe("When unstick first saw a problem."),
  checkedAt: instant.describe("When unstick last checked the job."),
  nextCheckAt: instant.describe("When the exporter asks for the next check."),
  closedAt: instant.optional().describe("When the problem ended. Retention runs from here."),
  gpuSeconds: z.number().describe("GPU time that the job held while unhealthy."),
  failedRun: failedRunSchema.optional().describe("The GPU time of the run that the job's own controller failed."),
  history: z.array(entrySchema).describe("The first and the latest things that happened."),
  crash: crashSchema.optional().describe("The first real error of the job's crashed pods, and its traceback."),
  output: z
    .object({
      pod: z.string(),
      container: z.string(),
      terminationMessage: z.string().optional(),
      log: z.string().optional(),
    })
    .optional()
    .describe("The culprit's termination message and log. They never leave the cluster."),
  labels: z.record(z.string(), z.string()).describe("The job's labels that events carry."),
  subject: z.string().optional().describe("A hash of the image, object or node at fault, for recognising outages."),
  scope: z.string().optional().describe("A hash of the registry, webhook or volume driver behind it."),
  run: z
    .object({ of: z.string(), at: instant, cause: causeSchema, repeats: z.int(), followsTask: z.boolean().optional() })
    .optional()
    .describe("For a run of a CronJob, an AppWrapper or an engine: how many just before it had the same problem."),
  episode: z.int().describe("How many reported problems have ended. It keeps the ids of their events apart."),
  said: z.array(z.string()).describe("What has been reported in this episode."),
  memory: memorySchema.describe("Symptoms followed, retries counted and pods replaced."),
  restraints: blockerHistorySchema.describe("What has blocked actions, and since when."),
  claim: z
    .object({ replacement: replacementSchema, version: z.string(), event: publishedEventSchema })
    .optional()
    .describe("A pod's deletion that has been decided and is not yet confirmed."),
  requeue: requeueSchema.optional().describe("The job's latest requeue, until the job has run stably."),
  requeuing: requeueSchema.optional().describe("A requeue that has been decided and is not yet confirmed."),
  requeues: requeueTotalsSchema.optional().describe("How often the job was requeued, and the GPU time given back."),
  failing: z
    .object({ reason: z.string(), message: z.string() })
    .optional()
    .describe("For a declared kind: the failure that unstick writes, which the job's status may have no room for."),
  wrapper: z
    .object({ name: z.string(), key: z.string() })
    .optional()
    .describe("The AppWrapper that makes the job again. Its attempts share the key."),
  outbox: z.array(publishedEventSchema).describe("Events still to publish."),
  undelivered: undeliveredSchema(publishedEventSchema),
  printed: printedSchema(publishedEventSchema),
  hasSubscribers: z.boolean().optional().describe("Whether the last check was by a process with routes or a topic."),
});
export type Status = z.infer<typeof statusSchema>;

export const specSchema = z.object({ job: jobRefSchema });

export const isOpen = (state: string) => state === "Suspect" || state === "Stuck";
