import { digest } from "../../../shared/runtime/digest.ts";
import type { Spread } from "./assumptions.ts";

/** Random numbers that depend only on a name. What one job or node draws is the same whatever happens to the others. */
export class Dice {
  #state: number;

  constructor(...name: (string | number)[]) {
    this.#state = Number.parseInt(digest(name.join("/"), 8), 16) || 1;
  }

  /** Above 0 and below 1, by xorshift. */
  random(): number {
    this.#state ^= this.#state << 13;
    this.#state ^= this.#state >>> 17;
    this.#state ^= this.#state << 5;
    return (this.#state >>> 0) / 2 ** 32;
  }

  chance(probability: number): boolean {
    return this.random() < probability;
  }

  below(limit: number): number {
    return Math.floor(this.random() * limit);
  }

  pick<Rows extends readonly [{ share: number }, ...{ share: number }[]]>(rows: Rows): Rows[number] {
    let left = this.random() * rows.reduce((sum, { share }) => sum + share, 0);
    for (const row of rows) {
      left -= row.share;
      if (left < 0) return row;
    }
    return rows[0];
  }

  time({ median, spread, atMost }: Spread): number {
    const normal = Math.sqrt(-2 * Math.log(this.random())) * Math.cos(2 * Math.PI * this.random());
    return Math.ceil(Math.min(atMost, median * spread ** normal));
  }

  /** When something happens that is as likely at any moment, and comes on average once in `every`. */
  *moments(every: number, from: number, until: number): Generator<number> {
    const gap = () => Math.ceil(-Math.log(this.random()) * every);
    for (let at = from + gap(); at < until; at += gap()) yield at;
  }
}
