import type { Decision } from "../../shared/decision/decision.ts";
import { deleteIncident, type Incident, saveIncident } from "../../shared/incident/incident.ts";
import type { Status } from "../../shared/incident/schema.ts";
import { isNamespaceGoing } from "../../shared/kubernetes/api/cluster.ts";
import { MINUTE } from "../../shared/runtime/duration.ts";
import type { Host } from "./context.ts";
import { keepForRoutes } from "./keep-for-routes.ts";

const MAX_OUTBOX = 4;

/** Saves one incident during one check, and publishes its outbox. An event is saved before it is published. */
export class IncidentStore {
  /** As it was last read or saved. */
  #incident: Incident;
  readonly #now: number;
  readonly #host: Host;

  constructor(incident: Incident, now: number, host: Host) {
    this.#incident = incident;
    this.#now = now;
    this.#host = host;
  }

  /** Saves now, and asks for another check soon in case this is the last step that runs. */
  async checkpoint(status: Status): Promise<Status> {
    // While events cannot be published, nothing more is done that would add to them.
    const drained = status.outbox.length > MAX_OUTBOX ? await this.#publish(status, this.#savedEvents) : status;
    await this.#save(drained, this.#now + MINUTE);
    return drained;
  }

  async finish({ status, nextCheckAt, storage }: Decision): Promise<void> {
    if (storage === "unchanged") return;
    if (storage === "delete") {
      const published = await this.#publish(status);
      return published.undelivered
        ? this.#save(published, nextCheckAt)
        : deleteIncident(this.#host.cluster, this.#incident);
    }
    let latest = status.outbox.length > this.#savedEvents ? await this.checkpoint(status) : status;
    try {
      latest = await this.#publish(latest);
    } finally {
      // Verdicts do not wait for the topic: what this check has learnt is saved, published or not.
      const isUnsettled = latest.claim !== undefined || latest.outbox.length > 0;
      await this.#save(latest, isUnsettled ? Math.min(nextCheckAt, this.#now + MINUTE) : nextCheckAt);
    }
  }

  get #savedEvents(): number {
    return this.#incident.status.outbox.length;
  }

  async #save(status: Status, nextCheckAt: number): Promise<void> {
    const incident = { ...this.#incident, status: { ...status, nextCheckAt: Math.ceil(nextCheckAt) } };
    await saveIncident(this.#host.cluster, incident).catch(async (error: unknown) => {
      // The namespace is being deleted, so this is the last chance to publish.
      if (isNamespaceGoing(error)) await this.#publish(status);
      throw error;
    });
    this.#incident = incident;
  }

  async #publish(status: Status, count = status.outbox.length): Promise<Status> {
    const events = status.outbox.slice(0, count);
    if (count > 0) await this.#host.publisher.publish(events);
    const published = { ...status, outbox: status.outbox.slice(count) };
    keepForRoutes(published, events, this.#host);
    return published;
  }
}
