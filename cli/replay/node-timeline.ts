import type { NodeEvent } from "../../events/node.ts";
import { formatDuration } from "../../shared/runtime/duration.ts";
import { groupBy } from "../../shared/runtime/group-by.ts";
import { jobName } from "../job-names.ts";

export type NodeEntryType = "suspect" | "tainted" | "cleared";

export interface NodeTimeline {
  name: string;
  entries: { at: number; what: NodeEntryType; text: string }[];
  /** The jobs that were evidence against the node. */
  evidenceUids: Set<string>;
  /** While it is suspect. */
  hint: string | undefined;
}

const OUTCOMES = {
  recovered: "a pod has worked there since",
  expired: "the suspicion expired",
  released: "its taint was removed",
  deleted: "the node was deleted",
};

/** In the order of their first events. */
export function nodeTimelinesOf(events: NodeEvent[]): NodeTimeline[] {
  return [...groupBy(events, ({ data }) => data.node.name)].map(([name, own]) => {
    const last = own.at(-1);
    return {
      name,
      entries: own.map((event) => ({ at: Date.parse(event.time), ...describe(event) })),
      evidenceUids: new Set(own.flatMap(({ data }) => data.jobs.map(({ job }) => job.uid))),
      hint: last?.type === "dev.unstick.node.suspect.v1" ? last.data.hint : undefined,
    };
  });
}

function describe({ type, time, data }: NodeEvent): { what: NodeEntryType; text: string } {
  if (type === "dev.unstick.node.cleared.v1") return { what: "cleared", text: OUTCOMES[data.outcome] };
  const { cause, message, evidence, jobs, quarantine, until } = data;
  const seenIn = `seen in ${jobs.map(({ job }) => `${jobName(job)} in ${job.namespace}`).join(", ")}`;
  const why = [`${cause}: ${message}`, ...evidence, seenIn];
  if (quarantine.state === "tainted")
    return {
      what: "tainted",
      text: [`for ${formatDuration(Date.parse(until) - Date.parse(time))}`, ...why].join("; "),
    };
  return { what: "suspect", text: [...why, ...(quarantine.why ? [`not tainted: ${quarantine.why}`] : [])].join("; ") };
}
