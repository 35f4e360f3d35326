import { serialize } from "../../events/envelope.ts";
import type { NodeEvent } from "../../events/node.ts";
import type { PublishedEvent } from "../../events/published.ts";
import { loadPolicy } from "../../shared/files/policy-file.ts";
import { play } from "../../simulator/play.ts";
import { readFiles } from "../../simulator/recordings/read-files.ts";
import type { SimulationOptions } from "../../simulator/simulation.ts";
import { painter } from "../output/colour.ts";
import { printLines, warn } from "../output/print.ts";
import { startProgress } from "../output/progress.ts";
import { compareLines } from "./compare-lines.ts";
import { Coverage } from "./coverage.ts";
import { nodeTimelinesOf } from "./node-timeline.ts";
import { Timeline } from "./timeline.ts";
import { timelineLines } from "./timeline-lines.ts";

interface ReplayFlags {
  json?: boolean;
  policy?: string;
  compare?: string;
  html?: string;
  quarantineNodes?: boolean;
}

const WIDEST = 100;

export async function replayFiles(files: string[], flags: ReplayFlags): Promise<void> {
  const { json, compare, html, quarantineNodes } = flags;
  const progress = startProgress();
  const policy = await loadPolicy(flags.policy);
  const [timeline, other, coverage] = [new Timeline(policy), new Timeline(policy), new Coverage(policy)];
  const nodeEvents: NodeEvent[] = [];
  const print = (event: object) => {
    progress.clear();
    printLines([serialize(event)]);
  };
  const onEvent = (event: PublishedEvent) => {
    if (!json || page) timeline.onEvent(event);
    if (json) print(event);
  };
  const onNodeEvent = (event: NodeEvent) => {
    if (!json || page) nodeEvents.push(event);
    if (json) print(event);
  };
  const page = html === undefined ? undefined : await (await import("./html/page.ts")).preparePage(html, policy);
  const runs: SimulationOptions[] = [
    {
      policy,
      enforce: true,
      quarantineNodes,
      onEvent,
      onNodeEvent,
      onWrite: timeline.onWrite,
      onRecordedAfterWrite: timeline.hindsight.onRecordedAfterWrite,
      onChange: page?.onChange,
    },
  ];
  if (compare !== undefined)
    runs.push({ policy: await loadPolicy(compare), enforce: true, quarantineNodes, onEvent: other.onEvent });

  const notifications = readFiles(files, {
    onProgress: (read, total) =>
      progress.update(
        () => `Replaying: ${total ? `${Math.floor((100 * read) / total)}%` : `${Math.round(read / 1e6)} MB`}`,
      ),
    onWarning(text) {
      progress.clear();
      warn(text);
    },
  });
  try {
    await play(coverage.follow(notifications), ...runs);
  } finally {
    // Print the results up to a damaged line, too.
    progress.clear();
    if (!json && coverage.jobs.total > 0) printLines(results());
  }
  await page?.write(nodeTimelinesOf(nodeEvents), timeline.jobTimelines, coverage);
  for (const kind of coverage.jobs.missingKinds)
    warn(`The input holds no ${kind}, so its pods were not checked. Record with this --policy, or replay without it.`);
  if (coverage.jobs.total === 0) warn("The input holds no job. Pods of a known kind are checked only with their jobs.");
  else if (coverage.from === coverage.until)
    warn("The input shows a single moment. For a dump, use `unstick scan -f`.");
  if (runs.some(({ policy }) => policy.hangs)) {
    if (!coverage.hasSignals)
      warn(
        "The input holds no metrics, so hangs cannot be detected. Give `unstick record` a --policy with hangs in it.",
      );
  } else if (coverage.hasSignals)
    warn("The input's metrics are not used. To find hangs, give a --policy with hangs in it.");

  function results(): string[] {
    const { jobTimelines } = timeline;
    const width = Math.min(WIDEST, process.stdout.columns || WIDEST);
    if (compare === undefined)
      return timelineLines(nodeTimelinesOf(nodeEvents), jobTimelines, coverage, painter(), width);
    return compareLines(
      { name: flags.policy ?? "defaults", jobTimelines },
      { name: compare, jobTimelines: other.jobTimelines },
      coverage,
      painter(),
    );
  }
}
