import type { Policy } from "../../../shared/policy/schema.ts";
import type { JobActivity, QuietGroup } from "./job-activity.ts";

/** In a large cluster, a few jobs begin a long quiet phase in any ten minutes. */
const USUAL_SHARE = 0.02;
/** In a small one, nearly all of a few jobs are many. */
const FEW = { jobs: 3, share: 0.75 };

/**
 * Marks the idle periods that began with many others, until few of those are quiet and most have resumed. Each then starts its
 * grace again.
 */
export function markQuietGroups(
  quiet: JobActivity[],
  running: number,
  { jobs, window }: Policy["outage"],
  now: number,
): void {
  const many = Math.min(Math.max(jobs, USUAL_SHARE * running), Math.max(FEW.jobs, FEW.share * running));
  const members = quiet
    .flatMap((activity) => (activity.idle ? { activity, idle: activity.idle } : []))
    .sort((a, b) => a.idle.idleSince - b.idle.idleSince);
  const starts = members.map(({ idle }) => idle.idleSince);
  let [first, end] = [0, 0];
  let latest: { group: QuietGroup; at: number } | undefined;
  for (const { activity, idle } of members) {
    while ((starts[first] ?? 0) < idle.idleSince - window) first++;
    while ((starts[end] ?? Number.POSITIVE_INFINITY) <= idle.idleSince + window) end++;
    const isOneOfMany = end - first >= many;
    if (isOneOfMany && !activity.group) {
      activity.group = latest && idle.idleSince - latest.at <= window ? latest.group : { size: 0, resumed: 0 };
      activity.group.size++;
    }
    const { group } = activity;
    if (group) latest = { group, at: idle.idleSince };
    // Jobs that merely saved their checkpoints at the same moment are at work again before anybody is reported.
    if (idle.together && idle.hangs) idle.watchedSince = now;
    const groupIsQuiet = group !== undefined && 2 * group.resumed <= group.size;
    idle.together = isOneOfMany || groupIsQuiet ? Math.max(end - first, group?.size ?? 0) : undefined;
  }
}
