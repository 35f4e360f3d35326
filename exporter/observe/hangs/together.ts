import type { Policy } from "../../../shared/policy/schema.ts";
import type { Crowd, JobActivity } from "./job-activity.ts";

/** In a large cluster, a few jobs begin a long quiet phase in any ten minutes. */
const USUAL_SHARE = 0.02;
/** In a small one, nearly all of a few jobs are many. */
const FEW = { jobs: 3, share: 0.75 };

/**
 * Marks the spells that began with many others, until few of those are quiet and most have resumed. Each then starts its
 * grace again.
 */
export function markCrowds(
  quiet: JobActivity[],
  running: number,
  { jobs, window }: Policy["outage"],
  now: number,
): void {
  const many = Math.min(Math.max(jobs, USUAL_SHARE * running), Math.max(FEW.jobs, FEW.share * running));
  const members = quiet
    .flatMap((activity) => (activity.spell ? { activity, spell: activity.spell } : []))
    .sort((a, b) => a.spell.idleSince - b.spell.idleSince);
  const starts = members.map(({ spell }) => spell.idleSince);
  let [first, end] = [0, 0];
  let latest: { crowd: Crowd; at: number } | undefined;
  for (const { activity, spell } of members) {
    while ((starts[first] ?? 0) < spell.idleSince - window) first++;
    while ((starts[end] ?? Number.POSITIVE_INFINITY) <= spell.idleSince + window) end++;
    const isOneOfMany = end - first >= many;
    if (isOneOfMany && !activity.crowd) {
      activity.crowd = latest && spell.idleSince - latest.at <= window ? latest.crowd : { size: 0, resumed: 0 };
      activity.crowd.size++;
    }
    const { crowd } = activity;
    if (crowd) latest = { crowd, at: spell.idleSince };
    // Jobs that merely saved their checkpoints at the same moment are at work again before anybody is reported.
    if (spell.together && spell.hangs) spell.watchedSince = now;
    const goesOn = crowd !== undefined && 2 * crowd.resumed <= crowd.size;
    spell.together = isOneOfMany || goesOn ? Math.max(end - first, crowd?.size ?? 0) : undefined;
  }
}
