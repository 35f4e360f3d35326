import type { RecordedCrash } from "../../events/crash.ts";
import type { Pod } from "../kubernetes/objects/pod.ts";
import type { CrashPattern } from "./crash.ts";
import { pickCrashedRuns } from "./pick-runs.ts";
import { type CrashReport, reportOn, verdictOn } from "./read-crash.ts";

export const NO_TEXT = "(a recording keeps no log text)";

/** What a recording keeps of a report: all that a decision depends on, and no text. */
export function recordsOf({ runs }: CrashReport): RecordedCrash[] {
  return runs.flatMap(({ key, kind, source, node }) =>
    source === "status" ? [] : { run: key, kind, source, relayed: node === undefined || undefined },
  );
}

/** The report that the recorder had. For a run that it did not read, the pod's status says what it can. */
export function crashFromRecords(
  records: { get(run: string): RecordedCrash | undefined },
  pods: Pod[],
  patterns: CrashPattern[],
): CrashReport {
  return reportOn(pickCrashedRuns(pods), (run) => {
    const record = records.get(run.key);
    if (!record) return verdictOn(run, "", patterns);
    const { kind, source, relayed = false } = record;
    return { kind, source, relayed, error: NO_TEXT };
  });
}
