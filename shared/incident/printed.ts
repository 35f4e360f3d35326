// `unstick run` without routes only prints its events. Beside an installation it shares that installation's incidents, and
// whichever process checks a job first makes the event. So printed events stay in the incident for a while, and a process
// that has subscribers publishes them again.

import * as z from "zod";
import { sourceOf } from "../../events/envelope.ts";
import type { OutboundEvent } from "../../events/outbound.ts";
import { MINUTE } from "../runtime/duration.ts";

/** Long enough for an installation to restart. Whoever adds a first route gets no older events than this. */
const KEEP_FOR = 15 * MINUTE;
const MAX_EVENTS = 10;

export const printedSchema = <Event extends z.ZodType>(event: Event) =>
  z.array(event).optional().describe("Recent events that `unstick run` only printed, since it has no routes.");

/** For the exporter, which needs only the times. */
export const printedTimesSchema = z.array(z.object({ time: z.string() })).catch([]);

export const recentlyPrinted = <Event extends { time: string }>(printed: Event[] | undefined, now: number) =>
  (printed ?? []).filter(({ time }) => now - Date.parse(time) < KEEP_FOR);

export function withPrinted<Event extends OutboundEvent>(earlier: Event[] | undefined, events: Event[], now: number) {
  const printed = recentlyPrinted([...(earlier ?? []), ...events], now).slice(-MAX_EVENTS);
  return printed.length > 0 ? printed : undefined;
}

/** The same event under the same id, with the fields that depend on who publishes it. */
export function republished<Event extends OutboundEvent>(event: Event, own: Partial<Event["data"]>): Event {
  const data = { ...event.data, ...own };
  return { ...event, source: sourceOf(data.cluster), data };
}
