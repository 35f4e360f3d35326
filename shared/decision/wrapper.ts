import { LONGEST_BACK_OFF } from "../classifier/back-off.ts";
import { endAdmission } from "../classifier/tracks.ts";
import type { Status } from "../incident/schema.ts";
import { wrapperOf } from "../kinds/wrapper.ts";
import { digest } from "../runtime/digest.ts";
import { HOUR } from "../runtime/duration.ts";
import { type JobInputs, type Needs, unanswered } from "./inputs.ts";

/** A wrapper waits 90 s before its next attempt, and Kueue up to an hour before it admits the wrapper again. */
export const LONGEST_GAP = 2 * HOUR;

/** A job that a wrapper has made again carries over the time for which the attempt before it was stuck. */
export function followWrapper(status: Status, inputs: JobInputs): Status | Needs {
  const { snapshot, incident, answers, now } = inputs;
  const { job } = snapshot;
  const wrapper = wrapperOf(job.meta);
  if (!wrapper || status.wrapper) return status;
  const key = digest(`${wrapper.id} ${job.ref.kind}`, 32);
  const needs = unanswered(inputs, !incident.stored && { what: "earlierAttempts", wrapperKey: key });
  if (needs) return needs;

  const wrapped = { ...status, wrapper: { name: wrapper.name, key } };
  const [before] = (answers.earlierAttempts ?? [])
    // A wrapper may hold several jobs of one kind at once.
    .filter((other) => other.job.name === job.ref.name || (other.status.closedAt ?? now) <= job.meta.createdAt)
    .sort((a, b) => b.status.firstSeenAt - a.status.firstSeenAt);
  if (!before || now - (before.status.closedAt ?? before.status.checkedAt) > LONGEST_GAP) return wrapped;
  const { banked, bankedRestarts, longestRunSeconds } = endAdmission(before.status.memory, true, ({ seenAt }) =>
    Math.min(job.meta.createdAt, seenAt + LONGEST_BACK_OFF),
  );
  return { ...wrapped, memory: { ...status.memory, banked, bankedRestarts, longestRunSeconds } };
}
