import * as z from "zod";
import { contactSchema, envelope, jobRefSchema, timestamp } from "./envelope.ts";

/** How one job's pods failed on a node. */
export const jobFailureSchema = z.object({
  job: jobRefSchema,
  pod: z.object({ name: z.string(), uid: z.string() }).describe("The latest of them."),
  pods: z.int().describe("How many failed there."),
  image: z.string(),
  step: z.string().describe("What failed: mount, sandbox, pull, container, or crash for the program itself."),
  cause: z.string(),
  detail: z.string(),
  since: timestamp,
  ongoing: z.boolean().describe("The pod is still there, and still failing."),
  worksElsewhere: z
    .enum(["job", "similar", "none"])
    .describe("What works on other nodes: the same job, or pods like it."),
});
export type JobFailure = z.infer<typeof jobFailureSchema>;

const time = z.number().describe("Milliseconds since 1970.");
const work = {
  job: jobRefSchema,
  role: z.string(),
  replica: z.string(),
  image: z.string(),
  gpus: z.number(),
  begunAt: time.describe("When the pod was given its node."),
};

/** One job's failures of one kind on the node. The pod, and what is said of it, is the latest to fail. */
const failedWorkSchema = jobFailureSchema
  .pick({ pod: true, pods: true, step: true, cause: true, detail: true })
  .extend({
    ...work,
    ranMs: z.number().optional().describe("How long the failed run took. Absent for a pod that waits."),
    restarts: z.int().describe("Of the failing containers together."),
    crashKind: z.string().optional().describe("What the job's logs say of a crash on this node."),
    since: time,
    lastAt: time.describe("When the error was last reported."),
    endedAt: time.optional().describe("Since when no pod shows the error."),
    otherNodes: z
      .object({ job: z.int(), kind: z.int() })
      .describe("On how many other nodes this job, and any job, fails in the same way. Counted up to 4."),
  });
export type FailedWork = z.infer<typeof failedWorkSchema>;

/** A pod that started, or an image that was really pulled. */
const successSchema = z.object({
  ...work,
  node: z.string(),
  pod: z.object({ name: z.string(), uid: z.string() }),
  isPull: z.boolean(),
  at: time,
  endedAt: time.optional(),
  succeeded: z.boolean().describe("It ran to its end."),
});
export type Success = z.infer<typeof successSchema>;

const factsSchema = z.object({
  failures: z.array(failedWorkSchema).max(50),
  successes: z.array(successSchema).max(500).describe("On this node, and on others for comparison."),
  clusterSince: time.describe("When the oldest node was created."),
});
export type NodeFacts = z.infer<typeof factsSchema>;

export const conditionSchema = z.object({ name: z.string(), holds: z.boolean(), evidence: z.string() });
export type Condition = z.infer<typeof conditionSchema>;

const about = { cluster: z.string(), node: z.object({ name: z.string().min(1) }) };

export const nodeChangedSchema = envelope(
  "dev.unstick.node.changed.v1",
  z.object({
    ...about,
    facts: factsSchema.optional(),
    idlePeers: z.int().describe("How many nodes of the same size are not suspect, and have no job's pod."),
    capReached: z.string().optional().describe("Why the cap allows no taint on this node."),
    contact: contactSchema,
  }),
).describe("Jobs fail on a node, or its incident is due for a check.");
export type NodeChangedEvent = z.infer<typeof nodeChangedSchema>;

const suspicion = z.object({
  ...about,
  cause: z.string().describe("That of the failures, such as GpuFault or CrashLoop."),
  message: z.string(),
  hint: z.string().describe("What to do about it."),
  since: timestamp.describe("When the first of these jobs failed."),
  jobs: z.array(jobFailureSchema).describe("The jobs that are the evidence."),
  evidence: z.array(z.string()).describe("What health agents say of the node."),
  conditions: z.array(conditionSchema).optional().describe("The three conditions for blame, each with its evidence."),
});

export const quarantineSchema = z.object({
  state: z
    .enum(["tainted", "wouldTaint", "held", "off"])
    .describe("wouldTaint is in observe mode, and off is without --quarantine-nodes."),
  why: z.string().optional().describe("What holds the taint back."),
});

const nodeSuspectSchema = envelope(
  "dev.unstick.node.suspect.v1",
  suspicion.extend({
    quarantine: quarantineSchema,
    until: timestamp.describe("When the suspicion, and any taint, expires."),
  }),
).describe("A node is suspect. It is sent again if the node is tainted later.");

const nodeClearedSchema = envelope(
  "dev.unstick.node.cleared.v1",
  suspicion.extend({ outcome: z.enum(["recovered", "expired", "released", "deleted"]) }),
).describe("A node is no longer suspect, and has no taint of unstick's.");

export const nodeEventSchema = z.discriminatedUnion("type", [nodeSuspectSchema, nodeClearedSchema]);

export type NodeSuspectEvent = z.infer<typeof nodeSuspectSchema>;
export type NodeClearedEvent = z.infer<typeof nodeClearedSchema>;
export type NodeEvent = z.infer<typeof nodeEventSchema>;
