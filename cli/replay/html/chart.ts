import { formatDuration } from "../../../shared/runtime/duration.ts";
import { counted } from "../../output/text.ts";
import type { Coverage } from "../coverage.ts";
import { isAction, type JobTimeline, type TimelineEntry } from "../timeline.ts";
import { Axis } from "./axis.ts";
import type { Lane } from "./lanes.ts";
import { html, type Markup } from "./markup.ts";

/** Beyond this many, lanes are drawn thin and unnamed, so that a wide job fits one screen. */
const MAX_NAMED = 12;
const MAX_THIN = 500;

const IDLE = "No work and no output";

/** unstick's own lane, then the blamed pods, the unhealthy pods, and the rest. */
export function chart(jobTimeline: JobTimeline, lanes: Lane[], coverage: Coverage): Markup {
  const { entries } = jobTimeline;
  const axis = new Axis(jobTimeline, coverage);
  const blamed = new Set(entries.flatMap(({ problem }) => problem.pods.map(({ name }) => name)));
  const byName = new Intl.Collator("en", { numeric: true });
  const hangs = hangsIn(entries, axis);
  const pods = lanes
    .map((lane) => {
      const unhealthy = lane.states.some(({ is }) => is === "blocked" || is === "crashed");
      return { ...lane, bars: barsOf(lane, hangs, axis), rank: blamed.has(lane.name) ? 0 : unhealthy ? 1 : 2 };
    })
    .filter(({ bars }) => bars.length > 0)
    .sort((a, b) => a.rank - b.rank || byName.compare(a.name, b.name));
  const named = pods.length <= MAX_NAMED ? pods : pods.filter(({ rank }) => rank < 2).slice(0, MAX_NAMED);

  const ours = [graces(entries, axis), entries.map(({ what, at }) => axis.mark(what, at))];
  const rows = named.map(({ name, node = "no node", bars, rank }) => {
    const label = html`<span class="name${rank === 0 && " blamed"}" title="${name} on ${node}">${name}</span>`;
    return html`<div class="row">${label}<div class="track lane">${bars}</div></div>\n`;
  });
  return html`<div class="row scale"><span></span><div class="track">${axis.ticks()}</div></div>
<div class="row ours"><span class="name">unstick</span><div class="track">${ours}</div></div>
${rows}${thinLanes(pods.slice(named.length).map(({ bars }) => bars))}`;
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

function barsOf({ name, states }: Lane, hangs: Span[], axis: Axis): Markup[] {
  return states.flatMap(({ is, label, from }, index) => {
    if (is === "gone") return [];
    const until = states[index + 1]?.from ?? axis.until;
    const idle = (is === "running" ? hangs : [])
      .filter((hang) => hang.from < until && hang.until > from)
      .map((hang) =>
        axis.bar("idle", Math.max(from, hang.from), Math.min(until, hang.until), IDLE, `${name}: ${IDLE}`),
      );
    return [axis.bar(is, from, until, label, `${name}: ${label}`), ...idle].filter((bar) => bar !== undefined);
  });
}

function thinLanes(lanes: Markup[][]): Markup | undefined {
  if (lanes.length === 0) return undefined;
  const label = counted(lanes.length, "other pod") + (lanes.length > MAX_THIN ? `, ${MAX_THIN} shown` : "");
  const tracks = lanes.slice(0, MAX_THIN).map((bars) => html`<div class="track lane">${bars}</div>\n`);
  return html`<div class="row"><span class="name">${label}</span><div class="thin">${tracks}</div></div>`;
}

/** From the first sign of each problem until the next thing happens. */
function graces(entries: TimelineEntry[], axis: Axis): (Markup | undefined)[] {
  return entries.map((entry, index) => {
    const { what, problem, plan, at } = entry;
    const [before, next] = [entries[index - 1], entries[index + 1]];
    const since = Date.parse(problem.since);
    if (what === "stuck") {
      const grace = plan ? `${formatDuration(plan.at - since)} of grace` : "no action planned";
      return axis.bar("grace", since, next?.at ?? axis.until, `${problem.cause}: ${grace}`);
    }
    const unannounced = isAction(entry) && before?.what !== "stuck";
    return unannounced ? axis.bar("grace", Math.max(since, before?.at ?? 0), at, problem.cause) : undefined;
  });
}
