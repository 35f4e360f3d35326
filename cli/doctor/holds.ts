import { formatDuration } from "../../shared/runtime/duration.ts";
import { groupBy } from "../../shared/runtime/group-by.ts";
import { isoOf } from "../../shared/runtime/instant.ts";
import { INVOCATION } from "../output/invocation.ts";
import { counted } from "../output/text.ts";
import type { Check } from "./checks.ts";
import type { Survey } from "./survey.ts";

const MAX_LISTED = 10;

export function checkOutages({ incidents }: Survey, now: number): Check {
  const name = "Outages";
  const held = incidents.flatMap(({ cause, outageSince: since }) => (since ? { name: cause, since } : []));
  if (held.length === 0) return { name, result: "ok", detail: "no job is held by an outage" };
  const fix = `Fix the cause that these jobs share. \`${INVOCATION} explain\` shows when a job's hold ends.`;
  const detail = `an outage holds ${counted(held.length, "job")}`;
  return { name, result: "warning", detail, items: countLines(held, "job", now), fix };
}

export function checkBudget({ incidents }: Survey, now: number): Check {
  const name = "Budget";
  const held = incidents.flatMap(({ namespace, awaitsBudgetSince: since }) =>
    since ? { name: `namespace ${namespace}`, since } : [],
  );
  if (held.length === 0) return { name, result: "ok", detail: "no job waits for the budget" };
  const fix = "The jobs are handled in order. If this many really are stuck, raise budget.jobs in the policy.";
  const detail = `the budget holds ${counted(held.length, "job")}`;
  return { name, result: "warning", detail, items: countLines(held, "job", now), fix };
}

/** A line for each name, the most frequent first: how many, and since when. */
export function countLines(all: { name: string; since: number }[], noun: string, now: number): string[] {
  const groups = [...groupBy(all, ({ name }) => name)].sort(([, a], [, b]) => b.length - a.length);
  const lines = groups.slice(0, MAX_LISTED).map(([name, group]) => {
    const first = group.reduce((earliest, { since }) => Math.min(earliest, since), now);
    return `${name}: ${counted(group.length, noun)}, since ${isoOf(first).slice(0, 19)}Z (${formatDuration(now - first)})`;
  });
  return groups.length > MAX_LISTED ? [...lines, `and ${groups.length - MAX_LISTED} more`] : lines;
}
