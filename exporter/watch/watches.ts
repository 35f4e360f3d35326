import { setMaxListeners } from "node:events";
import { AUTOSCALER_REASONS } from "../../shared/classifier/nodes/autoscalers.ts";
import { type Declarations, kindsUnder } from "../../shared/kinds/registry.ts";
import { errorFields } from "../../shared/kubernetes/api/cluster.ts";
import { servedOnce } from "../../shared/kubernetes/api/discovery.ts";
import type { StringMap } from "../../shared/kubernetes/objects/meta.ts";
import { EVENTS, isClusterScoped, qualifiedName, type Resource } from "../../shared/kubernetes/objects/resource.ts";
import { SECOND } from "../../shared/runtime/duration.ts";
import { sleep } from "../../shared/runtime/sleep.ts";
import { ListWatch, type Sink, type WatchOptions } from "./list-watch.ts";

export interface WatchesOptions extends WatchOptions {
  policy: Declarations;
  /** Absent for the whole cluster. */
  namespaces: string[] | undefined;
  /** Watched after the job kinds, each once the one before it is listed. */
  alsoWatch: Resource[];
  /** Watched like the job kinds: in the first of these versions that the cluster serves, if it serves any. */
  ifInstalled: Resource[];
  /** Whether one of `alsoWatch` or `ifInstalled` can be watched at present. By default each can. */
  mayWatch?(resource: Resource, namespaces: string[] | undefined): Promise<boolean>;
  /** Kinds that we have no permission to list. */
  except?: Resource[];
  /** The exporter needs no Events but Warnings, pulls and those of autoscalers. A recording does. */
  warningsOnly: boolean;
  sinkFor(resource: Resource, namespace: string | undefined): Sink;
}

const EVENT_SELECTORS: StringMap[] = [
  { type: "Warning" },
  ...["Pulled", ...AUTOSCALER_REASONS].map((reason) => ({ reason })),
];
const DISCOVER_EVERY = 15 * SECOND;

/** One list-watch for each resource and namespace. Kinds that are installed or removed later are noticed. */
export class Watches {
  /** Whether everything has been listed once. */
  ready = false;
  readonly #running = new Map<Resource, { watches: ListWatch[]; stop: AbortController }>();
  readonly #options: WatchesOptions;

  constructor(options: WatchesOptions) {
    this.#options = options;
  }

  /** For each resource, when the API server last answered on its quietest watch. */
  heardAt(): [Resource, number][] {
    return Array.from(this.#running, ([resource, { watches }]) => [
      resource,
      Math.min(...watches.map(({ heardAt }) => heardAt)),
    ]);
  }

  async run(signal: AbortSignal): Promise<void> {
    const stopAll = () => {
      for (const { stop } of this.#running.values()) stop.abort();
    };
    signal.addEventListener("abort", stopAll);
    // Owners come before their pods, and pods before their Events. One that cannot be listed holds up no other.
    const waitForLists = (watches: ListWatch[], ms: number) => {
      const done = new AbortController();
      const listed = Promise.all(watches.map((watch) => watch.listed));
      return Promise.race([listed, sleep(ms, done.signal)]).finally(() => done.abort());
    };
    await this.#discover(signal);
    await waitForLists(this.#all(), 30 * SECOND);
    for (const resource of await this.#permitted(this.#options.alsoWatch))
      await waitForLists(this.#start(resource, signal), 120 * SECOND);
    this.ready = true;

    while (!signal.aborted) {
      await sleep(DISCOVER_EVERY, signal);
      if (!signal.aborted) await this.#discover(signal);
    }
    await Promise.all(this.#all().map(({ stopped }) => stopped));
  }

  #all(): ListWatch[] {
    return [...this.#running.values()].flatMap(({ watches }) => watches);
  }

  /** While the API server cannot say, a resource is watched: a watch that is refused tries again. */
  async #permitted(resources: Resource[]): Promise<Resource[]> {
    const { mayWatch, namespaces } = this.#options;
    const allowed = await Promise.all(resources.map((one) => mayWatch?.(one, namespaces).catch(() => true)));
    return resources.filter((_, index) => allowed[index] !== false);
  }

  async #discover(signal: AbortSignal): Promise<void> {
    const { cluster, policy, log, except, alsoWatch, ifInstalled, namespaces, sinkFor } = this.#options;
    const kinds = kindsUnder(policy).map(({ resource }) => resource);
    const served = await servedOnce(cluster, [...kinds, ...ifInstalled]).catch((error) =>
      log.warn(errorFields(error), "cannot discover kinds"),
    );
    if (!served) return;
    const optional = [...served.filter((resource) => ifInstalled.includes(resource)), ...(this.ready ? alsoWatch : [])];
    const wanted = [
      ...served.filter((resource) => kinds.includes(resource) && !except?.includes(resource)),
      ...(await this.#permitted(optional)),
    ];
    for (const [resource, { stop }] of this.#running) {
      if (wanted.includes(resource)) continue;
      log.info({ resource: qualifiedName(resource) }, "kind removed");
      stop.abort();
      this.#running.delete(resource);
      // Report an empty list: the kind's objects were deleted with its CRD.
      for (const namespace of namespaces ?? [undefined]) sinkFor(resource, namespace).beginList()();
    }
    for (const resource of wanted.filter((candidate) => !this.#running.has(candidate))) {
      log[this.ready ? "info" : "debug"]({ resource: qualifiedName(resource) }, "kind found");
      this.#start(resource, signal);
    }
  }

  #start(resource: Resource, signal: AbortSignal): ListWatch[] {
    if (signal.aborted) return [];
    const { namespaces, warningsOnly, sinkFor } = this.#options;
    const stop = new AbortController();
    setMaxListeners(0, stop.signal);
    const selectors = resource === EVENTS && warningsOnly ? EVENT_SELECTORS : [undefined];
    const watches = ((!isClusterScoped(resource) && namespaces) || [undefined]).flatMap((namespace) =>
      selectors.map(
        (fields) =>
          new ListWatch(resource, { namespace, fields }, sinkFor(resource, namespace), this.#options, stop.signal),
      ),
    );
    this.#running.set(resource, { watches, stop });
    return watches;
  }
}
