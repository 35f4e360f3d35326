import type { LiveExporter } from "../../exporter/live-exporter.ts";
import { groupOf, INCIDENTS, qualifiedName } from "../../shared/kubernetes/objects/resource.ts";
import { formatDuration, MINUTE, SECOND } from "../../shared/runtime/duration.ts";

/** Any problem makes a process unready. */
export interface HealthProblem {
  what: string;
  /** Whether the liveness probe fails too. A restart loses unsent messages, so few problems justify one. */
  fatal: boolean;
}

/** A healthy watch may wait this long between one connection and the next. */
const RECONNECT = 20 * SECOND;
/** Several long polls, or one slow batch. */
const QUEUE_SILENCE = 2 * MINUTE;

export function exporterProblems(
  { watches, refusedSince }: LiveExporter,
  silenceMs: number,
  now: number,
): HealthProblem[] {
  const problems = watches
    .heardAt()
    .filter(([, at]) => now - at > silenceMs + RECONNECT)
    .map(([resource, at]) => ({
      what: `the watch of ${qualifiedName(resource)} has been silent for ${formatDuration(now - at)}`,
      // One operator's broken conversion webhook must not keep restarting the watch of every other kind.
      fatal: !resource.apiVersion.includes("/") || groupOf(resource.apiVersion) === groupOf(INCIDENTS.apiVersion),
    }));
  if (!watches.ready) problems.push({ what: "still listing the cluster", fatal: false });
  if (refusedSince !== undefined)
    problems.push({ what: `the queue has refused messages for ${formatDuration(now - refusedSince)}`, fatal: false });
  return problems;
}

export function workerProblems(answeredAt: number, now: number): HealthProblem[] {
  if (now - answeredAt <= QUEUE_SILENCE) return [];
  return [{ what: `the queue has not answered for ${formatDuration(now - answeredAt)}`, fatal: true }];
}
