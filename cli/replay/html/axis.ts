import { stampOf } from "../../../shared/kubernetes/objects/meta.ts";
import { DAY, HOUR, MINUTE, SECOND } from "../../../shared/runtime/duration.ts";
import type { Coverage } from "../coverage.ts";
import { isOngoing, type JobTimeline } from "../timeline.ts";
import { html, type Markup } from "./markup.ts";

const STEPS = [10 * SECOND, 30 * SECOND, ...[1, 2, 5, 10, 30].map((n) => n * MINUTE), HOUR, 3 * HOUR, 12 * HOUR, DAY];
const MAX_TICKS = 8;

/** The stretch of time that one job's chart shows: its problem, and a little on either side. */
export class Axis {
  readonly from: number;
  readonly until: number;
  readonly #clock: Coverage["clock"];

  constructor({ entries, recoveredAt }: JobTimeline, coverage: Coverage) {
    const began = entries.reduce((at, { problem }) => Math.min(at, Date.parse(problem.since)), coverage.until);
    const last = entries.at(-1);
    const ended = recoveredAt ?? last?.requeue?.retryAt ?? (!last || isOngoing(last) ? coverage.until : last.at);
    // A verdict that came at once rests on what went before.
    const lead = ended - began < MINUTE ? 3 * MINUTE : (ended - began) / 8;
    this.from = Math.max(coverage.from - SECOND, began - lead);
    this.until = Math.min(coverage.until, ended + (ended - this.from) / 8);
    this.#clock = coverage.clock;
  }

  /** The style sheet hides a label that does not fit its bar. */
  bar(look: string, from: number, until: number, label: string, title = label): Markup | undefined {
    if (until <= this.from || from > this.until || until < from) return undefined;
    const style = `${this.#left(from)};width:${this.#width(from, until)}`;
    return html`<span class="bar ${look}" style="${style}" title="${title}, from ${this.#clock(from)}"><span>${label}</span></span>`;
  }

  mark(look: string, at: number, title = look): Markup {
    return html`<span class="mark ${look}" style="${this.#left(at)}" title="${title} at ${this.#clock(at)}"></span>`;
  }

  /** A narrow page shows every second tick, which then has two steps of room. */
  ticks(): Markup[] {
    const least = (this.until - this.from) / MAX_TICKS;
    const step = STEPS.find((size) => size >= least) ?? Math.ceil(least / DAY) * DAY;
    const ticks = [];
    for (let time = Math.ceil(this.from / step) * step; time < this.until; time += step) {
      const label = step < 3 * HOUR ? stampOf(time).slice(11, 19) : stampOf(time).slice(5, 16).replace("T", " ");
      const room = `--one:${this.#width(time, time + step)};--two:${this.#width(time, time + 2 * step)}`;
      ticks.push(html`<span class="tick" style="${this.#left(time)};${room}"><span>${label}</span></span>`);
    }
    return ticks;
  }

  #percent(time: number): number {
    return Math.min(100, Math.max(0, (100 * (time - this.from)) / Math.max(1, this.until - this.from)));
  }

  #left(time: number): string {
    return `left:${this.#percent(time).toFixed(2)}%`;
  }

  #width(from: number, until: number): string {
    return `${(this.#percent(until) - this.#percent(from)).toFixed(2)}%`;
  }
}
