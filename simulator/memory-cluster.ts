import QuickLRU from "quick-lru";
import type { RecordedCrash } from "../events/crash.ts";
import { ApiError, type Cluster, type Query } from "../shared/kubernetes/api/cluster.ts";
import { EVENTS, type Resource, type Target, type Write } from "../shared/kubernetes/objects/resource.ts";
import { mergePatch } from "./merge-patch.ts";
import { type Stored, storedSchema, Table } from "./table.ts";

export type OnChange = (resource: Resource, object: Stored, deleted: boolean) => void;

/** An API server's storage and preconditions, in memory. It has no controllers: a deleted pod is simply gone. */
export class MemoryCluster implements Cluster {
  /** In place of logs, by run. */
  readonly crashes = new QuickLRU<string, RecordedCrash>({ maxSize: 50_000 });
  readonly #tables = new Map<Resource, Table>();
  readonly #logs = new Map<string, string>();
  readonly #onChange: OnChange;
  #version = 0;

  constructor(onChange: OnChange = () => {}) {
    this.#onChange = onChange;
  }

  table(resource: Resource): Table {
    const table = this.#tables.get(resource) ?? new Table();
    this.#tables.set(resource, table);
    return table;
  }

  resources(): Resource[] {
    return [...this.#tables.keys()];
  }

  /** Stores an object unconditionally, as some other client of the cluster has written it. */
  put(resource: Resource, object: Stored): Stored {
    const stored = {
      ...object,
      metadata: { ...object.metadata, managedFields: undefined, resourceVersion: `${++this.#version}` },
    };
    const former = this.table(resource).get(object.metadata.namespace, object.metadata.name);
    // A new object has the name, so the old one's deletion was missed.
    if (former && former.metadata.uid !== object.metadata.uid) this.remove(resource, former);
    this.#onChange(resource, stored, false);
    this.table(resource).set(stored);
    return stored;
  }

  /** `object` is its last state. */
  remove(resource: Resource, object: Stored): void {
    this.#onChange(resource, object, true);
    this.table(resource).delete(object);
  }

  async get({ resource, namespace, name }: Target): Promise<unknown> {
    return this.table(resource).get(namespace, name);
  }

  async list<T>(resource: Resource, query: Query, parse: (object: unknown) => T): Promise<T[]> {
    return this.table(resource).select(query).map(parse);
  }

  async write(write: Write): Promise<unknown> {
    const { resource, namespace, name } = write.target;
    const current = this.table(resource).get(namespace, name);
    if (write.verb === "create") {
      if (current) throw new ApiError(409, `${resource.plural} "${name}" already exists`);
      return this.put(
        resource,
        asStored(mergePatch(write.body, { metadata: { uid: `${resource.plural}-${this.#version}` } })),
      );
    }
    if (!current) throw new ApiError(404, `${resource.plural} "${name}" not found`);

    const next =
      write.verb === "delete"
        ? undefined
        : asStored(write.verb === "patch" ? mergePatch(current, write.body) : write.body);
    const expected = write.verb === "delete" ? { uid: write.uid, resourceVersion: write.version } : next?.metadata;
    const { uid, resourceVersion } = current.metadata;
    if (expected?.uid !== uid || (expected.resourceVersion ?? resourceVersion) !== resourceVersion) {
      throw new ApiError(409, `${resource.plural} "${name}" has changed`);
    }
    if (next) return this.put(resource, next);
    this.remove(resource, current);
    return current;
  }

  putLog(pod: Target, container: string, previous: boolean, log: string): void {
    this.#logs.set(logKey(pod, container, previous), log);
  }

  async logTail(pod: Target, container: string, lines: number, previous: boolean): Promise<string> {
    const log = this.#logs.get(logKey(pod, container, previous));
    if (log === undefined) throw new ApiError(404, "the file holds no such log");
    return log
      .split(/(?<=\n)/)
      .slice(-lines)
      .join("");
  }

  /** The API server keeps an Event for an hour after its last change. Returns the mark to pass an hour from now. */
  expireEvents(mark: number): number {
    const table = this.table(EVENTS);
    for (const event of table.select({})) if (Number(event.metadata.resourceVersion) <= mark) table.delete(event);
    return this.#version;
  }
}

const logKey = ({ namespace, name }: Target, container: string, previous: boolean) =>
  [namespace, name, container, previous].join("/");

/** Through JSON, as over the wire: that drops undefined, and leaves the writer no reference to what is stored. */
const asStored = (body: unknown): Stored => storedSchema.parse(JSON.parse(JSON.stringify(body)));
