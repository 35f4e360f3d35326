import * as z from "zod";
import { instant } from "../runtime/instant.ts";

/** A job's latest requeue. Its incident keeps this until the job has run stably. */
export const requeueSchema = z.object({
  count: z.int().describe("How many requeues in a row, this one included."),
  cause: z.string(),
  since: instant.describe("When the problem began."),
  firstAt: instant.describe("When the first of these requeues was."),
  failAt: instant.describe("An attempt that fails after this time fails the job."),
  suspendedAt: instant,
  retryAt: instant,
  resumedAt: instant.optional().describe("Absent while the job is suspended."),
  gpus: z.number().describe("The GPUs that the job gave back."),
  avoidNodes: z.array(z.string()),
});
export type Requeue = z.infer<typeof requeueSchema>;

/** All of a job's requeues. */
export const requeueTotalsSchema = z.object({
  count: z.int(),
  freedGpuSeconds: z.number(),
  leftNodes: z.array(z.object({ node: z.string(), cause: z.string(), at: instant })),
});

export const isSuspended = (requeue: Requeue | undefined) => requeue !== undefined && requeue.resumedAt === undefined;
