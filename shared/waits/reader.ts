import { type Cluster, hasStatus, type Query } from "../kubernetes/api/cluster.ts";
import { type KubeEvent, parseKubeEvent } from "../kubernetes/objects/kube-event.ts";
import { EVENTS, isClusterScoped, qualifiedName, type Resource } from "../kubernetes/objects/resource.ts";
import { kubectl, type Source } from "./link.ts";

export type ReadOnlyCluster = Pick<Cluster, "get" | "list">;

/** Reads for the links of one job. A read that fails is noted and gives nothing, since a report must go out regardless. */
export class Reader {
  readonly namespace: string;
  readonly #cluster: ReadOnlyCluster;
  readonly #events: Map<string, KubeEvent[]>;
  /** A sentence for each resource that could not be read. */
  readonly #unread = new Map<string, string>();

  /** @param events those that have been read already, by the UID of their object. */
  constructor(cluster: ReadOnlyCluster, namespace: string, events?: Map<string, KubeEvent[]>) {
    this.#cluster = cluster;
    this.namespace = namespace;
    this.#events = new Map(events);
  }

  get unread(): string[] {
    return [...this.#unread.values()];
  }

  /** Whether an empty answer from this source means that there is no such object. */
  couldRead({ versions: [resource] }: Source): boolean {
    return !this.#unread.has(qualifiedName(resource));
  }

  async get<T>({ versions, schema }: Source<T>, name: string): Promise<T | undefined> {
    const [object] = await this.#read(versions, [name], async (resource, namespace) => {
      const found = await this.#cluster.get({ resource, namespace, name });
      return found ? [schema.parse(found)] : [];
    });
    return object;
  }

  /** In the job's namespace. */
  list<T>({ versions, schema }: Source<T>, query: Query = {}): Promise<T[]> {
    return this.#read(versions, selectorFlags(query), (resource, namespace) =>
      this.#cluster.list(resource, { ...query, namespace }, (object) => schema.parse(object)),
    );
  }

  /** For a guess: what this reader cannot read is not worth a mention. */
  quietly(): Reader {
    return new Reader(this.#cluster, this.namespace, this.#events);
  }

  /** Most callers may not look outside their namespace, so a failure is not worth a mention. */
  listEverywhere<T>(resource: Resource, query: Query, parse: (object: unknown) => T): Promise<T[]> {
    return this.#cluster.list(resource, query, parse).catch(() => []);
  }

  async eventsOf(uid: string): Promise<KubeEvent[]> {
    const fields = { "involvedObject.uid": uid };
    const events =
      this.#events.get(uid) ??
      (await this.#read([EVENTS], selectorFlags({ fields }), (resource, namespace) =>
        this.#cluster.list(resource, { namespace, fields }, parseKubeEvent),
      ));
    this.#events.set(uid, events);
    return events.filter(({ isOurs }) => !isOurs);
  }

  /** From the first version that has any. `words` are kubectl's arguments for the same read. */
  async #read<T>(
    versions: Resource[],
    words: string[],
    read: (resource: Resource, namespace: string | undefined) => Promise<T[]>,
  ): Promise<T[]> {
    for (const resource of versions) {
      const namespace = isClusterScoped(resource) ? undefined : this.namespace;
      try {
        const found = await read(resource, namespace);
        if (found.length > 0) return found;
      } catch (error) {
        const name = qualifiedName(resource);
        const command = kubectl("get", name, ...words, ...(namespace ? ["-n", namespace] : []), "-o", "yaml");
        const problem = hasStatus(error, 403) ? `No right to read ${name}` : `Reading ${name} failed`;
        this.#unread.set(name, `${problem}, which may say more: ${command}`);
        break;
      }
    }
    return [];
  }
}

const selectorFlags = ({ labels = [], fields = {} }: Query) => [
  ...labels.flatMap((label) => ["-l", label]),
  ...Object.entries(fields).map(([key, value]) => `--field-selector=${key}=${value}`),
];
