import * as z from "zod";

const value = z.union([z.string(), z.number(), z.boolean()]);

/** Copying a field takes memory that grows with the square of its depth. */
const MAX_LEVELS = 20;

const stateTest = (path: RegExp, example: string) =>
  z
    .strictObject({
      field: z
        .string()
        .regex(path, `expected a path such as ${example}`)
        .refine((field) => field.split(".").length <= MAX_LEVELS, `expected at most ${MAX_LEVELS} levels`)
        .optional(),
      in: z.array(value).min(1).optional(),
      condition: z.string().min(1).optional().describe("The type of an entry of status.conditions that is True."),
    })
    .refine(
      (test) => (test.condition ? !test.field && !test.in : test.field && test.in),
      `expected { field: ${example}, in: [...] } or { condition: ... }`,
    );

const inStatus = stateTest(/^status(\.[a-zA-Z][\w-]*)+$/, "status.phase");

/** A site's own kind of job, as the policy declares it. */
export const declarationSchema = z.strictObject({
  apiVersion: z
    .string()
    .regex(/^[a-z\d-]+(\.[a-z\d-]+)+\/[a-z][a-z\d]*$/, "expected a CRD's group and version, as in example.com/v1"),
  kind: z.string().regex(/^[A-Z][A-Za-z\d]*$/, "expected a kind, as in Simulation"),
  resource: z.string().regex(/^[a-z][a-z\d-]*$/, "expected the plural in lower case, as in simulations"),
  succeeded: inStatus,
  failed: inStatus.describe("Failing the job writes the first value, or the condition."),
  suspended: stateTest(/^(spec|status)(\.[a-zA-Z][\w-]*)+$/, "status.phase")
    .optional()
    .describe("It waits by design, as in a queue. spec.suspend always counts."),
  suspend: z
    .string()
    .regex(/^spec(\.[a-zA-Z][\w-]*){1,8}$/, "expected a path such as spec.suspend")
    .optional()
    .describe(
      "The boolean that makes its operator delete its pods, and make them again when it is false. It allows a requeue.",
    ),
  podLabel: z
    .string()
    .regex(/^([a-z\d.-]+\/)?[\w.-]+$/, "expected a label's key")
    .optional()
    .describe("The label of its pods that holds its name. Without it, each check lists the namespace's pods."),
});
export type Declaration = z.output<typeof declarationSchema>;
export type StateTest = Declaration["failed"];
