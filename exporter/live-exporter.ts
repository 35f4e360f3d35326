import type { QueueEvent } from "../events/change.ts";
import { ApiError } from "../shared/kubernetes/api/cluster.ts";
import { Contact } from "../shared/kubernetes/api/contact.ts";
import { WORKLOAD_VERSIONS } from "../shared/kubernetes/objects/kueue-workload.ts";
import {
  EVENTS,
  INCIDENTS,
  isClusterScoped,
  NODE_INCIDENTS,
  NODES,
  PODS,
} from "../shared/kubernetes/objects/resource.ts";
import type { Policy } from "../shared/policy/schema.ts";
import { SECOND } from "../shared/runtime/duration.ts";
import { isoOf } from "../shared/runtime/instant.ts";
import type { Queue } from "../shared/runtime/ports.ts";
import { backOff, sleep } from "../shared/runtime/sleep.ts";
import { Exporter } from "./exporter.ts";
import { Poller, type PollerOptions } from "./observe/hangs/poller.ts";
import type { WatchOptions } from "./watch/list-watch.ts";
import { type Shard, shardTest } from "./watch/shard.ts";
import { Watches, type WatchesOptions } from "./watch/watches.ts";

export interface LiveExporterOptions extends WatchOptions {
  clusterName: string;
  policy: Policy;
  queue: Queue;
  namespaces: string[] | undefined;
  shard: Shard | undefined;
  /** Whether the function that gets the messages has routes or a topic. */
  hasSubscribers?: boolean;
  mayWatch?: WatchesOptions["mayWatch"];
  /** For a policy with `hangs`. */
  signals?: Pick<PollerOptions, "source" | "lease">;
}

/** Messages that fall due within this interval share a batch. */
const POLL_EVERY = 100;
const MOST_AT_ONCE = 100;
const PROBE_EVERY = 5 * SECOND;
const DRAIN_FOR = 10 * SECOND;

/** The exporter between a real API server and a queue, on the real clock. */
export class LiveExporter {
  readonly exporter: Exporter;
  readonly watches: Watches;
  readonly poller: Poller | undefined;
  /** Since when the queue has refused messages, if it does. */
  refusedSince: number | undefined;
  readonly #options: LiveExporterOptions;
  readonly #contact = new Contact(Date.now());

  constructor(options: LiveExporterOptions) {
    const exporter = new Exporter(options.clusterName, options.policy, Date.now(), options.hasSubscribers);
    const isOurs = options.shard && shardTest(options.shard);
    this.#options = options;
    this.exporter = exporter;
    this.poller = exporter.hangs && options.signals && new Poller(exporter.hangs, { ...options, ...options.signals });
    this.watches = new Watches({
      ...options,
      alsoWatch: [NODE_INCIDENTS, NODES, INCIDENTS, PODS, EVENTS],
      ifInstalled: WORKLOAD_VERSIONS,
      warningsOnly: true,
      sinkFor: (resource, namespace) => ({
        beginList() {
          const endList = exporter.beginList(resource, namespace);
          return () => endList(Date.now());
        },
        interrupted: () => resource === PODS && this.#contact.lost(),
        observe(type, object) {
          if (isClusterScoped(resource) || (isOurs?.(object) ?? true))
            exporter.observe(resource, object, type === "DELETED", Date.now());
          else exporter.observeOtherShard(resource, object, type === "DELETED", Date.now());
        },
      }),
    });
  }

  /** Runs until the signal aborts, and then sends what it still holds. */
  async run(signal: AbortSignal): Promise<void> {
    await Promise.all([this.watches.run(signal), this.#pump(signal), this.#probe(signal)]);
    const until = Date.now() + DRAIN_FOR;
    while (this.exporter.stats().unsent > 0 && Date.now() < until) {
      if (!(await this.#send(this.exporter.takeUnsent(Date.now(), MOST_AT_ONCE)))) await sleep(SECOND / 2);
    }
    const { unsent } = this.exporter.stats();
    if (unsent > 0) this.#options.log.warn({ unsent }, "stopped with messages unsent; the next start sends them again");
  }

  async #pump(signal: AbortSignal): Promise<void> {
    // Until the incidents are listed, the exporter cannot tell which problems the function already knows.
    while (!this.watches.ready && !signal.aborted) await sleep(POLL_EVERY, signal);
    if (!signal.aborted) this.#options.log.info({ pods: this.exporter.stats().pods }, "watching");
    await Promise.all([this.poller?.run(signal), this.#sendWhenDue(signal)]);
  }

  async #sendWhenDue(signal: AbortSignal): Promise<void> {
    for (let failures = 0; !signal.aborted; ) {
      const events = this.exporter.takeDue(Date.now(), MOST_AT_ONCE);
      if (events.length > 0) failures = (await this.#send(events)) ? 0 : failures + 1;
      if (failures > 0) await sleep(backOff(failures, 10 * SECOND), signal);
      else if (events.length < MOST_AT_ONCE) await sleep(POLL_EVERY, signal);
    }
  }

  /** A watch alone cannot tell a quiet cluster from a frozen API server. Unlike discovery, /readyz also asks etcd. */
  async #probe(signal: AbortSignal): Promise<void> {
    for (; !signal.aborted; await sleep(PROBE_EVERY, signal)) {
      const answered = await this.#options.cluster.transport
        .text({ method: "GET", path: "/readyz", accept: "*/*", signal })
        .then(
          () => true,
          (error) => error instanceof ApiError && error.status < 429,
        );
      if (answered) this.#contact.heard(Date.now());
      else if (!signal.aborted) this.#contact.lost();
    }
  }

  /** False if nothing was accepted. */
  async #send(events: QueueEvent[]): Promise<boolean> {
    const contact = { since: isoOf(this.#contact.since(Date.now())), interrupted: this.#contact.interrupted };
    for (const { data } of events) data.contact = contact;
    const refused = await this.#options.queue.send(events);
    this.exporter.requeue(refused, Date.now() + SECOND);
    const accepted = refused.length < events.length;
    this.refusedSince = accepted ? undefined : (this.refusedSince ?? Date.now());
    return accepted;
  }
}
