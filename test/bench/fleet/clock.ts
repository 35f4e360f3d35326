import TinyQueue from "tinyqueue";

export const START = Date.parse("2026-03-02T00:00:00Z");

/** Virtual time, which jumps from one planned step to the next. */
export class Clock {
  now = START;
  #order = 0;
  readonly #steps = new TinyQueue<{ at: number; order: number; run(): void }>(
    [],
    (a, b) => a.at - b.at || a.order - b.order,
  );

  at(at: number, run: () => void): void {
    this.#steps.push({ at, order: this.#order++, run });
  }

  after(ms: number, run: () => void): void {
    this.at(this.now + ms, run);
  }

  nextAt(): number {
    return this.#steps.peek()?.at ?? Number.POSITIVE_INFINITY;
  }

  /** Moves to `time`, which must not be past the next step, and runs that step if it is due. */
  advance(time: number): void {
    this.now = Math.max(this.now, time);
    if (this.nextAt() <= this.now) this.#steps.pop()?.run();
  }
}

/** The one next step of a pod, job or node. Setting a step cancels the one before. */
export class Timer {
  readonly #clock: Clock;
  #step: (() => void) | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  set(ms: number, run: () => void): void {
    const step = () => {
      if (this.#step !== step) return;
      this.clear();
      run();
    };
    this.#step = step;
    this.#clock.after(ms, step);
  }

  setIfIdle(ms: number, run: () => void): void {
    if (!this.#step) this.set(ms, run);
  }

  clear(): void {
    this.#step = undefined;
  }
}
