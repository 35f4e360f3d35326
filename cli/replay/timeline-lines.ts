import type { Paint, Style } from "../output/colour.ts";
import { wrap } from "../output/fields.ts";
import { safeText } from "../output/text.ts";
import type { Coverage } from "./coverage.ts";
import type { NodeEntryType, NodeTimeline } from "./node-timeline.ts";
import { highlightsOf, jobNotesOf, nodeNotesOf, remedyOf } from "./notes.ts";
import { type EntryType, foldRequeues, type JobTimeline, kindNameOf } from "./timeline.ts";

const STYLES: Record<EntryType | NodeEntryType, Style> = {
  stuck: "yellow",
  replaced: "cyan",
  requeued: "cyan",
  failed: "red",
  ended: "dim",
  recovered: "green",
  suspect: "yellow",
  tainted: "red",
  cleared: "green",
};
const LABEL_WIDTH = "recovered".length;

export function timelineLines(
  nodeTimelines: NodeTimeline[],
  jobTimelines: JobTimeline[],
  coverage: Coverage,
  paint: Paint,
  width: number,
): string[] {
  const margin = " ".repeat(coverage.clock(coverage.from).length + LABEL_WIDTH + 6);
  const hanging = (start: string, text: string) =>
    wrap(text, width - margin.length).map((line, index) => (index === 0 ? start : margin) + line);
  const entryLines = ({ at, what, text }: { at: number; what: EntryType | NodeEntryType; text: string }) =>
    hanging(`  ${paint("dim", coverage.clock(at))}  ${paint(STYLES[what], what.padEnd(LABEL_WIDTH))}  `, text);

  const footer = (notes: string[], remedy: string | undefined) => [
    ...notes.flatMap((note) => hanging(margin, note)),
    ...(remedy ? hanging(paint("dim", "remedy".padEnd(LABEL_WIDTH + 2).padStart(margin.length)), remedy) : []),
    "",
  ];

  const nodes = nodeTimelines.flatMap((node) => [
    `Node ${paint("bold", safeText(node.name))}`,
    ...node.entries.flatMap(entryLines),
    ...footer(nodeNotesOf(node), node.hint),
  ]);
  const jobs = jobTimelines.flatMap((jobTimeline) => {
    const { job, entries } = jobTimeline;
    return [
      `${safeText(kindNameOf(job))} ${paint("bold", safeText(`${job.namespace}/${job.name}`))}`,
      ...foldRequeues(entries, coverage.clock).flatMap(entryLines),
      ...footer(jobNotesOf(jobTimeline, nodeTimelines, coverage.clock), remedyOf(jobTimeline)),
    ];
  });
  const summary = [...highlightsOf(nodeTimelines, jobTimelines).map(({ text }) => text), coverage.tally(jobTimelines)];
  return [paint("dim", `${coverage.heading}:`), "", ...nodes, ...jobs, ...summary.map(safeText)];
}
