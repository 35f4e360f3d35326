import type { Pod } from "../kubernetes/objects/pod.ts";
import { gpusHeldBy, isLive, podHasStarted } from "../kubernetes/objects/pod-facts.ts";
import type { Settings } from "../policy/settings.ts";
import { CLASS_NAMES, isWaitClass } from "./causes.ts";
import { candidateOf, decide, reportAtOf, vetoOf } from "./decide.ts";
import { detect } from "./detectors/index.ts";
import type { Facts, Snapshot } from "./facts.ts";
import { memoize } from "./facts.ts";
import type { Finding } from "./finding.ts";
import { findingOf, withEngine } from "./finding.ts";
import type { Memory, Track } from "./memory.ts";
import { MAX_TRACKS, NOTHING_BANKED } from "./memory.ts";
import { comparePeers } from "./peers.ts";
import { ownResponse } from "./rules/grace.ts";
import { SYMPTOM_RULES } from "./rules/index.ts";
import { needsNode } from "./rules/nodes.ts";
import { replacementTest } from "./rules/replacing.ts";
import type { Candidate } from "./rules/rule.ts";
import { doomedAt } from "./rules/tolerance.ts";
import type { Symptom } from "./symptom.ts";
import { podOf } from "./symptom.ts";
import { endAdmission, isQueuedByKueue, track } from "./tracks.ts";

export type Plan = { at: number; grace: number } & (
  | { action: "fail" }
  | { action: "replace"; pod: Pod; graceSeconds: 0 | undefined }
);

export interface Unhealthy {
  is: "unhealthy";
  memory: Memory;
  /** The most urgent of the job's symptoms. */
  candidate: Candidate;
  /** All of them, the most urgent first. */
  symptoms: Symptom[];
  /** The nodes that it would need to know about. */
  nodesNeeded: string[];
  finding: Finding;
  reportAt: number;
  plan: Plan | undefined;
  /** Every symptom for which it is time to fail the job, the most urgent or not, and what set its grace. */
  due: { cause: string; setting: string; since: number }[];
  /** The next time at which the verdict changes if nothing else does. */
  changesAt: number;
}

export type Verdict = { is: "healthy"; memory: Memory } | Unhealthy;

/** Detects, tracks and decides. Pure: the same snapshot, memory, settings and time give the same verdict. */
export function classify(snapshot: Snapshot, earlier: Memory, settings: Settings, now: number): Verdict {
  const facts = factsOf(snapshot, earlier, settings, now);
  const found = detect(facts);
  const peersOf = comparePeers(facts, found);
  const tracked = found.map((symptom) => candidateOf(symptom, track(symptom, facts), peersOf(symptom), facts));
  const candidates = decide(SYMPTOM_RULES, tracked, facts, settings).sort(byUrgency(now));

  // A track that is dropped starts anew, so what can lead to an action is never crowded out by what merely waits.
  const actionable = candidates.filter((other, index) => index === 0 || !isWaitClass(other.class));
  const chosen = new Set([...new Set([...actionable, ...candidates])].slice(0, MAX_TRACKS));
  const kept = candidates.filter((other) => chosen.has(other));
  const running = facts.pods.length > 0 && facts.pods.every((pod) => !isLive(pod) || podHasStarted(pod));
  const memory = {
    ...facts.memory,
    tracks: kept.map((candidate) => trackAfter(candidate, facts)),
    ...(running && candidates.length === 0 && NOTHING_BANKED),
  };
  const [candidate] = candidates;
  if (!candidate) return { is: "healthy", memory };

  const reportAt = reportAtOf(candidate);
  const times = kept.flatMap((other) => [
    other.action === "report" ? 0 : other.at,
    reportAt > now ? reportAtOf(other) : 0,
  ]);
  const symptoms = candidates.map(({ symptom }) => symptom);
  return {
    is: "unhealthy",
    memory,
    candidate,
    symptoms,
    nodesNeeded: [...new Set(kept.filter(needsNode).flatMap(({ symptom }) => symptom.culprit?.node ?? []))],
    finding: withEngine(findingOf(candidate, symptoms, gpusHeldBy(snapshot.pods)), snapshot),
    reportAt,
    plan: planOf(candidate, facts),
    due: kept
      .filter(({ action, at }) => action === "fail" && at <= now)
      .map(({ symptom, since }) => ({ cause: symptom.cause, setting: ownResponse(symptom, facts).setting, since })),
    changesAt: Math.min(...times.filter((time) => time > now)),
  };
}

function factsOf(snapshot: Snapshot, earlier: Memory, settings: Settings, now: number): Facts {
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

function trackAfter(candidate: Candidate, facts: Facts): Track {
  const { track, action } = candidate;
  if (track.confirmedAt === undefined) return track;
  return action === "fail" ? { ...track, doomedAt: doomedAt(candidate, facts) } : { ...track, spared: true };
}

function planOf({ symptom, action, at, grace }: Candidate, facts: Facts): Plan | undefined {
  if (action === "fail") return { action, at, grace };
  const pod = podOf(symptom);
  if (action === "report" || action === "free" || !pod) return undefined;
  const deletion = action === "replace" ? replacementTest(facts)(symptom, pod) : undefined;
  return { action: "replace", at, grace, pod, graceSeconds: deletion?.safe ? deletion.graceSeconds : 0 };
}

/** What can be done now comes first, then what can be reported now, then what is nearest to an action. */
function byUrgency(now: number) {
  const NEVER = Number.MAX_SAFE_INTEGER;
  const ranksOf = memoize((candidate: Candidate) => {
    const at = candidate.action === "report" ? NEVER : candidate.at;
    const reportAt = reportAtOf(candidate);
    return [
      at <= now && !vetoOf(candidate) ? (candidate.action === "fail" ? 0 : 1) : 2,
      reportAt <= now ? 0 : 1,
      at,
      Math.min(reportAt, NEVER),
      CLASS_NAMES.indexOf(candidate.class),
      candidate.track.since,
    ];
  });
  return (a: Candidate, b: Candidate) =>
    ranksOf(a)
      .map((rank, index) => rank - (ranksOf(b)[index] ?? 0))
      .find((difference) => difference !== 0) ?? 0;
}
