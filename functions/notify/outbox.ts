import type { OutboundEvent } from "../../events/outbound.ts";
import { isExpired } from "../../shared/incident/undelivered.ts";
import { messageOf } from "../../shared/runtime/errors.ts";
import type { Log } from "../../shared/runtime/log.ts";
import { sleep } from "../../shared/runtime/sleep.ts";
import type { Route } from "./routes.ts";
import { Sender } from "./sender.ts";
import type { Target } from "./target.ts";

export interface Limits {
  /** Events that a route may hold in memory. */
  capacity: number;
  /** How long an event is retried before it is requeued, so that an event which always fails blocks no others. */
  retryForMs: number;
  /** How long closing waits for deliveries. */
  drainMs: number;
}

/** Called once for each event: it was delivered, or else `refused` says why it is a dead letter. */
export type OnSettled = (route: string, event: OutboundEvent, refused: string | undefined) => void;

/** The events that one route is working on. Each is tried until it is delivered, is refused or expires. */
export class Outbox {
  readonly #route: Route;
  readonly #target: Target;
  readonly #log: Log;
  readonly #limits: Limits;
  readonly #onSettled: OnSettled;
  readonly #sender: Sender;
  readonly #closing = new AbortController();
  readonly #stopped = new AbortController();
  /** Every event that is gathering, waiting or in flight. */
  readonly #held = new Set<string>();
  #gathering: OutboundEvent[] | undefined;
  /** The last link of a chain in which each batch waits for the one before it. */
  #sent = Promise.resolve();

  constructor(route: Route, target: Target, log: Log, limits: Limits, onSettled: OnSettled) {
    this.#route = route;
    this.#target = target;
    this.#log = log;
    this.#limits = limits;
    this.#onSettled = onSettled;
    this.#sender = new Sender(route.name, log, this.#stopped.signal);
  }

  get hasRoom(): boolean {
    return this.#held.size < this.#limits.capacity && !this.#closing.signal.aborted;
  }

  /** False if the outbox is full or closing. */
  add(event: OutboundEvent): boolean {
    if (this.#held.has(event.id)) return true;
    if (!this.hasRoom) return false;
    this.#held.add(event.id);
    this.#gather(event);
    return true;
  }

  async close(): Promise<void> {
    this.#closing.abort();
    const timer = setTimeout(() => this.#stopped.abort(), this.#limits.drainMs);
    await this.#sent;
    clearTimeout(timer);
    if (this.#held.size > 0)
      this.#log.warn(
        { route: this.#route.name, events: this.#held.size },
        "undelivered events wait for the next start",
      );
  }

  #gather(event: OutboundEvent): void {
    this.#gathering ??= this.#startBatch();
    this.#gathering.push(event);
  }

  #startBatch(): OutboundEvent[] {
    const { target } = this.#route;
    const batch: OutboundEvent[] = [];
    const earlier = this.#sent;
    this.#sent = sleep(target.kind === "slack" ? target.window : 0, this.#closing.signal).then(async () => {
      this.#gathering = undefined;
      const retryUntil = Math.max(Date.now(), this.#sender.notBefore) + this.#limits.retryForMs;
      await earlier;
      await this.#send(batch, retryUntil);
    });
    return batch;
  }

  async #send(batch: OutboundEvent[], retryUntil: number): Promise<void> {
    for (const delivery of this.#target(batch)) {
      const failure = await this.#sender
        .deliver(delivery, retryUntil)
        .catch((error) => ({ reason: messageOf(error), refused: true }));
      for (const event of delivery.events) {
        if (!failure || failure.refused || isExpired(event, Date.now())) this.#settle(event, failure?.reason);
        else if (!this.#closing.signal.aborted) this.#gather(event);
      }
    }
  }

  #settle(event: OutboundEvent, reason: string | undefined): void {
    const route = this.#route.name;
    if (reason !== undefined) this.#log.error({ route, reason, event }, "dead letter");
    this.#held.delete(event.id);
    this.#onSettled(route, event, reason);
  }
}
