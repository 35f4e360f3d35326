import { isDeepStrictEqual } from "node:util";
import fc from "fast-check";

const kept = (was, now) => was === undefined || isDeepStrictEqual(was, now);
const sameOrLifted = (was, now) => now === undefined || was === now;
const noFewer = (was, now) => now === undefined || (was?.every((value) => now.includes(value)) ?? false);

const DURATIONS = ["0", "90s", "2m", "1h30m", "1.5h", "20 min", "1d", "1w"];

/** A changed pattern must match samples of the old one. A new one may only spell out a duration, as was always due. */
function patternHolds(was, now) {
  // Helm's patterns are Go's, whose flags stand inside them.
  const pattern = new RegExp(now.replace("(?i)", ""), now.includes("(?i)") ? "i" : "");
  const matches = (text) => pattern.test(text);
  if (was === undefined) return DURATIONS.every(matches) && !matches("train");
  return fc.sample(fc.stringMatching(new RegExp(was)), { seed: 1, numRuns: 200 }).every(matches);
}

/** For each property of a form: whether all that worked as it `was` still works `now`. */
const HOLDS = {
  type: (was, now) => sameOrLifted(was, now) || (was === "integer" && now === "number"),
  required: sameOrLifted,
  closed: sameOrLifted,
  format: (was, now) => sameOrLifted(was, now) || patternHolds(was, now),
  enum: noFewer,
  keys: noFewer,
  labels: noFewer,
  min: (was, now) => now === undefined || now <= was,
  max: (was, now) => now === undefined || now >= was,
  variadic: (was, now) => !was || now,
  short: kept,
  default: kept,
  env: kept,
};

/** Subscribers read events, so a field that was always there must stay so, and keep its type and its choices. */
const HOLDS_FOR_READERS = { ...HOLDS, type: kept, enum: kept, required: (was, now) => was === now };

const parentOf = (path) => path.replace(/[. ][^. ]+$/, "") || ".";

/** How `current` would fail a user of `released`, a line each. What is merely added fails nobody. */
export function breaks(released, current = {}, { isRead = false } = {}) {
  const checks = Object.entries(isRead ? HOLDS_FOR_READERS : HOLDS);
  const covers = (was, now) => checks.every(([property, holds]) => holds(was[property], now[property]));
  const lost = Object.entries(released).flatMap(([path, forms]) => {
    if (!current[path]) return [`${path} is gone`];
    return forms
      .filter((was) => !current[path].some((now) => covers(was, now)))
      .map((was) => `${path} was ${JSON.stringify(was)}, and is ${JSON.stringify(current[path])}`);
  });
  // In a new alternative, a required field binds nobody who used an old one.
  const isOldParent = (path) => released[path]?.length === current[path]?.length;
  const demanded = Object.entries(current)
    .filter(([path, forms]) => !released[path] && isOldParent(parentOf(path)) && forms.some((form) => form.required))
    .map(([path]) => `${path} is new and required`);
  return [...lost, ...demanded];
}
