import * as z from "zod";
import { SECOND } from "../../runtime/duration.ts";
import { text } from "../objects/meta.ts";
import type { Resource, Target, Write } from "../objects/resource.ts";
import { type Cluster, hasStatus, type Query } from "./cluster.ts";
import type { Connection } from "./connection.ts";
import { Contact } from "./contact.ts";
import { shareLists } from "./shared-lists.ts";
import { Transport } from "./transport.ts";

const PAGE_SIZE = 500;
const METADATA_LIST = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

const LOG_BYTES = 1024 * 1024;
const LOG_TIMEOUT = 10 * SECOND;
/** A runtime splits a longer line into several entries, and `tailLines` counts entries. */
const LONGEST_LOG_ENTRY = 16 * 1024;

const pageSchema = z.object({
  metadata: z.object({ resourceVersion: text, continue: text }),
  items: z.array(z.unknown()).nullish(),
});

export const apiPath = (apiVersion: string) =>
  apiVersion.includes("/") ? `/apis/${apiVersion}` : `/api/${apiVersion}`;

export function collectionPath({ apiVersion, plural }: Resource, namespace: string | undefined): string {
  return `${apiPath(apiVersion)}${namespace ? `/namespaces/${segment(namespace)}` : ""}/${plural}`;
}

export const objectPath = ({ resource, namespace, name }: Target) =>
  `${collectionPath(resource, namespace)}/${segment(name)}`;

/** Names come from messages, which anyone who may send to the queue can write. */
const segment = (name: string) => encodeURIComponent(name).replace(/^\.{1,2}$/, "%00");

export function selectorsOf({ labels, fields }: Query): Record<string, string> {
  const fieldSelector = Object.entries(fields ?? {}).map(([key, value]) => `${key}=${value}`);
  return {
    ...(labels?.length && { labelSelector: labels.join() }),
    ...(fieldSelector.length > 0 && { fieldSelector: fieldSelector.join() }),
  };
}

/** A real API server. */
export class ApiCluster implements Cluster {
  readonly transport: Transport;
  readonly #contact = new Contact(Date.now());
  readonly #scan = shareLists(async (resource, query, take) => {
    let count = 0;
    for await (const { items } of this.pages(resource, query)) {
      // The API server ignores the limit when it answers from its cache.
      for (const item of items.slice(0, query.limit)) take(item);
      count += items.length;
      if (query.limit && count >= query.limit) break;
    }
  });

  constructor(connection: Connection) {
    this.transport = new Transport(connection);
  }

  readonly contactSince = () => this.#contact.since(Date.now());

  /** Every check begins with a get, so these responses show that the API server is reachable. */
  async get(target: Target): Promise<unknown> {
    const object = await this.transport.json({ method: "GET", path: objectPath(target) }).catch((error) => {
      if (hasStatus(error, 404)) return undefined;
      if (!hasStatus(error, 403)) this.#contact.lost();
      throw error;
    });
    this.#contact.heard(Date.now());
    return object;
  }

  async list<T>(resource: Resource, query: Query, parse: (object: unknown) => T): Promise<T[]> {
    const parsed: T[] = [];
    try {
      await this.#scan(resource, query, (object) => parsed.push(parse(object)));
    } catch (error) {
      if (!hasStatus(error, 404)) throw error;
    }
    return parsed;
  }

  /** Items carry no `kind`. All pages are of one `version`. Throws a 410 if the list takes so long that it expires. */
  async *pages(
    resource: Resource,
    query: Query,
    signal?: AbortSignal,
  ): AsyncGenerator<{ items: unknown[]; version: string }> {
    const parameters = new URLSearchParams({
      ...selectorsOf(query),
      ...(query.cached && { resourceVersion: "0" }),
      limit: `${Math.min(query.limit ?? PAGE_SIZE, PAGE_SIZE)}`,
    });
    const accept = query.metadataOnly ? METADATA_LIST : undefined;
    for (;;) {
      const path = `${collectionPath(resource, query.namespace)}?${parameters}`;
      const { metadata, items } = pageSchema.parse(await this.transport.json({ method: "GET", path, accept, signal }));
      yield { items: items ?? [], version: metadata.resourceVersion ?? "" };
      if (!metadata.continue) return;
      parameters.delete("resourceVersion");
      parameters.set("continue", metadata.continue);
    }
  }

  write(write: Write): Promise<unknown> {
    const { target } = write;
    switch (write.verb) {
      case "create":
        return this.transport.json({
          method: "POST",
          path: collectionPath(target.resource, target.namespace),
          body: write.body,
        });
      case "update":
        return this.transport.json({ method: "PUT", path: objectPath(target), body: write.body });
      case "patch": {
        const path = objectPath(target) + (write.subresource ? `/${write.subresource}` : "");
        return this.transport.json({ method: "PATCH", path, body: write.body });
      }
      case "delete": {
        const preconditions = { uid: write.uid, resourceVersion: write.version };
        const body = { preconditions, gracePeriodSeconds: write.graceSeconds, propagationPolicy: "Background" };
        return this.transport.json({ method: "DELETE", path: objectPath(target), body });
      }
    }
  }

  async logTail(pod: Target, container: string, lines: number, previous: boolean, timestamps = false): Promise<string> {
    const signal = AbortSignal.timeout(LOG_TIMEOUT);
    for (let tailLines = lines; ; tailLines = Math.floor(tailLines / 6)) {
      const parameters = new URLSearchParams({
        container,
        tailLines: `${tailLines}`,
        previous: `${previous}`,
        timestamps: `${timestamps}`,
        limitBytes: `${LOG_BYTES}`,
      });
      const path = `${objectPath(pod)}/log?${parameters}`;
      const log = await this.transport.text({ method: "GET", path, accept: "*/*", signal });
      // The limit cuts off the end, where the error is.
      if (Buffer.byteLength(log) < LOG_BYTES || tailLines * LONGEST_LOG_ENTRY < LOG_BYTES) return log;
    }
  }
}
