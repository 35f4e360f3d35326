import { formatDuration } from "../../../shared/runtime/duration.ts";
import { counted } from "../../output/text.ts";
import type { Coverage } from "../coverage.ts";
import { isAction, isOngoing, type JobTimeline, type TimelineEntry } from "../timeline.ts";
import { Axis } from "./axis.ts";
import type { Lane } from "./lanes.ts";
import { html, type Markup } from "./markup.ts";

/** Beyond this many, lanes are drawn thin and unnamed, so that a wide job fits one screen. */
const MAX_NAMED = 12;
const MAX_THIN = 500;
const MAX_NODES = 3;

const IDLE = "No work and no output";

/** unstick's own lane, then the blamed pods, the unhealthy pods, and the rest. */
export function chart(jobTimeline: JobTimeline, lanes: Lane[], coverage: Coverage): Markup {
  const { entries, recoveredAt } = jobTimeline;
  const axis = new Axis(jobTimeline, coverage);
  const blamed = new Set(entries.flatMap(({ problem }) => problem.pods.map(({ name }) => name)));
  const byName = new Intl.Collator("en", { numeric: true });
  const hangs = hangsIn(entries, axis);
  // No kubelet ends a pod in a replay, so the lanes of a job that unstick failed are cut off there.
  const end = entries.at(-1)?.what === "failed" ? entries.at(-1)?.at : undefined;
  const pods = lanes
    .map((lane) => {
      const unhealthy = lane.states.some(({ is }) => is === "blocked" || is === "crashed" || is === "exited");
      return {
        ...lane,
        bars: barsOf(lane, hangs, end ?? axis.until, axis),
        rank: blamed.has(lane.name) ? 0 : unhealthy ? 1 : 2,
      };
    })
    .filter(({ bars }) => bars.length > 0)
    .sort((a, b) => a.rank - b.rank || byName.compare(a.name, b.name));
  const named = pods.length <= MAX_NAMED ? pods : pods.filter(({ rank }) => rank < 2).slice(0, MAX_NAMED);

  const ours = [
    graces(entries, axis),
    entries.map(({ at, requeue }) => requeue && axis.bar("suspended", at, requeue.retryAt, "Suspended")),
    entries.map(({ what, at }) => axis.mark(what, at)),
    recoveredAt !== undefined && axis.mark("too-soon", recoveredAt, "got going in the recording"),
  ];
  const rows = named.map(({ name, nodes, bars, rank }) => {
    const label = html`<span class="name${rank === 0 && " blamed"}">${name}</span> ${placeOf(nodes)}`;
    return html`<div class="row"><div class="who">${label}</div><div class="track lane">${bars}</div></div>\n`;
  });
  return html`<div class="row scale"><span></span><div class="track">${axis.ticks()}</div></div>
<div class="row ours"><div class="who"><span class="name">unstick</span></div><div class="track">${ours}</div></div>
${rows}${thinLanes(pods.slice(named.length))}`;
}

function placeOf(nodes: Set<string>): Markup | false {
  const names = nodes.size > MAX_NODES ? counted(nodes.size, "node") : [...nodes].join(", ");
  return nodes.size > 0 && html`<span class="node">on ${names}</span>`;
}

type Span = { from: number; until: number };

/** From the last sign of work until the job is failed or works again. Kubernetes shows its pods as running throughout. */
function hangsIn(entries: TimelineEntry[], axis: Axis): Span[] {
  return entries.flatMap(({ problem }, index) => {
    const before = entries[index - 1];
    const isKnown = before?.what === "stuck" && before.problem.cause === "Hang";
    if (problem.cause !== "Hang" || isKnown) return [];
    const end = entries.slice(index).find((later) => later.what !== "stuck" || later.problem.cause !== "Hang");
    return { from: Date.parse(problem.since), until: end?.at ?? axis.until };
  });
}

function barsOf({ name, states }: Lane, hangs: Span[], end: number, axis: Axis): Markup[] {
  return states.flatMap(({ is, label, from }, index) => {
    if (is === "gone") return [];
    const until = Math.min(end, states[index + 1]?.from ?? end);
    const idle = (is === "running" ? hangs : []).filter((hang) => hang.from < until && hang.until > from);
    const starts = [from, ...idle.map((hang) => hang.until)];
    return [
      ...starts.map((start, part) => axis.bar(is, start, idle[part]?.from ?? until, label, `${name}: ${label}`)),
      ...idle.map((hang) =>
        axis.bar("idle", Math.max(from, hang.from), Math.min(until, hang.until), IDLE, `${name}: ${IDLE}`),
      ),
    ].filter((bar) => bar !== undefined);
  });
}

function thinLanes(lanes: { nodes: Set<string>; bars: Markup[] }[]): Markup | undefined {
  if (lanes.length === 0) return undefined;
  const label = counted(lanes.length, "other pod") + (lanes.length > MAX_THIN ? `, ${MAX_THIN} shown` : "");
  const place = placeOf(new Set(lanes.flatMap(({ nodes }) => [...nodes])));
  const tracks = lanes.slice(0, MAX_THIN).map(({ bars }) => html`<div class="track lane">${bars}</div>\n`);
  return html`<div class="row"><div class="who"><span class="name">${label}</span> ${place}</div><div class="thin">${tracks}</div></div>`;
}

/** From the first sign of each problem until the next thing happens. */
function graces(entries: TimelineEntry[], axis: Axis): (Markup | undefined)[] {
  return entries.map((entry, index) => {
    const { what, problem, plan, at } = entry;
    const [before, next] = [entries[index - 1], entries[index + 1]];
    const since = Date.parse(problem.since);
    const continues = before !== undefined && isOngoing(before);
    const from = continues ? at : Math.max(since, before?.at ?? 0);
    if (what === "stuck") {
      const grace = plan ? `${formatDuration(plan.at - since)} of grace` : "no action planned";
      return axis.bar("grace", from, next?.at ?? axis.until, `${problem.cause}: ${grace}`);
    }
    return isAction(entry) && !continues ? axis.bar("grace", from, at, problem.cause) : undefined;
  });
}
