import { inScope } from "../../connect.ts";
import { counted, grouped } from "../../output/text.ts";
import { html, type Markup } from "../../replay/html/markup.ts";
import { describeOrdinaryFailures, methodOf, percent } from "../figures.ts";
import { labelOf } from "../rows.ts";
import { NO_LABEL, type Summary } from "../summary.ts";
import { breakdown, type Dimension, hours } from "./breakdown.ts";
import { crossWithCause } from "./cross.ts";
import { graces, harmedJobs, wouldHaveDone } from "./enforcing.ts";
import { errors } from "./errors.ts";
import { minuteOf, Periods } from "./periods.ts";
import { STYLE } from "./style.ts";

/** One file that loads nothing and runs nothing. `unseen` is how many incidents could not be read. */
export function page(summary: Summary, unseen: number): Markup {
  const { from, to, namespace, totals } = summary;
  return html`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Stuck jobs ${inScope(namespace)}</title>
${STYLE}
<header>
<h1>Stuck jobs ${inScope(namespace)}</h1>
<p class="faint">From <time>${minuteOf(from)}</time> to <time>${minuteOf(to)}</time>. All times are in UTC.</p>
${unseen > 0 && html`<p class="bad">Left out: ${counted(unseen, "incident")} that could not be read.</p>`}
</header>
<main>
${totals.incidents > 0 ? findings(summary) : html`<p class="empty">No job was reported stuck in this time.</p>`}
${totals.incidents === 0 && errors(summary)}</main>
<footer class="faint">Made by <code>unstick report</code>. It counts only problems that lasted long enough to be reported while unstick ran.
${describeOrdinaryFailures(summary)}</footer>
</html>
`;
}

function tiles({ totals, suggestions, cluster, gpuHoursGivenBack }: Summary): Markup {
  const tile = (href: string, figure: string, meaning: string, look = "") =>
    html`<li class="${look}"><a href="${href}"><b>${figure}</b>${meaning}</a>`;
  const { gpuHours, incidents, stuck, failedByUnstick, saved, wouldHaveFailed, wouldHaveHarmed } = totals;
  const observed = suggestions.length > 0;
  const acted = !observed || failedByUnstick + totals.podsReplaced + totals.requeued > 0;
  const harm = "of those recovered, and would have been harmed";
  return html`<ul class="tiles">${[
    tile(
      "#where",
      hours(gpuHours),
      `GPU-hours lost${cluster ? `, ${percent(cluster.shareLost)} of the cluster's` : ""}`,
    ),
    tile("#where", grouped(incidents), `jobs affected, with ${grouped(stuck)} still stuck`),
    acted && tile("#method", hours(gpuHoursGivenBack), "GPU-hours given back, partly by estimate"),
    acted &&
      tile(
        "#method",
        grouped(saved),
        `saved by a requeue or a new pod, and ${grouped(failedByUnstick)} failed by unstick`,
      ),
    totals.wouldHaveRequeued > 0 &&
      tile("#enforcing", grouped(totals.wouldHaveRequeued), "that enforcing would only have requeued"),
    observed && tile("#enforcing", grouped(wouldHaveFailed), "that enforcing would have failed"),
    observed && wouldHaveHarmed > 0 && tile("#harmed", grouped(wouldHaveHarmed), harm, "bad"),
    observed && wouldHaveHarmed === 0 && tile("#enforcing", "0", harm, "good"),
  ]}</ul>`;
}

function findings(summary: Summary): Markup {
  const { totals, suggestions, incidentRows } = summary;
  const periods = new Periods(summary);
  const dimensions = dimensionsOf(summary);
  const team = dimensions.find(({ none }) => none === NO_LABEL) ?? NAMESPACE;
  const method = methodOf(summary).map(([figure, text]) => html`<li><b>${figure}:</b> ${text}`);
  return html`${tiles(summary)}
${crossWithCause(team, incidentRows)}
<section id="enforcing"><h2>What enforcing would have done</h2>${wouldHaveDone(summary)}</section>
${suggestions.length > 0 && html`<section><h2>Suggested graces</h2>${graces(suggestions)}</section>`}
<section id="where"><h2>Where the GPU-hours went</h2>
<p class="faint">The tables count the whole of each incident, and the charts the part within this time.</p>
${dimensions.map((dimension) => breakdown(dimension, incidentRows, periods))}</section>
${errors(summary)}
${totals.wouldHaveHarmed > 0 && html`<section id="harmed"><h2>The jobs that enforcing would have harmed</h2>${harmedJobs(summary)}</section>`}
<section id="method"><h2>How the figures are counted</h2><ul>${method}</ul></section>`;
}

const NAMESPACE: Dimension = { name: "namespace", keyOf: ({ job }) => job.namespace };

function dimensionsOf({ byLabel, namespace, byNode }: Summary): Dimension[] {
  const node: Dimension = {
    name: "node",
    keyOf: ({ node }) => node ?? "",
    none: "(no node to blame)",
  };
  return [
    ...[...byLabel.keys()].map((key): Dimension => ({ name: key, keyOf: (row) => labelOf(row, key), none: NO_LABEL })),
    ...(namespace ? [] : [NAMESPACE]),
    { name: "cause", keyOf: ({ cause }) => cause },
    ...(byNode.length > 0 ? [node] : []),
  ];
}
