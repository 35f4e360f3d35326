import type { GonePod } from "../../events/change.ts";
import type { JobTree } from "../kinds/job-tree.ts";
import { restartsOf } from "../kubernetes/objects/pod-facts.ts";
import { DAY } from "../runtime/duration.ts";
import { MAX_POD_RETRIES, type Memory, type PodRetries } from "./memory.ts";

/** What a message says of things that can no longer be read. */
export interface ReportedHistory {
  gone: GonePod[];
  longestRunSeconds: number;
}

/** Adds what the job's pods, present and gone, count towards its retries. Hearing the same again adds nothing. */
export function countRetries(
  memory: Memory,
  { job, pods }: JobTree,
  reported: ReportedHistory,
  counting: boolean,
  now: number,
): Memory {
  const limit = counting ? job.unenforcedLimit : undefined;
  const tallies = new Map(memory.tallies.map((tally) => [tally.uid, tally]));
  const add = (tally: PodRetries) => {
    const restarts = Math.max(limit ? tally.restarts : 0, tallies.get(tally.uid)?.restarts ?? 0);
    const lost = tally.lost || (tallies.get(tally.uid)?.lost ?? false);
    if (restarts > 0 || lost || tally.crash) tallies.set(tally.uid, { ...tally, restarts, lost });
  };

  for (const pod of limit ? pods : []) {
    const { uid, name, createdAt } = pod.meta;
    add({ uid, name, createdAt, ...job.kind.replicaOf(pod), restarts: restartsOf(pod), lost: false });
  }
  const present = new Set(pods.map(({ meta }) => meta.uid));
  const ours = new Set(memory.replacements.map(({ uid }) => uid));
  for (const { disrupted, crash, ...gone } of reported.gone) {
    const createdAt = Date.parse(gone.createdAt);
    const maybeFolded = !tallies.has(gone.uid) && createdAt <= (memory.folded?.upTo ?? -1);
    if (present.has(gone.uid) || maybeFolded) continue;
    // A pod older than the last resumption went with the suspension.
    const blameless = disrupted || ours.has(gone.uid) || createdAt < (job.resumedAt ?? 0);
    add({
      ...gone,
      createdAt,
      lost: !blameless && (limit?.counts(gone) ?? false),
      crash: blameless ? undefined : crash,
    });
  }

  const all = [...tallies.values()]
    .filter(({ createdAt, restarts, lost }) => lost || restarts > 0 || now - createdAt < DAY)
    .sort((a, b) => a.createdAt - b.createdAt || a.uid.localeCompare(b.uid));
  const past = all.filter(({ uid }) => !present.has(uid));
  return {
    ...memory,
    tallies: [...past.slice(-MAX_POD_RETRIES), ...all.filter(({ uid }) => present.has(uid)).slice(0, MAX_POD_RETRIES)],
    folded: past.slice(0, -MAX_POD_RETRIES).reduce(fold, memory.folded),
    replacements: memory.replacements.filter(({ at }) => now - at < DAY),
    longestRunSeconds: Math.max(memory.longestRunSeconds, reported.longestRunSeconds),
  };
}

function fold(sum: Memory["folded"], { restarts, lost, createdAt }: PodRetries): Memory["folded"] {
  return {
    restarts: (sum?.restarts ?? 0) + restarts,
    lost: (sum?.lost ?? 0) + Number(lost),
    upTo: Math.max(sum?.upTo ?? 0, createdAt),
  };
}
