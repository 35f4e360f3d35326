import * as z from "zod";
import { loopSchema } from "../../events/change.ts";
import { activitySchema } from "../../events/signals.ts";
import { instant } from "../runtime/instant.ts";

/** Any name, so that a release can read the incidents of a later one. A cause that it does not know is never acted on. */
export const causeSchema = z.string();

/** One symptom, followed from check to check. */
const trackSchema = z.object({
  key: z.string(),
  step: z.string(),
  rule: z.string(),
  cause: causeSchema,
  detail: z.string(),
  /** When this cause was first seen. */
  since: instant,
  /** When this step was first seen to fail, for whatever cause. */
  stepSince: instant,
  /** When there was first enough evidence. Absent while crashes are still being counted. */
  confirmedAt: instant.optional(),
  seenAt: instant,
  /** At the last check there was enough evidence, and yet no plan to fail the job. */
  spared: z.boolean().optional(),
  /** When a symptom that had been spared first got a plan to fail the job. */
  doomedAt: instant.optional(),
  /** When the problem began, going by the object's own timestamps. */
  onset: instant.optional(),
  /** The pod's resourceVersion, and the two checks between which it last changed. */
  churn: z.object({ version: z.string(), after: instant.optional(), by: instant }).optional(),
  streak: z
    .object({
      /** The restart count at which the present streak of crashes began. */
      from: z.int(),
      /** For pods that fail one after another: the streak is of those created after this. */
      after: instant.optional(),
      /** Whether a stable run came before it. */
      established: z.boolean(),
      /** The restarts that go on counting if the job is admitted again. */
      toBank: z.int().optional(),
    })
    .optional(),
});
export type Track = z.infer<typeof trackSchema>;

/** The key of a symptom of one pod begins with the pod's UID. For any other, this is no pod's UID. */
export const podUidOf = ({ key }: Track) => key.split("/", 1)[0] ?? "";

/** What one pod adds to its job's retries. Keyed by UID, so that a repeated message changes nothing. */
const podRetriesSchema = z.object({
  uid: z.string(),
  name: z.string(),
  role: z.string(),
  replica: z.string(),
  createdAt: instant,
  restarts: z.int(),
  lost: z.boolean(),
  crash: z
    .object({
      container: z.string(),
      exitCode: z.int(),
      reason: z.string(),
      ranSeconds: z.number(),
      peersUp: z.boolean().optional(),
    })
    .optional(),
});
export type PodRetries = z.infer<typeof podRetriesSchema>;

export const replacementSchema = z.object({
  uid: z.string(),
  name: z.string(),
  replica: z.string(),
  node: z.string().optional(),
  at: instant,
});
export type Replacement = z.infer<typeof replacementSchema>;

/** All that the classifier carries from one check to the next. It lives in the job's incident. */
export const memorySchema = z.object({
  tracks: z.array(trackSchema),
  tallies: z.array(podRetriesSchema),
  /** Overflow: the sum of the retry counts that no longer fit, and the creation time of the newest pod among them. */
  folded: z.object({ restarts: z.int(), lost: z.int(), upTo: instant }).optional(),
  replacements: z.array(replacementSchema),
  /** Time spent stuck in earlier admissions. */
  banked: z.array(z.object({ cause: causeSchema, seconds: z.number() })),
  /** Restarts in a row of an init container in earlier admissions. */
  bankedRestarts: z.int().optional(),
  longestRunSeconds: z.number(),
  /** What the exporter has reported about the job's progress, for as long as that is still true. */
  stalledSince: instant.optional(),
  ranWhileQueued: z.boolean().optional(),
  loop: loopSchema.optional(),
  activity: activitySchema.optional(),
  /** For a declared kind whose status would not take our write, or keep it. */
  whyNotFailed: z.string().optional(),
  /** For a job whose suspension the API server refused. */
  whyNotRequeued: z.string().optional(),
  /** The job may have run stably while no exporter was watching. */
  mayHaveRun: z.boolean().optional(),
  /** The crashed runs whose output was last read, and how many such reads there have been. */
  crashReads: z.object({ runs: z.array(z.string()), times: z.int() }).optional(),
});
export type Memory = z.infer<typeof memorySchema>;

export const NOTHING_BANKED = { banked: [], bankedRestarts: undefined } satisfies Partial<Memory>;
export const NO_MEMORY: Memory = { tracks: [], tallies: [], replacements: [], banked: [], longestRunSeconds: 0 };

// Together these keep an incident under 64 KB. Whatever does not fit is acted on later, never sooner.
export const MAX_TRACKS = 12;
export const MAX_POD_RETRIES = 30;
export const MAX_REPLACEMENTS = 50;

export const hasBanked = ({ banked, bankedRestarts = 0 }: Memory) => banked.length + bankedRestarts > 0;

export const hasSomethingToCount = (memory: Memory) =>
  memory.tallies.length + memory.replacements.length > 0 ||
  hasBanked(memory) ||
  memory.whyNotFailed !== undefined ||
  Boolean(memory.activity?.longestPauseSeconds);
