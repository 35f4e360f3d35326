import type { GonePod } from "../../../events/change.ts";
import type { JobTree } from "../../kinds/job-tree.ts";
import type { Container, Pod } from "../../kubernetes/objects/pod.ts";
import { isLive, latestRun, restartsOf } from "../../kubernetes/objects/pod-facts.ts";
import { DAY } from "../../runtime/duration.ts";
import { type Facts, memoize } from "../facts.ts";
import { MAX_POD_RETRIES, type Memory, type PodRetries } from "../memory.ts";

/** What a message reports about pods that can no longer be read. */
export interface ReportedHistory {
  gone: GonePod[];
  longestRunSeconds: number;
  /** When unstick last suspended the job. A message about the pods that this deleted may come much later. */
  requeuedAt?: number | undefined;
}

/** Adds what the job's pods, present and gone, count towards its retries. A repeated message adds nothing. */
export function countRetries(
  memory: Memory,
  { job, pods }: JobTree,
  reported: ReportedHistory,
  counting: boolean,
  now: number,
): Memory {
  const limit = counting ? job.unenforcedLimit : undefined;
  const byPod = new Map(memory.tallies.map((counts) => [counts.uid, counts]));
  const add = (counts: PodRetries) => {
    const restarts = Math.max(limit ? counts.restarts : 0, byPod.get(counts.uid)?.restarts ?? 0);
    const lost = counts.lost || (byPod.get(counts.uid)?.lost ?? false);
    if (restarts > 0 || lost || counts.crash) byPod.set(counts.uid, { ...counts, restarts, lost });
  };

  for (const pod of limit ? pods : []) {
    const { uid, name, createdAt } = pod.meta;
    add({ uid, name, createdAt, ...job.kind.replicaOf(pod), restarts: restartsOf(pod), lost: false });
  }
  const present = new Set(pods.map(({ meta }) => meta.uid));
  const ours = new Set(memory.replacements.map(({ uid }) => uid));
  for (const { disrupted, crash, ...gone } of reported.gone) {
    const createdAt = Date.parse(gone.createdAt);
    const maybeInOverflow = !byPod.has(gone.uid) && createdAt <= (memory.folded?.upTo ?? -1);
    if (present.has(gone.uid) || maybeInOverflow) continue;
    // A pod created before the last resume was deleted by the suspension.
    const wasSuspended = createdAt < Math.max(job.resumedAt ?? 0, reported.requeuedAt ?? 0);
    const blameless = disrupted || ours.has(gone.uid) || wasSuspended;
    add({
      ...gone,
      createdAt,
      lost: !blameless && (limit?.counts(gone) ?? false),
      crash: blameless ? undefined : crash,
    });
  }

  const all = [...byPod.values()]
    .filter(({ createdAt, restarts, lost }) => lost || restarts > 0 || now - createdAt < DAY)
    .sort((a, b) => a.createdAt - b.createdAt || a.uid.localeCompare(b.uid));
  const past = all.filter(({ uid }) => !present.has(uid));
  return {
    ...memory,
    tallies: [...past.slice(-MAX_POD_RETRIES), ...all.filter(({ uid }) => present.has(uid)).slice(0, MAX_POD_RETRIES)],
    folded: past.slice(0, -MAX_POD_RETRIES).reduce(addToOverflow, memory.folded),
    replacements: memory.replacements.filter(({ at }) => now - at < DAY),
    longestRunSeconds: Math.max(memory.longestRunSeconds, reported.longestRunSeconds),
  };
}

function addToOverflow(sum: Memory["folded"], { restarts, lost, createdAt }: PodRetries): Memory["folded"] {
  return {
    restarts: (sum?.restarts ?? 0) + restarts,
    lost: (sum?.lost ?? 0) + Number(lost),
    upTo: Math.max(sum?.upTo ?? 0, createdAt),
  };
}

/** A job with a limit this low is ended by its own controller within minutes, and may use every retry. */
export const MODEST_RETRY_LIMIT = 10;

/** The restarts and lost pods that count towards a limit of which the job's operator loses track. */
export const countedRetries = ({ tallies, folded }: Memory) => ({
  restarts: tallies.reduce((sum, pod) => sum + pod.restarts, folded?.restarts ?? 0),
  lost: tallies.filter((pod) => pod.lost).length + (folded?.lost ?? 0),
});

/** What the job's controller counts, and how much one more round of the present failures would add. */
const spentRetries = memoize(({ job, pods }: Facts) => {
  const containers = pods.filter(isLive).flatMap((pod) => pod.containers.filter(({ role }) => role !== "sidecar"));
  const failed = pods.filter(({ phase }) => phase === "Failed");
  return {
    restarts: {
      used: containers.reduce((sum, { restarts }) => sum + restarts, 0),
      nextRound: containers.filter((container) => latestRun(container)?.exitCode).length,
    },
    pods: {
      used: Math.max(failed.length, job.failedPods ?? 0),
      nextRound: new Set(failed.map((pod) => job.kind.replicaOf(pod).replica)).size,
    },
  };
});

/** Whether the job's own controller is about to give up. Without `container`, it is failed pods that count. */
export function isLastRetry(facts: Facts, pod: Pod | undefined, container?: Container): boolean {
  const limit = facts.job.retryLimit(pod, container && container.role !== "main" ? "init" : "main", facts.parts);
  const { used, nextRound } = spentRetries(facts)[container ? "restarts" : "pods"];
  return limit > 0 && used + nextRound >= limit;
}

/** Undefined for a kind that keeps no count of its failed pods. */
export function roundsLeft(facts: Facts, pod: Pod | undefined): number | undefined {
  const { job, parts } = facts;
  if (job.failedPods === undefined) return undefined;
  const { used, nextRound } = spentRetries(facts).pods;
  return Math.max(0, Math.floor((job.retryLimit(pod, "main", parts) - used) / Math.max(1, nextRound)));
}
