import type { IncomingMessage } from "node:http";
import * as z from "zod";
import { firstIssue } from "../../events/envelope.ts";
import { type ApiCluster, collectionPath, selectorsOf } from "../../shared/kubernetes/api/api-cluster.ts";
import { ApiError, errorFields, hasStatus, type Query } from "../../shared/kubernetes/api/cluster.ts";
import { parserOf } from "../../shared/kubernetes/objects/parser.ts";
import { EVENTS, qualifiedName, type Resource } from "../../shared/kubernetes/objects/resource.ts";
import { SECOND } from "../../shared/runtime/duration.ts";
import { messageOf } from "../../shared/runtime/errors.ts";
import type { Log } from "../../shared/runtime/log.ts";
import { backOff, sleep } from "../../shared/runtime/sleep.ts";

export type NotificationType = "ADDED" | "MODIFIED" | "DELETED";

export interface Sink {
  /** A list is about to begin. The returned function is called if the list completes. */
  beginList(): () => void;
  /** If this throws, the object is logged and passed over. */
  observe(type: NotificationType, object: unknown): void;
  /** The watch went silent, or cannot be opened again. */
  interrupted?(): void;
}

export interface WatchOptions {
  cluster: ApiCluster;
  /** A connection that brings nothing for this long is taken to be dead. */
  silenceMs: number;
  log: Log;
}

/** Small pages keep memory low: an exporter uses most while a list's pages wait for the garbage collector. */
const PAGE_SIZE = 200;

/** etcd stores no object above a few megabytes. */
const LONGEST_LINE = 32 * 1024 * 1024;

const parseNotification = parserOf(
  z.object({
    type: z.enum(["ADDED", "MODIFIED", "DELETED", "BOOKMARK", "ERROR"]),
    object: z.unknown(),
  }),
);
const versionSchema = z.compile(z.object({ metadata: z.object({ resourceVersion: z.string() }) }));
const failureSchema = z.object({ code: z.number().catch(500), message: z.string().catch("the watch failed") });

/** Lists one resource and then follows it, through every kind of interruption, until the signal aborts. */
export class ListWatch {
  readonly resource: Resource;
  /** When the API server last answered. */
  heardAt = Date.now();
  /** Settles when the first list is complete. */
  readonly listed: Promise<void>;
  readonly stopped: Promise<void>;
  readonly #query: Query;
  readonly #sink: Sink;
  readonly #options: WatchOptions;
  #version: string | undefined;

  constructor(resource: Resource, query: Query, sink: Sink, options: WatchOptions, signal: AbortSignal) {
    this.resource = resource;
    this.#query = query;
    this.#sink = sink;
    this.#options = options;
    let onListed = () => {};
    this.listed = new Promise((resolve) => {
      onListed = resolve;
    });
    this.stopped = this.#run(signal, onListed).then(onListed);
  }

