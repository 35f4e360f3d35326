import { inScope } from "../../connect.ts";
import { counted, grouped } from "../../output/text.ts";
import { html, type Markup } from "../../replay/html/markup.ts";
import { labelOf } from "../rows.ts";
import { NO_LABEL, type Summary } from "../summary.ts";
import { breakdown, type Dimension, hours } from "./breakdown.ts";
import { graces, harmedJobs, wouldHaveDone } from "./enforcing.ts";
import { minuteOf, Periods } from "./periods.ts";
import { STYLE } from "./style.ts";

/** One file that loads nothing and runs nothing. `unseen` is how many incidents could not be read. */
export function page(summary: Summary, unseen: number): Markup {
  const { from, to, namespace, totals, ordinaryFailures } = summary;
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
</main>
<footer class="faint">Made by <code>unstick report</code>. It counts only problems that lasted long enough to be reported while unstick ran.
${ordinaryFailures > 0 && `Not counted: ${counted(ordinaryFailures, "job")} that failed without being stuck.`}</footer>
</html>
`;
}

function findings(summary: Summary): Markup {
  const { totals, suggestions, incidentRows } = summary;
  const periods = new Periods(summary);
  const tile = (figure: string, meaning: string, look = "") => html`<li class="${look}"><b>${figure}</b>${meaning}`;
  const observed = suggestions.length > 0;
  const acted = totals.failedByUnstick + totals.podsReplaced > 0;
  return html`<ul class="tiles">
${tile(hours(totals.gpuHours), "GPU-hours held by stuck jobs")}
${tile(grouped(totals.incidents), `got stuck, with ${grouped(totals.stuck)} still stuck now`)}
${(acted || !observed) && tile(grouped(totals.failedByUnstick), `failed by unstick, and ${counted(totals.podsReplaced, "pod")} replaced`)}
${observed && tile(grouped(totals.wouldHaveFailed), "that enforcing would have failed")}
${observed && tile(grouped(totals.wouldHaveHarmed), "of those recovered, and would have been harmed", totals.wouldHaveHarmed > 0 ? "bad" : "good")}
</ul>
<section><h2>What enforcing would have done</h2>${wouldHaveDone(summary)}</section>
${observed && html`<section><h2>The grace that would have harmed none</h2>${graces(suggestions)}</section>`}
<section><h2>Where the GPU-hours went</h2>
<p class="faint">What jobs held while they were stuck. The tables count the whole of each incident, and the charts the part within this time.</p>
${dimensionsOf(summary).map((dimension) => breakdown(dimension, incidentRows, periods))}</section>
${totals.wouldHaveHarmed > 0 && html`<section><h2>The jobs that enforcing would have harmed</h2>${harmedJobs(summary)}</section>`}`;
}

function dimensionsOf({ byLabel, namespace, byNode }: Summary): Dimension[] {
  const node: Dimension = {
    name: "node",
    note: "The node that was blamed, or else that of the stuck pod. It need not be at fault.",
    keyOf: ({ node }) => node ?? "",
    none: "(no node)",
  };
  return [
    ...[...byLabel.keys()].map((key): Dimension => ({ name: key, keyOf: (row) => labelOf(row, key), none: NO_LABEL })),
    ...(namespace ? [] : [{ name: "namespace", keyOf: ({ job }) => job.namespace } satisfies Dimension]),
    { name: "cause", keyOf: ({ cause }) => cause },
    ...(byNode.length > 0 ? [node] : []),
  ];
}
