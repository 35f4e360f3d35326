import type { Quiet } from "../../../events/signals.ts";
import type { Policy } from "../../policy/schema.ts";
import type { Settings, SourcedResponse } from "../../policy/settings.ts";
import { formatDuration, MINUTE, SECOND } from "../../runtime/duration.ts";
import { CAUSES, CLASSES } from "../causes.ts";

/** A healthy job may pause this many times longer than it has so far. */
export const PAUSE_FACTOR = 5;
/** Indexing and compiling come before the first step. With the default grace, this gives them 3 hours. */
const FIRST_WORK_FACTOR = 4;

type HangSettings = Pick<Settings, "respondTo" | "hangAfter">;

/** The policy's response, or the job's own limit with a report a third of the way there. */
export function hangResponse({ respondTo, hangAfter }: HangSettings): SourcedResponse {
  const response = respondTo("Hang");
  return hangAfter
    ? { ...response, grace: hangAfter, reportAfter: hangAfter / 3, setting: "the job's own limit" }
    : response;
}

/** How long a job must have been quiet before it may be acted on, and why if that is more than the grace. */
export function hangLimit(
  settings: HangSettings,
  { hasWorked }: Pick<Quiet, "hasWorked">,
  longestPause: number,
): { limit: number; why?: string } {
  const { grace } = hangResponse(settings);
  if (settings.hangAfter) return { limit: grace };
  const beforeWork = hasWorked ? 0 : FIRST_WORK_FACTOR * grace;
  const limit = Math.max(grace, beforeWork, PAUSE_FACTOR * longestPause);
  if (limit === grace) return { limit };
  const why =
    limit === beforeWork
      ? "it has not been seen to work"
      : `it has survived a pause of ${formatDuration(longestPause)}`;
  return { limit, why: `${why}, so it is given ${formatDuration(limit)}` };
}

export interface Pace {
  /** The time between two polls. */
  every: number;
  /** How far back a poll looks. The windows overlap, so one failed poll leaves no gap. */
  window: number;
}

/** The pace follows the shortest hang time anywhere in the policy. */
export function paceOf(policy: Policy): Pace {
  const times = [policy, ...policy.overrides]
    .flatMap(({ causes, classes }) => [causes?.Hang, classes?.stalled])
    .flatMap((response) => [response?.reportAfter, response?.grace && response.grace / 2]);
  const shortest = Math.min(...[CAUSES.Hang.reportAfter, ...times].map((time) => time ?? CLASSES.stalled.reportAfter));
  const within = (least: number, time: number, most: number) =>
    Math.round(Math.max(least, Math.min(time, most)) / SECOND) * SECOND;
  return { every: within(10 * SECOND, shortest / 9, MINUTE), window: within(MINUTE, shortest / 5, 3 * MINUTE) };
}
