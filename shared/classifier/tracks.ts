import type { Job } from "../kinds/job.ts";
import { SECOND } from "../runtime/duration.ts";
import type { Facts } from "./facts.ts";
import { type Memory, NOTHING_BANKED, podUidOf, type Track } from "./memory.ts";
import type { Symptom } from "./symptom.ts";
import { onsetOf, podOf } from "./symptom.ts";

/** The exporter lets a slow start settle for at most this long before it says so. */
export const LONGEST_SETTLING = 30 * SECOND;

/** Carries a symptom's track forward, or begins one by our own clock. */
export function track(symptom: Symptom, { tracks, memory, now }: Facts): Track {
  const { key, step, rule, cause, detail } = symptom;
  const crash = symptom.type === "crash" ? symptom : undefined;
  const known = crash?.anew ? undefined : tracks.get(key);
  // Crashes share a track whatever their exit codes. Symptoms of the step "other" share one only if their cause is equal.
  const sameCause = known?.cause === cause || (known?.step === "crash" && step === "crash") ? known : undefined;
  const sameStep = known?.step === step && step !== "other" ? known : sameCause;
  const banked = (memory.banked.find((entry) => entry.cause === cause)?.seconds ?? 0) * SECOND;
  const settled =
    cause === "StartDeadlineExceeded" ? Math.min(LONGEST_SETTLING, Math.max(0, now - (onsetOf(symptom) ?? now))) : 0;
  const watchedSince = symptom.type === "job" ? symptom.watchedSince : undefined;
  const since = watchedSince ?? sameCause?.since ?? now - banked - settled;
  const hasHistory = memory.tracks.some((other) => podUidOf(other) === podOf(symptom)?.meta.uid);
  return {
    key,
    step,
    rule,
    cause,
    detail,
    since,
    stepSince: Math.min(since, sameStep?.stepSince ?? since),
    confirmedAt: crash?.tooFew
      ? undefined
      : ((known?.cause === cause || step === "crash" ? known?.confirmedAt : undefined) ?? now),
    seenAt: now,
    // A wait that follows other problem has only just begun, however old its pod is.
    onset: sameStep && !watchedSince ? sameStep.onset : hasHistory ? undefined : onsetOf(symptom),
    churn: symptom.type === "startError" ? symptom.churn : undefined,
    streak: crash?.streak,
  };
}

export const isQueuedByKueue = (ownerChain: Job[]) =>
  ownerChain.some(({ meta }) => meta.labels["kueue.x-k8s.io/queue-name"]);

/**
 * Ends the tracks of an admission that is over. Kueue takes back a job whose pods are not ready, and an AppWrapper makes
 * it again, perhaps sooner than any grace: there the time is kept. Any other suspension starts the clocks again.
 */
export function endAdmission(memory: Memory, keepsTime: boolean, endedAt: (track: Track) => number): Memory {
  if (!keepsTime) return { ...memory, tracks: [], stalledSince: undefined, ...NOTHING_BANKED };
  const banked = new Map(memory.banked.map(({ cause, seconds }) => [cause, seconds]));
  for (const track of memory.tracks) {
    if (track.confirmedAt === undefined || track.cause === "Hang") continue;
    banked.set(track.cause, Math.max(banked.get(track.cause) ?? 0, (endedAt(track) - track.since) / SECOND));
  }
  return {
    ...memory,
    tracks: [],
    stalledSince: undefined,
    banked: [...banked].map(([cause, seconds]) => ({ cause, seconds })),
    bankedRestarts: Math.max(memory.bankedRestarts ?? 0, ...memory.tracks.map(({ streak }) => streak?.toBank ?? 0)),
  };
}
