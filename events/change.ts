import * as z from "zod";
import { contactSchema, envelope, jobRefSchema, timestamp } from "./envelope.ts";
import { nodeChangedSchema } from "./node.ts";
import { activitySchema } from "./signals.ts";

/** A deleted pod, as last seen. Nobody can read it again. */
const gonePodSchema = z.object({
  name: z.string(),
  uid: z.string(),
  role: z.string(),
  replica: z.string(),
  createdAt: timestamp,
  restarts: z.int().nonnegative(),
  disrupted: z.boolean().describe("It was preempted, evicted or refused by its node."),
  crash: z
    .object({
      container: z.string(),
      exitCode: z.int(),
      reason: z.string(),
      ranSeconds: z.number(),
      peersUp: z.boolean().optional().describe("No other pod of the job was still starting."),
    })
    .optional()
    .describe("It had failed by itself before it was deleted."),
});
export type GonePod = z.infer<typeof gonePodSchema>;

const failureSchema = z.object({
  reason: z.string(),
  message: z.string(),
  labels: z.record(z.string(), z.string()),
});
export type ReportedFailure = z.infer<typeof failureSchema>;

/** One replica, or the job as a whole, comes to the same end again and again. Most of those pods are gone. */
export const loopSchema = z.object({
  since: timestamp,
  /** When its latest round ended. */
  lastAt: timestamp,
  rounds: z.int(),
  until: timestamp.describe("If there has been no further round by then, it is over."),
  ranSeconds: z.number().describe("How long the last round took."),
  what: z.string().describe("How the last round ended."),
  pod: z.object({ name: z.string(), uid: z.string(), role: z.string() }).optional(),
});
export type Loop = z.infer<typeof loopSchema>;

const contrastSchema = z.object({
  cause: z.string(),
  is: z
    .enum(["ownFault", "tooEarly", "noTypo"])
    .describe(
      "Its like succeed; or they did until now, and the next is worth waiting for; or its very image used to be pulled.",
    ),
});
export type Contrast = z.infer<typeof contrastSchema>;

const lineSchema = z.object({
  ahead: z.int().describe("The jobs of its namespace that are due before it."),
  namespaces: z.int().describe("The namespaces that have a line, its own included."),
});
export type Line = z.infer<typeof lineSchema>;

/** Which job deserves a look. No more than that: whatever still exists is read afresh. */
const changeSchema = z.object({
  cluster: z.string(),
  job: jobRefSchema,
  suspects: z.array(z.string()).describe("UIDs of some of the pods that look stuck."),
  gone: z.array(gonePodSchema),
  longestRunSeconds: z.number().describe("The longest run of a container that has ended, which may be gone by now."),
  failure: failureSchema.optional().describe("How the job failed, in case it is deleted before it is read."),
  contact: contactSchema,
  stalledSince: timestamp.optional().describe("Since when it has lacked pods, or its work has been over."),
  loop: loopSchema.optional(),
  activity: activitySchema.optional().describe("What its metrics and logs show, if it hangs or has paused."),
  podsBy: z
    .string()
    .regex(/^[\w./-]*$/)
    .optional()
    .describe("For an owner of no known kind: the label of its pods that holds its name. Empty if none does."),
  mayNeverFit: z.boolean().optional().describe("One of its pods fits none of the nodes that the exporter knows."),
  autoscaler: z
    .object({ message: z.string(), mayScaleUp: z.boolean() })
    .optional()
    .describe("What an autoscaler last said of one of its pods."),
  contrast: contrastSchema.optional().describe("How the like of its problem fare. Absent if it may be an outage."),
  line: lineSchema.optional().describe("Its place among the jobs that wait for the budget."),
});
export type Change = z.infer<typeof changeSchema>;

export const changeEventSchema = z.discriminatedUnion("type", [
  envelope("dev.unstick.pod.changed.v1", changeSchema).describe("Pods of a job became unhealthy, or out of it."),
  envelope("dev.unstick.job.changed.v1", changeSchema).describe("A job's state or settings changed."),
  envelope("dev.unstick.job.due.v1", changeSchema).describe("The nextCheckAt of a job's incident has come."),
]);
export type ChangeEvent = z.infer<typeof changeEventSchema>;

/** All that the exporter sends. */
export const queueEventSchema = z.discriminatedUnion("type", [...changeEventSchema.options, nodeChangedSchema]);
export type QueueEvent = z.infer<typeof queueEventSchema>;

/** What a message is about. Messages with one key are handled together. */
export function keyOf({ type, data }: QueueEvent): string {
  if (type === "dev.unstick.node.changed.v1") return `Node/${data.node.name}`;
  const { namespace, apiVersion, kind, name, uid } = data.job;
  return [namespace, apiVersion, kind, name, uid].join();
}
