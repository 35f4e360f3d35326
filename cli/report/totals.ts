import { groupBy } from "../../shared/runtime/group-by.ts";
import { lostGpuSeconds, type ReportRow } from "./rows.ts";

export type Totals = ReturnType<typeof totalsOf>;
export type Group = { name: string } & Totals;

export const gpuHoursOf = (seconds: number) => Math.round(seconds / 36) / 100;

export function totalsOf(incidentRows: ReportRow[]) {
  const count = (test: (one: ReportRow) => boolean) => incidentRows.filter(test).length;
  const sum = (of: (one: ReportRow) => number) => incidentRows.reduce((total, one) => total + of(one), 0);
  const ending = (name: ReportRow["ending"]) => count((one) => one.ending === name);
  return {
    incidents: incidentRows.length,
    stuck: ending("stuck"),
    failedByUnstick: ending("failedByUnstick"),
    failedByOwner: ending("failedByOwner"),
    recovered: ending("recovered"),
    ended: ending("ended"),
    podsReplaced: sum(({ podsReplaced }) => podsReplaced),
    requeued: count(({ requeues }) => requeues > 0),
    suspendedGpuHours: gpuHoursOf(sum(({ suspendedGpuSeconds }) => suspendedGpuSeconds)),
    saved: count(({ saved }) => saved),
    wouldHaveRequeued: count(({ wouldHave }) => wouldHave?.action === "requeue"),
    wouldHaveFailed: count(({ wouldHave }) => wouldHave?.action === "fail"),
    wouldHaveHarmed: count(({ wouldHaveHarmed }) => wouldHaveHarmed),
    gpuHours: gpuHoursOf(sum(lostGpuSeconds)),
    stuckGpuHours: gpuHoursOf(sum(({ stuckGpuSeconds }) => stuckGpuSeconds)),
    failedRunGpuHours: gpuHoursOf(sum(({ failedRunGpuSeconds }) => failedRunGpuSeconds)),
  };
}

/** The costliest first. */
export function totalsBy(incidentRows: ReportRow[], keyOf: (one: ReportRow) => string): Group[] {
  return [...groupBy(incidentRows, keyOf)]
    .map(([name, group]) => ({ name, ...totalsOf(group) }))
    .sort((a, b) => b.gpuHours - a.gpuHours || b.incidents - a.incidents || a.name.localeCompare(b.name, "en"));
}
