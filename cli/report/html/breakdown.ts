import { formatDuration } from "../../../shared/runtime/duration.ts";
import { groupBy } from "../../../shared/runtime/group-by.ts";
import { grouped } from "../../output/text.ts";
import { html, type Markup } from "../../replay/html/markup.ts";
import type { ReportRow } from "../rows.ts";
import { type Totals, totalsBy, totalsOf } from "../totals.ts";
import { minuteOf, type Periods } from "./periods.ts";

/** More colours than this cannot be told apart. */
export const COLOURS = 6;
const MAX_TICKS = 5;

export interface Dimension {
  name: string;
  keyOf(row: ReportRow): string;
  /** What to call the group with an empty key. */
  none?: string;
}

export const hours = (count: number) =>
  count.toLocaleString("en-US", { maximumFractionDigits: count >= 100 ? 0 : count >= 1 ? 1 : 2 });

/** GPU-hours over time, stacked by the costliest groups, beside a table that is also the chart's key. */
export function breakdown({ name, keyOf, none = "" }: Dimension, rows: ReportRow[], periods: Periods): Markup {
  const rowsOf = groupBy(rows, keyOf);
  const groups = totalsBy(rows, keyOf);
  // The grey of the rest can as well name one last group.
  const named = groups.length === COLOURS + 1 ? groups.length : COLOURS;
  const rest = groups.slice(named);
  const restRows = rest.flatMap((group) => rowsOf.get(group.name) ?? []);
  const series = [
    ...groups.slice(0, named).map((group) => ({ name: group.name || none, rows: rowsOf.get(group.name) ?? [] })),
    ...(rest.length > 0 ? [{ name: `${grouped(rest.length)} more`, rows: restRows }] : []),
  ];
  const keyed = series.map((one, index) =>
    line(html`<span class="key c${index}"></span>${one.name}`, totalsOf(one.rows)),
  );
  const more = rest.map((group) => line(group.name || none, group));
  return html`<section class="breakdown">
<h3>By ${name}</h3>
<div class="pair">${chart(series, periods)}<div>${table(name, keyed)}
${rest.length > 0 && html`<details><summary>Show the other ${grouped(rest.length)}</summary>${table(name, more)}</details>`}</div></div>
</section>
`;
}

const table = (name: string, lines: Markup[]) =>
  html`<table class="figures"><thead><tr><th>${name}<th>GPU-hours<th>Jobs<th>Would fail<th>Would harm<tbody>${lines}</table>`;

const line = (name: Markup | string, { gpuHours, incidents, wouldHaveFailed, wouldHaveHarmed }: Totals) =>
  html`<tr><th>${name}<td>${hours(gpuHours)}<td>${grouped(incidents)}<td>${grouped(wouldHaveFailed)}<td class="${wouldHaveHarmed > 0 && "bad"}">${grouped(wouldHaveHarmed)}\n`;

function chart(series: { name: string; rows: ReportRow[] }[], periods: Periods): Markup | undefined {
  const values = series.map(({ rows }) => periods.gpuHours(rows));
  const sums = periods.starts.map((_, column) => values.reduce((sum, one) => sum + (one[column] ?? 0), 0));
  const highest = Math.max(...sums);
  if (!(highest > 0)) return undefined;
  const magnitude = 10 ** Math.floor(Math.log10(highest));
  const top = magnitude * ([1, 2, 3, 4, 6, 8].find((factor) => factor * magnitude >= highest) ?? 10);
  const every = Math.ceil(periods.starts.length / MAX_TICKS);
  const columns = periods.starts.map((start, column) => {
    const parts = series.map(({ name }, index) => {
      const value = values[index]?.[column] ?? 0;
      const title = `${name}: ${hours(value)} GPU-hours from ${minuteOf(start)}`;
      return (
        value > 0 &&
        html`<i class="c${index}" style="height:${((100 * value) / top).toFixed(2)}%" title="${title}"></i>`
      );
    });
    const hasTick = column % every === 0 && column + every / 2 <= periods.starts.length;
    return html`<div class="column">${parts}${hasTick && html`<time>${periods.tick(start)}</time>`}</div>`;
  });
  const scale = [top, top / 2, 0].map(
    (value) => html`<span>${value.toLocaleString("en-US", { maximumSignificantDigits: 2 })}</span>`,
  );
  return html`<figure><figcaption>GPU-hours, in columns of ${formatDuration(periods.step)}</figcaption>
<div class="plot"><div class="scale">${scale}</div><div class="columns">${columns}</div></div></figure>`;
}
