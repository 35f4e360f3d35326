import type { Change } from "../../events/change.ts";
import { RECENT } from "../../shared/classifier/restraints.ts";
import { isOpen, type Status } from "../../shared/incident/schema.ts";
import { ApiError } from "../../shared/kubernetes/api/cluster.ts";
import type { Host } from "./context.ts";
import type { IncidentUpdate } from "./incident-update.ts";

/** A change as it arrived. */
export type Message = Change & { sentAt: number };

/** Whether the API server is known to have been there from `time` until now. A mere backlog passes this test. */
export const isCovered = (time: number, now: number, { contactSince }: Host) =>
  (contactSince?.() ?? now) - time <= RECENT;

/** The last moment at which kubelets may have been unable to write, as far as this check can tell. */
export function outOfTouchAt(status: Status, { contact }: Message, now: number, host: Host): number | undefined {
  const open = isOpen(status.state);
  if (open && !isCovered(status.nextCheckAt, now, host)) return now;
  const since = contact && Math.min(now, Date.parse(contact.since));
  // An exporter's start counts as a gap only for problem that was open before it.
  return since && (contact.interrupted || (open && status.checkedAt < since)) ? since : undefined;
}

/** Stops a check that was frozen. No precondition would: a pod can recover without its job's version changing. */
export function assertRecent(update: IncidentUpdate, host: Host): void {
  if (host.now() - update.now > RECENT) throw new ApiError(409, "what was read is too old to act on");
}
