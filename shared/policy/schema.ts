import * as z from "zod";
import { crashKindSchema } from "../../events/crash.ts";
import { ACTIONS, CAUSE_NAMES, CLASS_NAMES } from "../classifier/causes.ts";
import { declarationSchema } from "../kinds/declaration.ts";
import { barePod } from "../kinds/inferred.ts";
import { KINDS, kindOf } from "../kinds/registry.ts";
import { groupOf } from "../kubernetes/objects/resource.ts";
import { DAY, DURATION_FORMS, MINUTE, parseDuration } from "../runtime/duration.ts";
import { hangsSchema } from "./hangs.ts";

export const MODES = ["off", "observe", "enforce"] as const;
export type Mode = (typeof MODES)[number];

const duration = z
  .string({ error: `expected ${DURATION_FORMS}` })
  .meta({ title: "Duration" })
  .transform((value, context) => {
    const ms = parseDuration(value);
    if (ms === undefined) context.addIssue({ code: "custom", message: `"${value}" is not ${DURATION_FORMS}` });
    return ms ?? z.NEVER;
  });

const kindNames = (kinds: typeof KINDS) => [...new Set(kinds.map(({ resource }) => resource.kind))];

const response = z.strictObject({
  action: z
    .enum(ACTIONS)
    .optional()
    .describe("forceDelete is for StuckTerminating alone, and free for PodsOutliveJob."),
  grace: duration.optional().describe("From when unstick first sees the problem until it acts."),
  reportAfter: duration
    .optional()
    .describe("Until job.stuck is published. At most half the grace, if there is an action."),
});

/** These are not responses to a symptom, so the policy has nothing to say about them. */
const FIXED_CAUSES = ["StartDeadlineExceeded", "OwnerFailed"];
const cause = z.enum(CAUSE_NAMES.filter((name) => !FIXED_CAUSES.includes(name)));

const causes = z.partialRecord(cause, response).superRefine((entries, context) => {
  for (const [name, { action }] of Object.entries(entries)) {
    const only = action === "forceDelete" ? "StuckTerminating" : action === "free" && "PodsOutliveJob";
    if (only && name !== only)
      context.addIssue({ code: "custom", path: [name, "action"], message: `${action} is for ${only} alone` });
  }
});

const pattern = z
  .strictObject({
    reason: z.string().min(1).optional().describe("A container's waiting reason, or the reason of a Warning Event."),
    message: z
      .string()
      .min(1)
      .max(500)
      .optional()
      .describe("Text in the message. * stands for anything. Case is ignored."),
    cause: cause.describe("NodeFault replaces the pod."),
  })
  .refine(({ reason, message }) => reason ?? message?.replaceAll("*", ""), "a pattern needs a reason or a message");

const crashPattern = z.strictObject({
  message: z
    .string()
    .max(500)
    .refine((message) => message.replaceAll("*", "").trim(), "a pattern needs some text")
    .describe("Text in one line at the end of the log. * stands for anything. Case is ignored."),
  kind: crashKindSchema.describe("Whose fault a crash with this line is."),
});

const layer = {
  mode: z.enum(MODES).optional().describe("For jobs and namespaces that set none. By default, the installation's."),
  maxMode: z.enum(MODES).optional().describe("No label or annotation goes above this."),
  minMode: z.enum(MODES).optional().describe("No label or annotation goes below this."),
  maxHold: duration.optional().describe("The longest that a job's annotations can postpone an action."),
  requeue: z
    .strictObject({
      enabled: z.boolean().optional().describe("With false, a job that would be requeued is failed."),
      firstWait: duration.optional().describe("Before the first resume. It doubles each time."),
      longestWait: duration.optional(),
      giveUpAfter: duration.optional().describe("How long a job is retried for a fault that is not its own."),
      hangRestarts: z.int().min(1).max(20).optional().describe("Restarts of a hung job with no work between them."),
    })
    .optional()
    .describe("How a job is suspended and tried again."),
  startDeadline: duration
    .optional()
    .describe("Fail a job that has not started this long after it was admitted. 0 is none."),
  classes: z
    .partialRecord(
      z.enum(CLASS_NAMES),
      response.extend({ action: z.enum(ACTIONS).exclude(["forceDelete", "free"]).optional() }),
    )
    .optional()
    .describe("The response to every cause of a class."),
  causes: causes.optional().describe("The response to one cause."),
  crashLoop: z
    .strictObject({
      restarts: z.int().min(1).max(25).optional().describe("This many restarts in a row are a crash loop."),
      stableAfter: duration.optional().describe("A run this long is progress, and resets the count."),
    })
    .optional(),
  replacements: z.int().min(0).max(20).optional().describe("How often one replica may be replaced in a day."),
  patience: duration
    .optional()
    .describe(
      "The least grace for a job that has work to lose, and how long a job is requeued for something that is missing.",
    ),
  notice: duration.optional().describe("The least time between warning a job and acting on it."),
  countRetries: z.boolean().optional().describe("Hold Kubeflow jobs to their backoffLimit across deleted pods."),
  keepLogLines: z.int().min(0).max(200).optional().describe("Keep this much of the culprit's log in the incident."),
  readLogs: z.boolean().optional().describe("Read the logs of crashed pods also where unstick only observes."),
  publishErrors: z.boolean().optional().describe("Let events carry a crash's error, which is a line of the log."),
  crashPatterns: z
    .array(crashPattern)
    .max(200)
    .optional()
    .describe("The site's own errors, tried before the built-in ones."),
  sidecars: z.array(z.string()).optional().describe("Names of further containers that never exit by themselves."),
  patterns: z.array(pattern).max(200).optional().describe("The site's own wordings, tried before the built-in ones."),
};

