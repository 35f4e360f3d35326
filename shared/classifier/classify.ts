import { gpusHeldBy, isLive, podHasStarted } from "../kubernetes/objects/pod-facts.ts";
import type { Settings } from "../policy/settings.ts";
import { CLASS_NAMES, isWaitClass, stopsJob } from "./causes.ts";
import { detect } from "./detectors/index.ts";
import { type Facts, memoize, type Snapshot } from "./facts.ts";
import { type Finding, findingOf, withEngine } from "./finding.ts";
import { MAX_TRACKS, type Memory, NOTHING_BANKED, type Track } from "./memory.ts";
import { comparePeers } from "./peers.ts";
import { escalatedAt } from "./plan/due.ts";
import { plansFor, reportAtOf } from "./plan/plan.ts";
import type { Plan } from "./plan/rule.ts";
import { endAdmission, isQueuedByKueue, track } from "./tracks.ts";

export interface Unhealthy {
  is: "unhealthy";
  memory: Memory;
  facts: Facts;
  /** For the most urgent of the job's problems. */
  plan: Plan;
  finding: Finding;
  /** For all of them, the most urgent first. */
  plans: Plan[];
  /** Those that the memory has room for. */
  tracked: Plan[];
  /** The next time at which the verdict changes if nothing else does. */
  changesAt: number;
}

export type Verdict = { is: "healthy"; memory: Memory } | Unhealthy;

/** Detects, tracks and plans. Pure: the same snapshot, memory, settings and time give the same verdict. */
export function classify(snapshot: Snapshot, earlier: Memory, settings: Settings, now: number): Verdict {
  const facts = factsOf(snapshot, earlier, settings, now);
  const symptoms = detect(facts);
  const peersOf = comparePeers(facts, symptoms);
  const problems = symptoms.map((symptom) => ({ symptom, track: track(symptom, facts), peers: peersOf(symptom) }));
  const plans = plansFor(problems, facts).sort(byUrgency(now));
  // A track that is dropped starts anew, so what can lead to an action is never crowded out by what merely waits.
  const actionable = plans.filter((other, index) => index === 0 || !isWaitClass(other.class));
  const chosen = new Set([...new Set([...actionable, ...plans])].slice(0, MAX_TRACKS));
  const tracked = plans.filter((other) => chosen.has(other));
  const running = facts.pods.length > 0 && facts.pods.every((pod) => !isLive(pod) || podHasStarted(pod));
  const memory = {
    ...facts.memory,
    tracks: tracked.map((plan) => trackAfter(plan, facts)),
    ...(running && plans.length === 0 && NOTHING_BANKED),
  };
  const [plan] = plans;
  if (!plan) return { is: "healthy", memory };

  const times = tracked.flatMap((other) => [other.dueAt, reportAtOf(plan) > now ? reportAtOf(other) : 0]);
  const ordered = plans.map(({ symptom }) => symptom);
  const finding = withEngine(findingOf(plan, ordered, gpusHeldBy(snapshot.pods), facts), snapshot);
  const changesAt = Math.min(...times.filter((time) => time > now));
  return { is: "unhealthy", memory, facts, plan, finding, plans, tracked, changesAt };
}

export function factsOf(snapshot: Snapshot, earlier: Memory, settings: Settings, now: number): Facts {
  const { job, parents, parts } = snapshot;
  // It was suspended and resumed between two checks.
  const readmitted = earlier.tracks.some(({ seenAt }) => seenAt < (job.resumedAt ?? 0) && (job.resumedAt ?? 0) <= now);
  const memory = readmitted
    ? endAdmission(earlier, isQueuedByKueue([job, ...parents]), ({ seenAt }) => seenAt)
    : earlier;
  // The pods of an inner Job that has failed belong to an attempt that its owner is about to replace.
  const over = new Set(
    parts.filter(({ state }) => state.is !== "active" && state.is !== "succeeded").map(({ meta }) => meta.uid),
  );
  const pods = snapshot.pods.filter(({ meta }) => !over.has(meta.owner?.uid ?? ""));
  return {
    ...snapshot,
    pods,
    settings,
    memory,
    tracks: new Map(memory.tracks.map((track) => [track.key, track])),
    now,
  };
}

function trackAfter(plan: Plan, facts: Facts): Track {
  const { track, action } = plan;
  if (track.confirmedAt === undefined) return track;
  return stopsJob(action) ? { ...track, doomedAt: escalatedAt(plan, facts) } : { ...track, spared: true };
}

/** What can be done now comes first, then what can be reported now, then what is nearest to an action. */
function byUrgency(now: number) {
  const NEVER = Number.MAX_SAFE_INTEGER;
  const ranksOf = memoize((plan: Plan) => {
    const { action, dueAt, blockers } = plan;
    const reportAt = reportAtOf(plan);
    return [
      dueAt <= now && blockers.length === 0 ? (action === "fail" ? 0 : action === "requeue" ? 1 : 2) : 3,
      reportAt <= now ? 0 : 1,
      Math.min(dueAt, NEVER),
      Math.min(reportAt, NEVER),
      CLASS_NAMES.indexOf(plan.class),
      plan.track.since,
    ];
  });
  return (a: Plan, b: Plan) =>
    ranksOf(a)
      .map((rank, index) => rank - (ranksOf(b)[index] ?? 0))
      .find((difference) => difference !== 0) ?? 0;
}
