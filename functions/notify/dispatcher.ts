import pLimit from "p-limit";
import QuickLRU from "quick-lru";
import type { OutboundEvent } from "../../events/outbound.ts";
import { amendUndelivered, incidentOfEvent } from "../../shared/incident/amend-undelivered.ts";
import type { Undelivered } from "../../shared/incident/undelivered.ts";
import { type Cluster, errorFields } from "../../shared/kubernetes/api/cluster.ts";
import type { Target } from "../../shared/kubernetes/objects/resource.ts";
import { openRoutes, type RouteOptions } from "./open-routes.ts";
import type { Routes } from "./routes.ts";

/** A delivery's outcome is kept until it is saved in the incident. Forgetting one sooner causes a duplicate delivery. */
const MAX_OUTCOMES = 50_000;
const REFILL_AT_ONCE = 50;
const WRITES_AT_ONCE = 5;

export type Dispatcher = Awaited<ReturnType<typeof openDispatcher>>;

type Targets = Map<string, Target>;

const include = (targets: Targets, target: Target) => targets.set(`${target.namespace}/${target.name}`, target);
const keyOf = (route: string, { id }: OutboundEvent) => `${route} ${id}`;

/**
 * Delivers the events that incidents keep as `undelivered`, and marks an event delivered for each route that accepts it.
 * Pending deliveries are therefore stored in the cluster, and a restart loses none.
 */
export async function openDispatcher(document: Routes, cluster: Cluster, options: Omit<RouteOptions, "onSettled">) {
  const outcomes = new QuickLRU<string, { refused: string | undefined }>({ maxSize: MAX_OUTCOMES });
  /** Incidents in which an outcome has yet to be saved. */
  const outdated: Targets = new Map();
  /** For each route, the incidents whose events did not fit in the route's outbox. */
  const overflow = new Map<string, Targets>(document.routes.map(({ name }) => [name, new Map()]));

  const { outboxes, routesOf, close } = await openRoutes(document, {
    ...options,
    onSettled(route, event, refused) {
      outcomes.set(keyOf(route, event), { refused });
      include(outdated, incidentOfEvent(event));
    },
  });

  function offer(route: string, event: OutboundEvent): void {
    const waiting = overflow.get(route);
    if (outcomes.has(keyOf(route, event))) include(outdated, incidentOfEvent(event));
    else if (waiting && !outboxes.get(route)?.add(event)) include(waiting, incidentOfEvent(event));
  }

  function stillPending({ event, routes }: Undelivered): Undelivered["routes"] {
    return routes.flatMap((route) => {
      const outcome = outcomes.get(keyOf(route.name, event));
      if (outcome) return outcome.refused === undefined ? [] : { ...route, refused: outcome.refused };
      if (route.refused === undefined) offer(route.name, event);
      return route;
    });
  }

  /** Writes outcomes to their incidents, and reads back what routes now have room for. Resolves to whether all went well. */
  async function sync(): Promise<boolean> {
    for (const [route, waiting] of overflow) {
      if (!outboxes.get(route)?.hasRoom) continue;
      for (const [key, target] of [...waiting].slice(0, REFILL_AT_ONCE)) {
        waiting.delete(key);
        include(outdated, target);
      }
    }
    const targets = [...outdated.values()];
    outdated.clear();
    const errors: unknown[] = [];
    const limit = pLimit(WRITES_AT_ONCE);
    const amend = (target: Target) =>
      amendUndelivered(cluster, target, stillPending).catch((error) => {
        errors.push(error);
        include(outdated, target);
      });
    await Promise.all(targets.map((target) => limit(amend, target)));
    if (errors.length > 0)
      options.log.warn(errorFields(errors[0]), "cannot record deliveries, so a restart would repeat them");
    return errors.length === 0;
  }

  return {
    routesOf,
    sync,
    /** Does not wait for the incident to be saved, which it never is in a namespace that is being deleted. */
    async publish(events: OutboundEvent[]): Promise<void> {
      for (const event of events) for (const route of routesOf(event)) offer(route, event);
    },
    /** Call this with an incident's undelivered events, each time that the incident changes. */
    observe(undelivered: Undelivered[]): void {
      for (const { event, routes } of undelivered) {
        for (const { name, refused } of routes) {
          // The refusal is now saved in the incident, where `unstick redeliver` may remove it.
          if (refused !== undefined) outcomes.delete(keyOf(name, event));
          else offer(name, event);
        }
      }
    },
    async close(): Promise<void> {
      await close();
      await sync();
    },
  };
}
