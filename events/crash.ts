import * as z from "zod";

export const crashKindSchema = z.enum(["program", "memory", "node", "service", "peer", "unclear"]);
export type CrashKind = z.infer<typeof crashKindSchema>;

/** What the output of one run of a container says of its crash. None of that output is kept. */
export const recordedCrashSchema = z.object({
  run: z.string().describe("POD_UID/CONTAINER/RESTART_COUNT."),
  kind: crashKindSchema,
  source: z.enum(["log", "terminationMessage"]),
  relayed: z.boolean().optional().describe("The error may be that of another machine."),
});
export type RecordedCrash = z.infer<typeof recordedCrashSchema>;
