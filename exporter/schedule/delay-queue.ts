import TinyQueue from "tinyqueue";

interface Entry<Key> {
  key: Key;
  at: number;
}

const soonestFirst = <Key>(a: Entry<Key>, b: Entry<Key>) => a.at - b.at;

/** One time for each key, soonest first. It holds no timers: the caller asks what is due, by whatever clock it has. */
export class DelayQueue<Key> {
  readonly #times = new Map<Key, number>();
  /** May hold entries that were moved or cancelled since. */
  #heap = new TinyQueue<Entry<Key>>([], soonestFirst);

  get size(): number {
    return this.#times.size;
  }

  set(key: Key, at: number): void {
    if (this.#times.get(key) === at) return;
    this.#times.set(key, at);
    this.#heap.push({ key, at });
    if (this.#heap.length > 2 * this.#times.size + 1000) {
      this.#heap = new TinyQueue(
        Array.from(this.#times, ([key, at]) => ({ key, at })),
        soonestFirst,
      );
    }
  }

  /** Sets the time, unless the key has an earlier one. */
  setIfSooner(key: Key, at: number): void {
    this.set(key, Math.min(at, this.#times.get(key) ?? at));
  }

  cancel(key: Key): void {
    this.#times.delete(key);
  }

  nextAt(): number {
    for (let next = this.#heap.peek(); next; next = this.#heap.peek()) {
      if (this.#times.get(next.key) === next.at) return next.at;
      this.#heap.pop();
    }
    return Number.POSITIVE_INFINITY;
  }

  *takeDue(now: number): Generator<Key> {
    while (this.nextAt() <= now) {
      const entry = this.#heap.pop();
      if (!entry) return;
      this.#times.delete(entry.key);
      yield entry.key;
    }
  }
}
