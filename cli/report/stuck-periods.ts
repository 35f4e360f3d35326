import type { Entry, Status } from "../../shared/incident/schema.ts";

/** One stretch of time for which a job was stuck. */
export interface StuckPeriod {
  from: number;
  until: number;
}

const ENDS = ["recovered", "ended", "failed", "ownerFailed"];

/** The periods that were reported. If a long history has lost entries, a period comes out longer, never shorter. */
export function stuckPeriodsOf({ history, firstSeenAt, closedAt, checkedAt }: Status): StuckPeriod[] {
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
