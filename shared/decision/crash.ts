import type { Finding } from "../classifier/finding.ts";
import { CRASH_MEANINGS, type Crash } from "../crashes/crash.ts";
import { betterCrash } from "../crashes/culprit.ts";
import { pickCrashedRuns } from "../crashes/pick-runs.ts";
import type { Status } from "../incident/schema.ts";
import { MINUTE } from "../runtime/duration.ts";
import type { JobInputs, Read } from "./inputs.ts";

/** However long a crash loop lasts, its logs are read this many times, and once more before its pods are deleted. */
const MOST_READS = 8;

/** The read that finds out why the job's pods crashed, if some have crashed since the last one. */
export function crashRead({ memory }: Status, podsMayGo: boolean, { snapshot, policy }: JobInputs): Read | false {
  const { runs = [], times = 0 } = memory.crashReads ?? {};
  const isNew = pickCrashedRuns(snapshot.pods).some(({ key }) => !runs.includes(key));
  const withLogs = policy.mode === "enforce" || policy.settings.readLogs;
  return isNew && (podsMayGo || !withLogs || times < MOST_READS) && { what: "crash", withLogs };
}

/** Keeps the first real error. A run whose log did not come is read again. */
export function withCrash(status: Status, { snapshot, answers: { crash: report } }: JobInputs): Status {
  if (!report) return status;
  const failed = report.unreadable.flatMap(({ key, why }) => (why === "failed" ? key : []));
  const runs = pickCrashedRuns(snapshot.pods).flatMap(({ key }) => (failed.includes(key) ? [] : key));
  const crashReads = { runs, times: (status.memory.crashReads?.times ?? 0) + 1 };
  const crash = betterCrash(explains(status.crash, report.crash?.startedAt) ? status.crash : undefined, report.crash);
  return { ...status, crash: crash ?? status.crash, memory: { ...status.memory, crashReads } };
}

/** The next crash of a job that has recovered may have another cause, so its logs are worth reading again. */
export function withFreshReads(status: Status): Status {
  const { crashReads } = status.memory;
  return crashReads ? { ...status, memory: { ...status.memory, crashReads: { ...crashReads, times: 0 } } } : status;
}

/** The longest that a controller waits between two attempts, and a little. */
const BETWEEN_ATTEMPTS = 10 * MINUTE;

/** Whether a crash is recent enough to have a bearing on what began at that time. */
export const explains = (crash: Crash | undefined, beganAt = 0) =>
  crash !== undefined && beganAt - (crash.finishedAt ?? beganAt) < BETWEEN_ATTEMPTS;

/** The error, for the job's owner. It must stay in the job's namespace. */
export function describeCrash(finding: Finding, { crash }: Status): string {
  if (!finding.crash || !crash || crash.source === "status") return "";
  const where = `pod ${crash.pod}${crash.rank === undefined ? "" : `, rank ${crash.rank}`}`;
  const error = crash.error.replace(/\.?$/, ".");
  if (crash.onlyVictims) return ` The only logs left are of pods that lost a peer, such as ${where}: ${error}`;
  return ` The first error (${CRASH_MEANINGS[crash.kind]}) was in ${where}: ${error}`;
}
