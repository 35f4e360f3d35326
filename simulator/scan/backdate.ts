import { classify } from "../../shared/classifier/classify.ts";
import { trackProgress } from "../../shared/classifier/detectors/progress.ts";
import type { Snapshot } from "../../shared/classifier/facts.ts";
import type { Memory } from "../../shared/classifier/memory.ts";
import type { Settings } from "../../shared/policy/settings.ts";
import { beganAt, stalledSince } from "./onset.ts";

/** The memory that an installation would have, had it watched each symptom since its onset. Undefined for a healthy job. */
export function backdatedMemory(
  snapshot: Snapshot,
  empty: Memory,
  settings: Settings,
  now: number,
): Memory | undefined {
  const memory = trackProgress(empty, snapshot, stalledSince(snapshot, settings, now), settings, now);
  const first = classify(snapshot, memory, settings, now);
  if (first.is === "healthy") return undefined;
  const tracks = first.tracked.map(({ symptom, track }) => {
    const since = Math.min(track.since, beganAt(symptom, snapshot) || now);
    return { ...track, since, stepSince: since, confirmedAt: track.confirmedAt && since };
  });
  return { ...first.memory, tracks };
}
