import * as z from "zod";
import { digest } from "../../shared/runtime/digest.ts";

export interface Shard {
  /** From 0. */
  index: number;
  count: number;
}

const placeSchema = z.object({ metadata: z.object({ namespace: z.string() }) });
const MAX_REMEMBERED = 50_000;

/** Tells whether an object's namespace falls to this shard. Every release must split namespaces the same way. */
export function shardTest({ index, count }: Shard): (object: unknown) => boolean {
  const known = new Map<string, boolean>();
  return (object) => {
    const { namespace } = placeSchema.parse(object).metadata;
    const ours = known.get(namespace) ?? Number.parseInt(digest(namespace, 8), 16) % count === index;
    if (known.size >= MAX_REMEMBERED) known.clear();
    known.set(namespace, ours);
    return ours;
  };
}
