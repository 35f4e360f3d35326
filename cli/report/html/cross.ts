import { groupBy } from "../../../shared/runtime/group-by.ts";
import { counted, grouped } from "../../output/text.ts";
import { html, type Markup } from "../../replay/html/markup.ts";
import type { ReportRow } from "../rows.ts";
import { totalsBy } from "../totals.ts";
import { COLOURS, type Dimension, hours } from "./breakdown.ts";

const MAX_GROUPS = 6;
const MAX_CAUSES = 3;

/** Who lost GPU-hours to what: a bar for each team, in the colours that the causes have in their own chart. */
export function crossWithCause({ name, keyOf, none = "" }: Dimension, rows: ReportRow[]): Markup {
  const causes = totalsBy(rows, ({ cause }) => cause).map((cause) => cause.name);
  const colourOf = (cause: string) => `c${Math.min(COLOURS, causes.indexOf(cause))}`;
  const [groups, rowsOf] = [totalsBy(rows, keyOf), groupBy(rows, keyOf)];
  const widest = groups[0]?.gpuHours || 1;
  const items = groups.slice(0, MAX_GROUPS).map((group) => {
    const own = totalsBy(rowsOf.get(group.name) ?? [], ({ cause }) => cause);
    const bar = own.map(
      ({ name, gpuHours }) =>
        html`<i class="${colourOf(name)}" style="width:${((100 * gpuHours) / widest).toFixed(2)}%" title="${name}: ${hours(gpuHours)} GPU-hours"></i>`,
    );
    const named = own
      .slice(0, MAX_CAUSES)
      .map(
        ({ name, gpuHours }) =>
          html`<span><span class="key ${colourOf(name)}"></span>${name} ${hours(gpuHours)}</span> `,
      );
    const more = own.length > MAX_CAUSES && html`<span>and ${own.length - MAX_CAUSES} more</span>`;
    return html`<li><p><b>${group.name || none}</b> <span class="faint">${hours(group.gpuHours)} GPU-hours, ${counted(group.incidents, "job")}</span></p>
<div class="stack">${bar}</div><p class="causes">${named}${more}</p>\n`;
  });
  const rest = groups.length - MAX_GROUPS;
  return html`<section><h2>GPU-hours lost, by ${name} and cause</h2>
<ul class="cross">${items}</ul>${rest > 0 && html`<p class="faint">And ${grouped(rest)} more, listed <a href="#where">below</a>.</p>`}</section>`;
}
