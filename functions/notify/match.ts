import { isNodeEvent, type OutboundEvent } from "../../events/outbound.ts";
import type { PublishedEvent } from "../../events/published.ts";
import type { Route } from "./routes.ts";

const QUEUE_CAUSES = ["Unschedulable", "QuotaExceeded", "SlowStart"];

export function wants({ match, target }: Route, event: OutboundEvent): boolean {
  if (isNodeEvent(event))
    return (match.types?.includes(event.type) ?? false) && (match.causes?.includes(event.data.cause) ?? true);
  if (!matches(match, event)) return false;
  if (target.kind === "webhook") return true;
  // The event of a CronJob's second failed run already said that the problem repeats.
  if ((event.data.repeats ?? 0) >= 2) return false;
  if (isOwnerFailure(event)) return target.include.includes("ownerFailures");
  // Ordinary queue waits go only to a route that lists their cause.
  if (isQueueWait(event)) return target.include.includes("queueWaits") || match.causes !== undefined;
  return true;
}

function matches({ namespaces, labels = {}, types, causes }: Route["match"], { type, data }: PublishedEvent): boolean {
  const { namespace } = data.job;
  const covers = (name: string) => (name.endsWith("*") ? namespace.startsWith(name.slice(0, -1)) : namespace === name);
  return (
    (namespaces?.some(covers) ?? true) &&
    (types?.includes(type) ?? true) &&
    (causes?.includes(data.cause) ?? true) &&
    Object.entries(labels).every(([key, value]) => data.labels[key] === value)
  );
}

function isOwnerFailure(event: PublishedEvent): boolean {
  return event.type === "dev.unstick.job.failed.v1" && event.data.failedBy === "owner";
}

/** A wait is not ordinary if a start deadline fails the job, or would have in enforce mode. */
function isQueueWait({ type, data }: PublishedEvent): boolean {
  if (data.class !== "waiting" || !QUEUE_CAUSES.includes(data.cause)) return false;
  return type === "dev.unstick.job.recovered.v1" || (type === "dev.unstick.job.stuck.v1" && !data.wouldHave);
}
