import { DAY, HOUR, MINUTE, SECOND } from "../../../shared/runtime/duration.ts";
import { isoOf } from "../../../shared/runtime/instant.ts";
import { gpuSecondsBetween } from "../losses.ts";
import type { ReportRow } from "../rows.ts";
import type { Span } from "../summary.ts";

const STEPS = [MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, DAY, 7 * DAY];
const MAX_PERIODS = 36;

/** To the minute, in UTC. */
export const minuteOf = (time: number) => isoOf(time).slice(0, 16).replace("T", " ");

/** The columns of a chart: equal periods that begin at round times in UTC. */
export class Periods {
  readonly step: number;
  readonly starts: number[];
  readonly #span: Span;

  constructor(span: Span) {
    const least = (span.to - span.from) / MAX_PERIODS;
    const step = STEPS.find((size) => size >= least) ?? Math.ceil(least / (7 * DAY)) * 7 * DAY;
    const first = Math.floor(span.from / step) * step;
    this.step = step;
    this.starts = Array.from({ length: Math.ceil((span.to - first) / step) }, (_, index) => first + index * step);
    this.#span = span;
  }

  gpuHours(rows: ReportRow[]): number[] {
    const losses = rows.flatMap((row) => row.losses);
    const secondsIn = (start: number) => gpuSecondsBetween(losses, Math.max(start, this.#span.from), start + this.step);
    return this.starts.map((start) => (secondsIn(start) * SECOND) / HOUR);
  }

  /** Under a column. It breaks into two lines between its date and its time. */
  tick(start: number): string {
    const [day = "", time = ""] = minuteOf(start).split(" ");
    if (this.step >= 28 * DAY) return day.slice(0, 7);
    const format = { month: "short", day: "numeric", timeZone: "UTC" } as const;
    const date = new Date(start).toLocaleDateString("en-US", format).replace(" ", "\u00a0");
    return time === "00:00" ? date : this.step >= 3 * HOUR ? `${date} ${time}` : time;
  }
}
