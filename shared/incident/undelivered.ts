import * as z from "zod";
import type { OutboundEvent } from "../../events/outbound.ts";
import { DAY } from "../runtime/duration.ts";

/** Set on each incident that has undelivered events, so that a selector finds those incidents. */
export const UNDELIVERED_LABEL = "unstick.dev/undelivered";

/** As long as SQS keeps a dead letter. */
const KEEP_FOR = 14 * DAY;
/** Keeps an incident far below the size that etcd takes. */
const MAX_EVENTS = 100;

const routesSchema = z.array(z.object({ name: z.string(), refused: z.string().optional() }));

export const undeliveredSchema = <Event extends z.ZodType>(event: Event) =>
  z
    .array(z.object({ event, routes: routesSchema }))
    .optional()
    .describe("Events that routes of `unstick run` have yet to take. One that a route refused is a dead letter.");

export interface Undelivered<Event = OutboundEvent> {
  event: Event;
  routes: z.infer<typeof routesSchema>;
}

export const isExpired = ({ time }: OutboundEvent, now: number) => now - Date.parse(time) > KEEP_FOR;

export const undeliveredLabel = ({ undelivered }: { undelivered?: Undelivered[] }) =>
  undelivered?.length ? { [UNDELIVERED_LABEL]: "true" } : {};

/** Marks newly published events as pending for their routes. Returns the entries dropped for age or lack of room. */
export function noteUndelivered<Event extends OutboundEvent>(
  status: { undelivered?: Undelivered<Event>[] },
  published: Event[],
  routesOf: (event: Event) => string[],
  now: number,
): Undelivered<Event>[] {
  const earlier = status.undelivered ?? [];
  const added = published
    .filter(({ id }) => !earlier.some(({ event }) => event.id === id))
    .map((event) => ({ event, routes: routesOf(event).map((name) => ({ name })) }));
  const all = [...earlier, ...added].filter(({ routes }) => routes.length > 0);
  const kept = all.filter(({ event }) => !isExpired(event, now)).slice(-MAX_EVENTS);
  status.undelivered = kept.length > 0 ? kept : undefined;
  return all.filter((entry) => !kept.includes(entry));
}
