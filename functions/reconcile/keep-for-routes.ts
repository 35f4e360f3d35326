import type { OutboundEvent } from "../../events/outbound.ts";
import { withPrinted } from "../../shared/incident/printed.ts";
import { noteUndelivered, type Undelivered } from "../../shared/incident/undelivered.ts";
import type { Host } from "./context.ts";

/** Keeps published events in their incident for the host's routes or, if it has none, for an installation that has. */
export function keepForRoutes<Event extends OutboundEvent>(
  status: { undelivered?: Undelivered<Event>[]; printed?: Event[] },
  published: Event[],
  { routesOf = () => [], onlyPrints, now, log }: Host,
): void {
  if (onlyPrints) status.printed = withPrinted(status.printed, published, now());
  for (const { event, routes } of noteUndelivered(status, published, routesOf, now()))
    log.error({ routes: routes.map(({ name }) => name), event }, "an undelivered event is no longer kept");
}
