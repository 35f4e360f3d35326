import * as z from "zod";
import { type CrashKind, crashKindSchema } from "../../events/crash.ts";
import { instant } from "../runtime/instant.ts";

export const CRASH_MEANINGS: Record<CrashKind, string> = {
  program: "a bug or a wrong setting in the program",
  memory: "out of GPU or host memory",
  node: "a machine's hardware or driver",
  service: "storage, a hub or the network",
  peer: "the pod only lost another rank",
  unclear: "the output does not say whose fault it is",
};

/** Why one run of a container ended. Stored in incidents: add optional fields only. */
export const crashSchema = z.object({
  kind: crashKindSchema.describe("Whose fault the crash is. A peer only lost another rank."),
  error: z.string().describe("The first real error, on one line."),
  traceback: z.string().optional().describe("The error's traceback, or else the program's last lines."),
  pod: z.string(),
  podUid: z.string(),
  container: z.string(),
  node: z.string().optional().describe("Absent if the pod relays the output of other machines, as mpirun does."),
  rank: z.int().optional(),
  exitCode: z.int().optional(),
  startedAt: instant.optional(),
  finishedAt: instant.optional(),
  source: z.enum(["log", "terminationMessage", "status"]).describe("With status, no output says why the run ended."),
  onlyVictims: z.boolean().optional().describe("Every pod whose output was left had only lost another rank."),
  hasVictims: z.boolean().optional().describe("A pod on another node ended only because it had lost a rank."),
});
export type Crash = z.infer<typeof crashSchema>;

/** A site's own wording of an error. */
export interface CrashPattern {
  message: string;
  kind: CrashKind;
}
