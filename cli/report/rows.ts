import type { JobRef } from "../../events/envelope.ts";
import type { Incident } from "../../shared/incident/incident.ts";
import type { Status } from "../../shared/incident/schema.ts";
import { SECOND } from "../../shared/runtime/duration.ts";
import { type StuckPeriod, stuckPeriodsOf } from "./stuck-periods.ts";

/** The little that a report keeps of an incident. */
export interface ReportRow {
  job: JobRef;
  cause: string;
  ending: "stuck" | "failedByUnstick" | "failedByOwner" | "recovered" | "ended";
  mode: Status["mode"];
  firstSeenAt: number;
  /** Absent while it is stuck. */
  closedAt: number | undefined;
  gpuSeconds: number;
  podsReplaced: number;
  wouldHave: Status["wouldHave"];
  /** Enforce mode would have failed it, and it then ran or succeeded. */
  wouldHaveHarmed: boolean;
  recoveredAt: number | undefined;
  message: string;
  /** The node that was blamed, or else that of the culprit. */
  node: string | undefined;
  /** Those that the policy publishes. */
  labels: Record<string, string>;
  stuckPeriods: StuckPeriod[];
  /** Each cause for which a harmed job would have been failed. */
  harms: Harm[];
}

export interface Harm {
  cause: string;
  /** From when its grace began until it had passed. */
  lasted: number;
  /** What set that grace, if it is known. */
  setting: string;
}

/** Empty without it. A label may be called `constructor`. */
export const labelOf = ({ labels }: ReportRow, key: string) => (Object.hasOwn(labels, key) && labels[key]) || "";

/** Undefined for a problem that was never reported: it is still too new, or it passed by itself. */
export function rowOfIncident({ job, status }: Incident): ReportRow | undefined {
  const { state, history, wouldHave, finding, outcome } = status;
  // A job that was stuck may now be Suspect with a new finding. The history still has the reported cause.
  const last = history.findLast(({ what }) => what !== "seen");
  if (state === "Counting" || (state === "Suspect" && status.episode === 0)) return undefined;
  const cause = (state === "Stuck" ? finding?.cause : last?.cause) ?? finding?.cause;
  if (!cause) return undefined;
  const recoveredAt = history.find(({ what, at }) => what === "recovered" && at >= (wouldHave?.at ?? 0))?.at;
  const hasRecovered = outcome === "running" || outcome === "succeeded";
  const wouldHaveHarmed = wouldHave?.action === "fail" && (hasRecovered || recoveredAt !== undefined);
  return {
    job,
    cause,
    ending: endingOf(status, last?.what === "recovered"),
    mode: status.mode,
    firstSeenAt: status.firstSeenAt,
    closedAt: state === "Stuck" ? undefined : (status.closedAt ?? last?.at),
    gpuSeconds: status.gpuSeconds,
    podsReplaced: history.filter(({ what }) => what === "replaced").length,
    wouldHave,
    wouldHaveHarmed,
    recoveredAt: recoveredAt ?? (hasRecovered ? status.closedAt : undefined),
    message: finding?.cause === cause ? finding.message : "",
    node: finding?.cause === cause ? (finding.suspectNode ?? finding.pods[0]?.node) : undefined,
    labels: status.labels,
    stuckPeriods: stuckPeriodsOf(status),
    harms: wouldHaveHarmed ? harmsOf(status) : [],
  };
}

const harmsOf = ({ overstays = [] }: Status): Harm[] =>
  overstays.flatMap(({ cause, setting, survivedSeconds }) =>
    survivedSeconds === undefined ? [] : { cause, setting, lasted: survivedSeconds * SECOND },
  );

function endingOf({ state, failedBy }: Status, recovered: boolean): ReportRow["ending"] {
  if (state === "Stuck") return "stuck";
  if (state === "Failed") return failedBy === "unstick" ? "failedByUnstick" : "failedByOwner";
  return state === "Recovered" || (state === "Suspect" && recovered) ? "recovered" : "ended";
}
