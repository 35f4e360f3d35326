import { counted } from "../output/text.ts";
import type { NodeTimeline } from "./node-timeline.ts";
import { isOngoing, type JobTimeline, type TimelineEntry } from "./timeline.ts";

/** A fact about the whole replay that the count of outcomes hides. */
export interface Highlight {
  text: string;
  jobs: JobTimeline[];
  isHarm?: boolean;
}

export function highlightsOf(nodes: NodeTimeline[], jobs: JobTimeline[]): Highlight[] {
  const tooSoon = jobs.filter(({ recoveredAt }) => recoveredAt);
  const held = jobs.filter(({ heldForOutage }) => heldForOutage);
  const count = (some: JobTimeline[]) => counted(some.length, "job");
  const ofNodes = nodes.map(({ name, evidenceUids }) => {
    const hit = jobs.filter(
      ({ job, entries }) => evidenceUids.has(job.uid) || entries.some(({ problem }) => problem.suspectNode === name),
    );
    const lost = hit.filter(({ entries }) => entries.some(({ failedBy }) => failedBy));
    return { text: `Node ${name} is blamed for ${count(hit)}, of which ${lost.length} failed.`, jobs: hit };
  });
  return [
    { text: `unstick failed ${count(tooSoon)} too soon.`, jobs: tooSoon, isHarm: true },
    { text: `unstick held back from ${count(held)} because of an outage.`, jobs: held },
    ...ofNodes,
  ].filter((highlight) => highlight.jobs.length > 0);
}

const IGNORES_TAINT = "A recording cannot obey a taint";

export const nodeNotesOf = ({ entries }: NodeTimeline): string[] =>
  entries.some(({ what }) => what === "tainted")
    ? [`${IGNORES_TAINT}, so its pods still land on this node. In a cluster they would go elsewhere.`]
    : [];

/** What a reader must know about a job, beside its events. */
export function jobNotesOf(job: JobTimeline, nodes: NodeTimeline[], clock: (time: number) => string): string[] {
  const { entries, recoveredAt, crash } = job;
  const last = entries.at(-1);
  const tainted = nodes.find((node) =>
    entries.some(({ problem }) => problem.pods[0]?.node === node.name && isTaintedAt(node, Date.parse(problem.since))),
  );
  return [
    crash && `${crash.onlyVictims ? "A pod that lost a peer" : "The first error"}, in ${crash.pod}: ${crash.error}`,
    recoveredAt && `Failed too soon: the recording shows that it got going at ${clock(recoveredAt)}.`,
    last && isOngoing(last) && nextStepOf(last, clock),
    tainted &&
      `Node ${tainted.name} was tainted by then. ${IGNORES_TAINT}, so the pod may have been spared in a cluster.`,
  ].filter((note) => typeof note === "string");
}

const NEXT_STEPS = {
  fail: "To be failed",
  replace: "To be replaced",
  requeue: "To be requeued",
  free: "Its pods are to be deleted",
};

function nextStepOf({ plan, requeue }: TimelineEntry, clock: (time: number) => string): string {
  if (requeue) {
    const end = requeue.failAt ? `, and failed at ${clock(requeue.failAt)} unless a retry runs` : "";
    return `To be retried at ${clock(requeue.retryAt)}${end}.`;
  }
  return plan
    ? `${NEXT_STEPS[plan.action]} at ${clock(plan.at)} or later, unless it recovers.`
    : "Nothing is done for now.";
}

const isTaintedAt = ({ entries }: NodeTimeline, time: number) =>
  entries.findLast(({ at }) => at < time)?.what === "tainted";

/** A job that recovered needs none. */
export function remedyOf({ entries }: JobTimeline): string | undefined {
  const last = entries.at(-1);
  return last?.what === "recovered" ? undefined : last?.problem.hint;
}
