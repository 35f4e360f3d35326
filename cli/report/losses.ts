import type { Entry, Status } from "../../shared/incident/schema.ts";

/** GPU time that was lost evenly between two moments. */
export interface Loss {
  from: number;
  until: number;
  gpuSeconds: number;
}

const ENDS = ["recovered", "ended", "failed", "ownerFailed"];

/** The periods that were reported. If a long history has lost entries, a period comes out longer, never shorter. */
function stuckPeriodsOf({ history, firstSeenAt, closedAt, checkedAt }: Status) {
  const groups: Entry[][] = [];
  for (const entry of history) {
    const open = groups.at(-1);
    if (!open || entry.what === "seen" || ENDS.includes(open.at(-1)?.what ?? "")) groups.push([entry]);
    else open.push(entry);
  }
  return groups.flatMap((entries, index) => {
    const [first, last] = [entries[0], entries.at(-1)];
    if (!first || !last || last.what === "seen") return [];
    return {
      from: first.what === "seen" ? first.at : (groups[index - 1]?.at(-1)?.at ?? firstSeenAt),
      until: ENDS.includes(last.what) ? last.at : (groups[index + 1]?.[0]?.at ?? closedAt ?? checkedAt),
    };
  });
}

/** An incident keeps only its total, which is spread over the periods for which the job was stuck. */
export function stuckLossesOf(status: Status): Loss[] {
  const periods = stuckPeriodsOf(status).filter(({ from, until }) => until > from);
  const lasted = periods.reduce((sum, { from, until }) => sum + until - from, 0);
  return periods.map(({ from, until }) => ({ from, until, gpuSeconds: (status.gpuSeconds * (until - from)) / lasted }));
}

/** The run that a job's own controller failed, less the time that is counted as stuck. */
export function runLossOf({ failedRun, gpuSeconds, closedAt, checkedAt }: Status): Loss | undefined {
  if (!failedRun || failedRun.gpuSeconds <= gpuSeconds) return undefined;
  const until = closedAt ?? checkedAt;
  return { from: Math.min(failedRun.since, until - 1), until, gpuSeconds: failedRun.gpuSeconds - gpuSeconds };
}

export const gpuSecondsBetween = (losses: Loss[], start: number, end: number) =>
  losses.reduce((sum, { from, until, gpuSeconds }) => {
    const overlap = Math.max(0, Math.min(until, end) - Math.max(from, start));
    return sum + (gpuSeconds * overlap) / (until - from);
  }, 0);
