import { SECOND } from "../../runtime/duration.ts";

/** Three missed probes. After a shorter gap, statuses are at most a few seconds out of date. */
export const LONGEST_SILENCE = 15 * SECOND;

/** Since when the API server has answered this process without a break. Time spent frozen counts as a break. */
export class Contact {
  /** Whether contact has ever been lost. */
  interrupted = false;
  #since: number;
  #heardAt: number;

  constructor(now: number) {
    this.#since = now;
    this.#heardAt = now;
  }

  heard(now: number): void {
    this.#since = this.since(now);
    this.#heardAt = now;
  }

  lost(): void {
    this.#heardAt = Number.NEGATIVE_INFINITY;
  }

  /** Returns `now` while there is no contact. */
  since(now: number): number {
    if (now - this.#heardAt <= LONGEST_SILENCE) return this.#since;
    this.interrupted = true;
    return now;
  }
}
