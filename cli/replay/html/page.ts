import type { Policy } from "../../../shared/policy/schema.ts";
import { pageFile } from "../../output/page-file.ts";
import type { Coverage } from "../coverage.ts";
import type { NodeTimeline } from "../node-timeline.ts";
import { type Highlight, highlightsOf, jobNotesOf, nodeNotesOf, remedyOf } from "../notes.ts";
import { foldRequeues, type JobTimeline, kindNameOf } from "../timeline.ts";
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
  exited: "pod failed",
  grace: "grace",
  suspended: "suspended by unstick",
};
const MARKS = {
  stuck: "reported stuck",
  replaced: "pod replaced",
  requeued: "job requeued",
  failed: "job failed",
  recovered: "recovered",
  ended: "ended",
  "too-soon": "got going, so failed too soon",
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
  const highlights = highlightsOf(nodeTimelines, jobTimelines);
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
${highlights.length > 0 && html`<ul class="highlights">${highlights.map(highlight)}</ul>`}
<p class="legend">${key("bar", BARS)}${key("mark", MARKS)}</p>
</header>
<main>
${nodeTimelines.map((nodeTimeline) => nodeSection(nodeTimeline, coverage))}${jobTimelines.map((jobTimeline) => section(jobTimeline, nodeTimelines, lanes, coverage))}</main>
</html>
`;
}

const MAX_LINKS = 5;

function highlight({ text, jobs, isHarm }: Highlight): Markup {
  const links = jobs
    .slice(0, MAX_LINKS)
    .map(({ job }) => html` <a href="#job-${job.uid}">${job.namespace}/${job.name}</a>`);
  const more = jobs.length > MAX_LINKS && ` and ${jobs.length - MAX_LINKS} more`;
  return html`<li><b class="${isHarm && "failed"}">${text}</b>${links}${more}`;
}

function section(jobTimeline: JobTimeline, nodes: NodeTimeline[], lanes: Lanes, coverage: Coverage): Markup {
  const { job, entries, recoveredAt } = jobTimeline;
  const badge = recoveredAt !== undefined && html` <b class="badge failed">failed too soon</b>`;
  return html`<section id="job-${job.uid}">
<h2><span>${kindNameOf(job)}</span> ${job.namespace}/${job.name}${badge}</h2>
${chart(jobTimeline, lanes.of(job.uid), coverage)}
${table(foldRequeues(entries, coverage.clock), jobNotesOf(jobTimeline, nodes, coverage.clock), remedyOf(jobTimeline), coverage)}
</section>
`;
}

const nodeSection = (node: NodeTimeline, coverage: Coverage) => html`<section>
<h2><span>Node</span> ${node.name}</h2>
${table(node.entries, nodeNotesOf(node), node.hint, coverage)}
</section>
`;

type Entry = { at: number; what: string; text: string };

function table(entries: Entry[], notes: string[], remedy: string | undefined, coverage: Coverage): Markup {
  const rows = [
    entries.map(
      ({ at, what, text }) => html`<tr><td><time>${coverage.clock(at)}</time><th class="${what}">${what}<td>${text}\n`,
    ),
    notes.map((note) => html`<tr><td><th><td>${note}\n`),
    remedy && html`<tr class="hint"><td><th>remedy<td>${remedy}`,
  ];
  return html`<table>${rows}</table>`;
}
