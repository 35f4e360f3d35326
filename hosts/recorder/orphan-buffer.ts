import { MINUTE } from "../../shared/runtime/duration.ts";

const PATIENCE = MINUTE;
const CAPACITY = 10_000;

/**
 * The watches of different resources run in no common order, so a pod can arrive before its job, and an Event before
 * its pod. Such objects wait here for their owner. Most expire, since they belong to no job.
 */
export class OrphanBuffer<Item> {
  /** By the UID that is awaited, the longest wait first. */
  readonly #groups = new Map<string, { since: number; items: Item[] }>();
  #size = 0;

  add(awaited: string, item: Item, now: number): void {
    for (const [uid, { since }] of this.#groups) {
      if (this.#size < CAPACITY && now - since < PATIENCE) break;
      this.take(uid);
    }
    const group = this.#groups.get(awaited) ?? { since: now, items: [] };
    group.items.push(item);
    this.#groups.set(awaited, group);
    this.#size++;
  }

  take(awaited: string): Item[] {
    const items = this.#groups.get(awaited)?.items ?? [];
    this.#groups.delete(awaited);
    this.#size -= items.length;
    return items;
  }
}