  async #run(signal: AbortSignal, onListed: () => void): Promise<void> {
    for (let failures = 0; !signal.aborted; ) {
      let beganAt = Number.POSITIVE_INFINITY;
      try {
        this.#version ??= await this.#list(signal);
        onListed();
        beganAt = Date.now();
        await this.#watch(this.#version, signal);
      } catch (error) {
        if (signal.aborted) return;
        // Our version is too old, or too new for a restored etcd, or a notification was garbled.
        const lost = hasStatus(error, 410) || error instanceof SyntaxError || error instanceof z.ZodError;
        if (lost || (hasStatus(error, 504) && /too large resource version/i.test(error.message)))
          this.#version = undefined;
        // A kind that was removed has nothing to list.
        if (hasStatus(error, 404)) {
          this.heardAt = Date.now();
          onListed();
        }
        // A proxy may cut a sound connection every few minutes, and the next one then works at once.
        const isDown = !(error instanceof ApiError) || error.status >= 500;
        if (isDown && (beganAt > Date.now() - SECOND || Date.now() - this.heardAt >= this.#options.silenceMs))
          this.#sink.interrupted?.();
        const fields = { resource: qualifiedName(this.resource), ...errorFields(error) };
        this.#options.log[hasStatus(error, 410, 404) ? "debug" : "warn"](fields, "watch interrupted");
      }
      // A server that is slow to fail a list, or keeps closing the stream at once, must not be hammered either.
      failures = Date.now() - beganAt >= Math.min(10 * SECOND, this.#options.silenceMs / 2) ? 0 : failures + 1;
      if (failures > 0) await sleep(backOff(failures - 1, 15 * SECOND), signal);
    }
  }

  async #list(signal: AbortSignal): Promise<string> {
    const endList = this.#sink.beginList();
    let version = "";
    for await (const page of this.#options.cluster.pages(this.resource, { ...this.#query, limit: PAGE_SIZE }, signal)) {
      this.heardAt = Date.now();
      for (const item of page.items) this.#deliver("ADDED", item);
      version = page.version;
    }
    endList();
    return version;
  }

  async #watch(resourceVersion: string, signal: AbortSignal): Promise<void> {
    const { cluster, silenceMs } = this.#options;
    const parameters = new URLSearchParams({
      ...selectorsOf(this.#query),
      watch: "true",
      resourceVersion,
      allowWatchBookmarks: "true",
      // Events get no bookmarks, so a healthy but quiet watch must end before it could be taken for a dead one.
      timeoutSeconds: `${Math.ceil((silenceMs / SECOND) * (0.5 + Math.random() / 4))}`,
    });
    const path = `${collectionPath(this.resource, this.#query.namespace)}?${parameters}`;
    // The current version only saves a later list, so the watch opens without it too.
    const current = this.resource === EVENTS ? await this.#currentVersion(signal).catch(() => undefined) : undefined;
    const response = await cluster.transport.open({ method: "GET", path, silenceMs, signal });
    const openedAt = Date.now();
    await this.#read(response);
    this.heardAt = Date.now();
    // With no bookmarks, a quiet watch's version would age until etcd compacted it away, and all Events were listed again.
    const wasQuiet = this.#version === resourceVersion && this.heardAt - openedAt >= silenceMs / 2;
    if (current && wasQuiet) this.#version = current;
  }

  /** With no selector, etcd reads just one object for this. */
  async #currentVersion(signal: AbortSignal): Promise<string | undefined> {
    const query = { namespace: this.#query.namespace, limit: 1, metadataOnly: true };
    for await (const { version } of this.#options.cluster.pages(this.resource, query, signal)) return version;
    return undefined;
  }

  async #read(response: IncomingMessage): Promise<void> {
    let rest = "";
    for await (const chunk of response.setEncoding("utf8")) {
      const text: string = chunk;
      let from = 0;
      for (let end = text.indexOf("\n"); end >= 0; end = text.indexOf("\n", from)) {
        const line = rest + text.slice(from, end);
        rest = "";
        from = end + 1;
        if (line) this.#take(line);
      }
      rest += text.slice(from);
      if (rest.length > LONGEST_LINE) throw new SyntaxError("a notification has no end");
      this.heardAt = Date.now();
    }
  }

  #take(line: string): void {
    const { type, object } = parseNotification(JSON.parse(line));
    if (type === "ERROR") {
      const { code, message } = failureSchema.parse(object);
      throw new ApiError(code, message);
    }
    if (type !== "BOOKMARK") this.#deliver(type, object);
    this.#version = versionSchema.safeParse(object).data?.metadata.resourceVersion ?? this.#version;
  }

  #deliver(type: NotificationType, object: unknown): void {
    try {
      this.#sink.observe(type, object);
    } catch (error) {
      const name = z.object({ metadata: z.object({ namespace: z.string(), name: z.string() }) }).safeParse(object).data;
      const fields = {
        resource: qualifiedName(this.resource),
        ...name?.metadata,
        reason: error instanceof z.ZodError ? firstIssue(error) : messageOf(error).slice(0, 500),
      };
      this.#options.log.warn(fields, "passed over a malformed object");
    }
  }
}
