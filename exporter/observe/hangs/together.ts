import { fewestJobs } from "../../../shared/classifier/outages/evidence.ts";
import type { Policy } from "../../../shared/policy/schema.ts";
import { settingsFor } from "../../../shared/policy/settings.ts";
import type { JobActivity, QuietGroup } from "./job-activity.ts";

/** In a large cluster, a few jobs are always in a long quiet phase. */
const USUAL_SHARE = 0.02;

/**
 * Marks the jobs that fell quiet within one grace of several others, until few of them are quiet and most have resumed.
 * Each then starts its grace again. A storage outage stops each job at its next checkpoint, not all jobs at once.
 */
export function markQuietGroups(quiet: JobActivity[], running: number, policy: Policy, now: number): void {
  const { grace, reportAfter } = settingsFor(policy, []).respondTo("Hang");
  const window = Math.max(grace, policy.outage.window);
  const many = Math.max(fewestJobs(policy.outage), USUAL_SHARE * running);
  const members = quiet
    .flatMap((activity) => (activity.idle ? { activity, idle: activity.idle } : []))
    // A pause this short is an ordinary checkpoint.
    .filter(({ idle }) => now - idle.idleSince > reportAfter / 3)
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
