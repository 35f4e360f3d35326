import type { Policy } from "../../../shared/policy/schema.ts";
import { pageFile } from "../../output/page-file.ts";
import type { Coverage } from "../coverage.ts";
import type { NodeTimeline } from "../node-timeline.ts";
import { type JobTimeline, kindNameOf, outcomeOf, outlookOf } from "../timeline.ts";
import { chart } from "./chart.ts";
import { Lanes } from "./lanes.ts";
import { html, type Markup } from "./markup.ts";
import { STYLE } from "./style.ts";

const BARS = {
  waiting: "waiting",
  blocked: "cannot start",
  crashed: "crashed",
  running: "running",
  idle: "hung",
  done: "succeeded",
  grace: "grace",
};
const MARKS = {
  stuck: "reported stuck",
  replaced: "pod replaced",
  failed: "job failed",
  recovered: "recovered",
  ended: "ended",
};

/** Checks the path before a long replay, and gives what watches that replay and then writes its page. */
export async function preparePage(path: string, policy: Policy) {
  const write = await pageFile(path);
  const lanes = new Lanes(policy);
  return {
    onChange: lanes.onChange,
    write: (nodeTimelines: NodeTimeline[], jobTimelines: JobTimeline[], coverage: Coverage) =>
      write(page(nodeTimelines, jobTimelines, lanes, coverage).source),
  };
}

function page(nodeTimelines: NodeTimeline[], jobTimelines: JobTimeline[], lanes: Lanes, coverage: Coverage): Markup {
  const key = (shape: string, names: object) =>
    Object.entries(names).map(([look, name]) => html`<span><span class="${shape} ${look}"></span>${name}</span>`);
  return html`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>unstick replay</title>
${STYLE}
<header>
<h1>${coverage.heading}</h1>
<p>${coverage.tally(jobTimelines)}</p>
<p class="legend">${key("bar", BARS)}${key("mark", MARKS)}</p>
</header>
<main>
${nodeTimelines.map((nodeTimeline) => nodeSection(nodeTimeline, coverage))}${jobTimelines.map((jobTimeline) => section(jobTimeline, lanes, coverage))}</main>
</html>
`;
}

function section(jobTimeline: JobTimeline, lanes: Lanes, coverage: Coverage): Markup {
  const { job, entries } = jobTimeline;
  const outlook = outlookOf(jobTimeline, coverage.clock);
  const hint = outcomeOf(jobTimeline) !== "recovered" && entries.at(-1)?.problem.hint;
  return html`<section>
<h2><span>${kindNameOf(job)}</span> ${job.namespace}/${job.name}</h2>
${chart(jobTimeline, lanes.of(job.uid), coverage)}
${table(entries, [outlook, hint], coverage)}
</section>
`;
}

const nodeSection = ({ name, entries, hint }: NodeTimeline, coverage: Coverage) => html`<section>
<h2><span>Node</span> ${name}</h2>
${table(entries, [hint], coverage)}
</section>
`;

type Entry = { at: number; what: string; text: string };

function table(entries: Entry[], notes: (string | false | undefined)[], coverage: Coverage): Markup {
  const rows = entries.map(
    ({ at, what, text }) => html`<tr><td><time>${coverage.clock(at)}</time><th class="${what}">${what}<td>${text}\n`,
  );
  return html`<table>${rows}${notes.map((note) => note && html`<tr><td><td><td class="hint">${note}`)}</table>`;
}
