import * as z from "zod";
import { contactSchema, envelope, jobRefSchema, timestamp } from "./envelope.ts";
import { nodeChangedSchema } from "./node.ts";
import { activitySchema, mergeActivity } from "./signals.ts";

/** A deleted pod, as last seen. */
const gonePodSchema = z.object({
  name: z.string(),
  uid: z.string(),
  role: z.string(),
  replica: z.string(),
  createdAt: timestamp,
  restarts: z.int().nonnegative(),
  disrupted: z.boolean().describe("The pod was preempted, evicted or refused by its node."),
  crash: z
    .object({
      container: z.string(),
      exitCode: z.int(),
      reason: z.string(),
      ranSeconds: z.number(),
      peersUp: z.boolean().optional().describe("No other pod of the job was still starting."),
    })
    .optional()
    .describe("The pod had failed by itself before it was deleted."),
});
export type GonePod = z.infer<typeof gonePodSchema>;

const failureSchema = z.object({
  reason: z.string(),
  message: z.string(),
  labels: z.record(z.string(), z.string()),
});
export type ReportedFailure = z.infer<typeof failureSchema>;

/** A restart loop: one replica, or the whole job, fails in the same way again and again. `rounds` counts the attempts. */
export const loopSchema = z.object({
  since: timestamp,
  /** When the latest attempt ended. */
  lastAt: timestamp,
  rounds: z.int(),
  until: timestamp.describe("The loop is over if no further attempt has failed by then."),
  ranSeconds: z.number().describe("How long the last attempt took."),
  what: z.string().describe("How the last attempt ended."),
  pod: z.object({ name: z.string(), uid: z.string(), role: z.string() }).optional(),
});
export type Loop = z.infer<typeof loopSchema>;

const outageEvidenceSchema = z.object({
  cause: z.string().describe("The cause that was compared across jobs."),
  since: timestamp.optional().describe("The job is part of an outage that began then."),
  waitUntil: timestamp.optional().describe("An outage may be beginning. Until then, wait for a similar job to start."),
  similarJobsStart: z
    .boolean()
    .optional()
    .describe("Similar jobs have started since, so the problem is not the whole cluster's."),
});
export type OutageEvidence = z.infer<typeof outageEvidenceSchema>;

const queuePositionSchema = z.object({
  ahead: z.int().describe("Jobs in the same namespace whose actions are due earlier."),
  namespaces: z.int().describe("Namespaces that compete for the budget, including the job's own."),
});
export type QueuePosition = z.infer<typeof queuePositionSchema>;

/** Which job to check, and what only a watcher can have seen. The function reads everything else again. */
const changeSchema = z.object({
  cluster: z.string(),
  job: jobRefSchema,
  suspects: z.array(z.string()).describe("UIDs of some of the pods that look stuck."),
  gone: z.array(gonePodSchema),
  longestRunSeconds: z.number().describe("The longest run of a container that has ended, which may be gone by now."),
  failure: failureSchema.optional().describe("How the job failed, in case it is deleted before it is read."),
  contact: contactSchema,
  stalledSince: timestamp.optional().describe("Since when the job has lacked pods, or its work has been over."),
  ranWhileQueued: z.boolean().optional().describe("Pods have run although the job's status says that it is queued."),
  loop: loopSchema.optional(),
  activity: activitySchema.optional().describe("What metrics and logs show, if the job hangs or has paused."),
  podsBy: z
    .string()
    .regex(/^[\w./-]*$/)
    .optional()
    .describe("For an owner of no known kind: the pod label that holds the owner's name. Empty if none does."),
  mayNeverFit: z.boolean().optional().describe("One of the job's pods fits none of the nodes that the exporter knows."),
  autoscaler: z
    .object({ message: z.string(), mayScaleUp: z.boolean() })
    .optional()
    .describe("What an autoscaler last said about one of the job's pods."),
  outage: outageEvidenceSchema
    .optional()
    .describe("How similar jobs are doing. Absent if no outage could explain the problem."),
  line: queuePositionSchema.optional().describe("The job's position in the budget queue."),
});
export type Change = z.infer<typeof changeSchema>;

/** Two changes of one job as one. What cannot be read again is kept from both, and the rest comes from the later. */
export function mergeChanges<Later extends Change>(earlier: Change, later: Later): Later {
  return {
    ...later,
    suspects: [...new Set([...earlier.suspects, ...later.suspects])],
    gone: [...earlier.gone, ...later.gone],
    longestRunSeconds: Math.max(earlier.longestRunSeconds, later.longestRunSeconds),
    failure: later.failure ?? earlier.failure,
    stalledSince: later.stalledSince ?? earlier.stalledSince,
    ranWhileQueued: later.ranWhileQueued ?? earlier.ranWhileQueued,
    loop: later.loop ?? earlier.loop,
    activity: mergeActivity(earlier.activity, later.activity),
    podsBy: earlier.podsBy === later.podsBy ? later.podsBy : "",
    mayNeverFit: later.mayNeverFit ?? earlier.mayNeverFit,
  };
}

export const changeEventSchema = z.discriminatedUnion("type", [
  envelope("dev.unstick.pod.changed.v1", changeSchema).describe("Pods of a job became unhealthy, or recovered."),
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
