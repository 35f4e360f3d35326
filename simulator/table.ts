import * as z from "zod";
import type { Query } from "../shared/kubernetes/api/cluster.ts";
import { labelsSchema, text } from "../shared/kubernetes/objects/meta.ts";

export const storedSchema = z.looseObject({
  apiVersion: z.string(),
  kind: z.string(),
  metadata: z.looseObject({
    name: z.string(),
    namespace: text,
    uid: z.string(),
    resourceVersion: text,
    labels: labelsSchema,
    ownerReferences: z.array(z.looseObject({ uid: text })).nullish(),
  }),
  involvedObject: z.looseObject({ uid: text }).nullish(),
});
export type Stored = z.infer<typeof storedSchema>;

const keyOf = (namespace: string | null | undefined, name: string) => `${namespace ?? ""}/${name}`;

const placedSchema = z.object({ nodeName: text }).catch({});

/** Not a field that an API server selects on. */
export const OWNER_UID = "owner.uid";

/** These are the fields that unstick selects on. Any other key is a label's. */
function valueAt(object: Stored, key: string) {
  if (key === "involvedObject.uid") return object.involvedObject?.uid;
  if (key === OWNER_UID) return object.metadata.ownerReferences?.[0]?.uid;
  if (key === "metadata.name") return object.metadata.name;
  return key === "spec.nodeName" ? placedSchema.parse(object.spec).nodeName : object.metadata.labels?.[key];
}

/** The objects of one resource. A key is indexed from the first time that it is selected on. */
export class Table {
  readonly #objects = new Map<string, Stored>();
  readonly #indexes = new Map<string, Map<string, Set<string>>>();

  get(namespace: string | null | undefined, name: string): Stored | undefined {
    return this.#objects.get(keyOf(namespace, name));
  }

  set(object: Stored): void {
    const id = keyOf(object.metadata.namespace, object.metadata.name);
    const former = this.#objects.get(id);
    this.#objects.set(id, object);
    for (const [key, index] of this.#indexes) move(index, id, former && valueAt(former, key), valueAt(object, key));
  }

  delete({ metadata }: Stored): void {
    const id = keyOf(metadata.namespace, metadata.name);
    const former = this.#objects.get(id);
    if (former?.metadata.uid !== metadata.uid) return;
    this.#objects.delete(id);
    for (const [key, index] of this.#indexes) move(index, id, valueAt(former, key), undefined);
  }

  /** In the order of their names, as the API server lists them. */
  select({ namespace, labels = [], fields = {}, limit }: Query): Stored[] {
    const tests = [...labels, ...Object.entries(fields).map((entry) => entry.join("="))].map((requirement) => {
      const [, key = "", operator, value = ""] = /^(.*?)(!=|=|>)(.*)$/.exec(requirement) ?? [];
      const fits = (actual: unknown) =>
        operator === ">" ? Number(actual) > Number(value) : (actual === value) === (operator === "=");
      return { key, operator, value, fits };
    });
    const narrowest = tests.find(({ operator }) => operator === "=");
    const ids = narrowest ? (this.#index(narrowest.key).get(narrowest.value) ?? []) : this.#objects.keys();
    const found: [string, Stored][] = [];
    for (const id of ids) {
      const object = this.#objects.get(id);
      if (!object || (namespace !== undefined && object.metadata.namespace !== namespace)) continue;
      if (tests.every(({ key, fits }) => fits(valueAt(object, key)))) found.push([id, object]);
    }
    return found
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .slice(0, limit)
      .map(([, object]) => object);
  }

  #index(key: string): Map<string, Set<string>> {
    let index = this.#indexes.get(key);
    if (!index) {
      index = new Map();
      this.#indexes.set(key, index);
      for (const [id, object] of this.#objects) move(index, id, undefined, valueAt(object, key));
    }
    return index;
  }
}

function move(
  index: Map<string, Set<string>>,
  id: string,
  from: string | null | undefined,
  to: string | null | undefined,
) {
  if (from === to) return;
  if (typeof from === "string" && index.get(from)?.delete(id) && index.get(from)?.size === 0) index.delete(from);
  if (typeof to === "string") index.set(to, (index.get(to) ?? new Set<string>()).add(id));
}
