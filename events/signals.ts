import * as z from "zod";
import { timestamp } from "./envelope.ts";

/** What the metrics say of one pod over one window. No level is kept, only which side of its threshold it was on. */
const readingSchema = z.object({
  gpus: z.int().optional().describe("How many of its GPUs were measured throughout."),
  containers: z.int().optional().describe("How many of its containers had their CPU measured throughout."),
  wholePod: z.boolean().optional().describe("The CPU of the pod as a whole was measured throughout."),
  gpuWorks: z.boolean().optional().describe("Memory or tensor activity."),
  gpuSpins: z.boolean().optional().describe("High utilisation, which is no sign of work."),
  cpuWorks: z.boolean().optional(),
  hasTraffic: z.boolean().optional().describe("Network or disk."),
  siteSaysWorks: z.boolean().optional().describe("Absent if the site's own query does not know the pod."),
});
export type Reading = z.infer<typeof readingSchema>;

/** The result of one poll of the metrics. A poll that fails, even in part, gives no sample. */
export const sampleSchema = z.object({
  windowSeconds: z.number().nonnegative().describe("How far back the queries looked."),
  isFirst: z.boolean().optional().describe("Nothing is known of the pods that this sample leaves out."),
  changed: z.record(z.string(), readingSchema.nullable()).describe("By namespace/pod. Null for a pod that has gone."),
});
export type Sample = z.infer<typeof sampleSchema>;

/** When each container of one job last wrote to its log, by its node's clock. */
export const outputSchema = z.object({
  jobUid: z.string(),
  lastLines: z.record(z.string(), z.string()).describe("By pod/container. Empty for an empty log."),
});
export type Output = z.infer<typeof outputSchema>;

export const quietSchema = z.object({
  since: timestamp.describe("The last sign of work."),
  watchedSince: timestamp.describe("Since then, there has been no gap in the metrics."),
  until: timestamp.describe("After this time the report is too old to act on."),
  pods: z.string().describe("A digest of the pods and container runs that were quiet."),
  hasWorked: z.boolean(),
  lacks: z.array(z.string()).describe("The kinds of work that were looked for."),
  oddPod: z.object({ name: z.string(), how: z.string() }).optional(),
  together: z.int().optional().describe("How many jobs are quiet together, if so many that they may share a fault."),
});
export type Quiet = z.infer<typeof quietSchema>;

export const activitySchema = z.object({
  at: timestamp,
  longestPauseSeconds: z.number().describe("The longest pause after which the job resumed work."),
  quiet: quietSchema.optional().describe("Absent if the job is working."),
});
export type Activity = z.infer<typeof activitySchema>;

/** The newer of two reports, with the longer of their pauses: an exporter that has restarted does not know the old one. */
export function mergeActivity(a: Activity | undefined, b: Activity | undefined): Activity | undefined {
  if (!a || !b) return a ?? b;
  return { ...(a.at > b.at ? a : b), longestPauseSeconds: Math.max(a.longestPauseSeconds, b.longestPauseSeconds) };
}
