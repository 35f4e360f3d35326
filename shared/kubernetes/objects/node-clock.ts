// A kubelet stamps statuses and Events by its node's clock. The API server stamps an object's creation, and a pod's
// binding, by its own. A kubelet can be slow, so only a stamp that comes before its cause proves a wrong clock.

import { SECOND } from "../../runtime/duration.ts";
import type { KubeEvent } from "./kube-event.ts";

/** Stamps are whole seconds, and correct clocks differ a little. */
const TOLERANCE = 5 * SECOND;

/** A lower bound on how far a node's clock is behind, if a pod's start time is earlier than its binding to the node. */
export function clockLag(givenAt: number, takenAt: number | undefined): number {
  const lag = givenAt - (takenAt ?? givenAt);
  return lag > TOLERANCE ? lag : 0;
}

/**
 * One object's Events by the API server's clock. For a pod, `lag` is its node's. Events stamped by the wrong clock
 * all move by the same amount, which keeps their order.
 */
export function byServerClock(events: KubeEvent[], lag = 0): KubeEvent[] {
  const delayOf = ({ createdAt, firstAt }: KubeEvent) => (createdAt ?? firstAt) - firstAt;
  const move = (isWrong: (event: KubeEvent) => boolean, by: number) =>
    events.map((event) =>
      isWrong(event) ? { ...event, firstAt: event.firstAt + by, lastAt: event.lastAt + by } : event,
    );

  const isEarly = (event: KubeEvent) => delayOf(event) < -TOLERANCE;
  if (events.some(isEarly)) return move(isEarly, Math.min(...events.map(delayOf)));

  const isLate = (event: KubeEvent) => delayOf(event) >= lag - TOLERANCE;
  // Only a kubelet's Events name a container. If its clock was corrected since, an old failure must not look new.
  const isPutRight = events.some((event) => event.container !== undefined && !isLate(event));
  return lag > 0 && !isPutRight ? move(isLate, lag) : events;
}
