import QuickLRU from "quick-lru";
import * as z from "zod";
import { digest } from "../../shared/runtime/digest.ts";

export interface Shard {
  /** From 0. */
  index: number;
  count: number;
}

const placeSchema = z.object({ metadata: z.object({ namespace: z.string() }) });

/** Tells whether an object's namespace falls to this shard. Every release must split namespaces the same way. */
export function shardTest({ index, count }: Shard): (object: unknown) => boolean {
  const known = new QuickLRU<string, boolean>({ maxSize: 25_000 });
  return (object) => {
    const { namespace } = placeSchema.parse(object).metadata;
    const ours = known.get(namespace) ?? Number.parseInt(digest(namespace, 8), 16) % count === index;
    known.set(namespace, ours);
    return ours;
  };
}