const override = z.strictObject({
  match: z
    .strictObject({
      namespaces: z.array(z.string()).min(1).optional().describe("* stands for anything."),
      labels: z.record(z.string(), z.string()).optional().describe("Of the job or its parents. All must match."),
      kinds: z.array(z.string()).min(1).optional().describe("Built-in or declared kinds, or Pod."),
    })
    .describe("Every part that is given must match."),
  ...layer,
});

const fields = z.strictObject({
  version: z.literal(1).default(1).describe("The version of this file's format."),
  ...layer,
  overrides: z.array(override).default([]).describe("Applied in order, so a later one wins."),
  budget: z
    .strictObject({
      jobs: z.union([z.int().min(0).max(2000), z.literal("unlimited")]).default(50),
      window: duration.default(10 * MINUTE),
    })
    .prefault({})
    .describe("How many jobs may be acted on within the window, across the cluster."),
  outage: z
    .strictObject({
      jobs: z.int().min(2).max(100).default(5),
      namespaces: z.int().min(1).max(100).default(3),
      window: duration.default(10 * MINUTE),
      maxHold: duration.default(360 * MINUTE).describe("0 turns the hold off."),
    })
    .prefault({})
    .describe("Hold back when one cause begins in this many jobs and namespaces within the window."),
  nodes: z
    .strictObject({
      quarantineFor: duration
        .default(30 * MINUTE)
        .describe("It doubles each time that a node is suspect again, up to a day."),
      maxPercent: z
        .number()
        .min(0)
        .max(50)
        .default(10)
        .describe("Of all nodes. One may always be tainted, unless this is 0."),
    })
    .prefault({})
    .describe("How long a node stays suspect, and how many may be tainted at once."),
  hangs: hangsSchema,
  kinds: z.array(declarationSchema).max(50).default([]).describe("The site's own kinds of job."),
  allowSpecEdits: z
    .array(z.enum(kindNames([...KINDS, barePod].filter(({ editsSpec }) => editsSpec))))
    .default([])
    .describe("Kinds that may be stopped although that takes the right to edit their spec."),
  publishLabels: z.array(z.string()).max(20).default([]).describe("The job labels that events may carry."),
  retention: duration
    .refine((ms) => ms >= 2 * DAY, "must be at least 2d, or a failure could be published twice")
    .default(30 * DAY)
    .describe("How long an incident is kept once it is over."),
});

export const policySchema = fields.superRefine(({ kinds, overrides }, context) => {
  const refuse = (path: (string | number)[], message: string) => context.addIssue({ code: "custom", path, message });
  for (const [index, declared] of kinds.entries()) {
    const { apiVersion, kind, succeeded, failed } = declared;
    const isSame = (other: typeof declared) => other.kind === kind && groupOf(other.apiVersion) === groupOf(apiVersion);
    if (kindOf(declared)) refuse(["kinds", index], `${kind} is built in, and needs no declaration`);
    if (kinds.findIndex(isSame) < index) refuse(["kinds", index], `${kind} is declared twice`);
    const overlaps = failed.condition
      ? failed.condition === succeeded.condition
      : failed.field === succeeded.field && failed.in?.some((value) => succeeded.in?.includes(value));
    if (overlaps) refuse(["kinds", index, "failed"], "the same state cannot mean both failed and succeeded");
  }
  const names = [
    ...kindNames([...KINDS, barePod].filter(({ level }) => level !== "part")),
    ...kinds.map(({ kind }) => kind),
  ];
  for (const [index, { match }] of overrides.entries()) {
    for (const [place, input] of (match.kinds ?? []).entries()) {
      const path = ["overrides", index, "match", "kinds", place];
      if (!names.includes(input)) context.addIssue({ code: "invalid_value", values: names, input, path });
    }
  }
});

export type Policy = z.output<typeof policySchema>;
export type PolicyInput = z.input<typeof policySchema>;
export type Layer = Omit<z.output<typeof override>, "match">;
export type Pattern = z.output<typeof pattern>;
