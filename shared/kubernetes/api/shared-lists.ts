import * as z from "zod";
import { sleep } from "../../runtime/sleep.ts";
import { labelsSchema, text } from "../objects/meta.ts";
import { parserOf } from "../objects/parser.ts";
import { qualifiedName, type Resource } from "../objects/resource.ts";
import type { Query } from "./cluster.ts";

/** Calls `take` with each object that a query selects. */
export type Scan = (resource: Resource, query: Query, take: (object: unknown) => void) => Promise<void>;

interface Reader {
  query: Query;
  /** What the query selects, in the form that `valuesOf` returns. */
  values: string;
  take(object: unknown): void;
  resolve(): void;
  reject(error: unknown): void;
}

const ABOUT = "involvedObject.uid";
/** Keeps a selector within any proxy's limit on a URL. */
const MOST_AT_ONCE = 64;
/** Field selectors take no sets, so a shared list reads all of a namespace's Events. Below this many queries, that costs more. */
const LEAST_FOR_EVENTS = 4;

const LONGEST_REST = 300;

const parseSelectable = parserOf(
  z
    .object({ metadata: z.object({ labels: labelsSchema }), involvedObject: z.object({ uid: text }).nullish() })
    .partial()
    .catch({}),
);

/**
 * To answer a selector, the API server reads every object in the namespace, and for Events always from etcd. A sweep of
 * a thousand jobs would have it do that thousands of times. So while one such scan is under way, those who ask for
 * another wait, and then share one. It begins after all of them have asked, so it is as fresh as their own would be.
 */
export function shareLists(scan: Scan): Scan {
  const lines = new Map<string, Reader[]>();

  async function serve(resource: Resource, keys: string[], id: string, line: Reader[]): Promise<void> {
    while (line.length > 0) {
      const readers = line.splice(0, MOST_AT_ONCE);
      const beganAt = performance.now();
      const apart = keys[0] === ABOUT && readers.length < LEAST_FOR_EVENTS;
      await Promise.all(
        (apart ? readers.map((reader) => [reader]) : [readers]).map((some) => scanFor(resource, keys, some)),
      );
      // Callers are waiting, so lists are slow. A pause lets more of them share the next, and the server do other work.
      const rest = Math.min(LONGEST_REST, 4 * (performance.now() - beganAt));
      if (readers.length > 1 || line.length > 1) await sleep(rest);
    }
    lines.delete(id);
  }

  async function scanFor(resource: Resource, keys: string[], readers: Reader[]): Promise<void> {
    const deliver = (object: unknown) => {
      const values = readers.length > 1 ? valuesOf(object, keys) : undefined;
      for (const reader of readers) {
        try {
          if ((values ?? reader.values) === reader.values) reader.take(object);
        } catch (error) {
          // A malformed object fails only the query of its own job.
          reader.reject(error);
        }
      }
    };
    try {
      await scan(resource, unionOf(readers, keys), deliver);
      for (const { resolve } of readers) resolve();
    } catch (error) {
      for (const { reject } of readers) reject(error);
    }
  }

  return (resource, query, take) => {
    const wanted = equalitiesOf(query);
    if (!wanted) return scan(resource, query, take);
    const keys = [...wanted.keys()];
    const id = [qualifiedName(resource), query.namespace, ...keys].join();
    return new Promise((resolve, reject) => {
      const line = lines.get(id) ?? [];
      line.push({ query, values: [...wanted.values()].join(), take, resolve, reject });
      if (lines.has(id)) return;
      lines.set(id, line);
      void serve(resource, keys, id, line);
    });
  };
}

/** Undefined for a query that cannot be shared. An invalid label value would make the shared list fail for every caller. */
function equalitiesOf({ namespace, labels = [], fields = {}, limit, metadataOnly }: Query) {
  if (!namespace || limit || metadataOnly) return undefined;
  const about = fields[ABOUT];
  if (about) return labels.length === 0 && Object.keys(fields).length === 1 ? new Map([[ABOUT, about]]) : undefined;
  const pairs = labels.flatMap((label) => {
    const [, key, value] = /^([\w./-]+)=([a-z\d](?:[\w.-]{0,61}[a-z\d])?)$/i.exec(label) ?? [];
    return key && value ? [[key, value] as const] : [];
  });
  const whole = pairs.length === labels.length && Object.keys(fields).length === 0;
  return whole ? new Map(pairs) : undefined;
}

function unionOf([first, ...others]: Reader[], keys: string[]): Query {
  if (!first || others.length === 0) return first?.query ?? {};
  const { namespace } = first.query;
  if (keys[0] === ABOUT) return { namespace };
  const sets = keys.map((_, index) => new Set([first, ...others].map(({ values }) => values.split(",")[index])));
  return { namespace, labels: sets.map((set, index) => `${keys[index]} in (${[...set].join()})`) };
}

function valuesOf(object: unknown, keys: string[]): string {
  const { metadata, involvedObject } = parseSelectable(object);
  return keys.map((key) => (key === ABOUT ? involvedObject?.uid : metadata?.labels?.[key])).join();
}
