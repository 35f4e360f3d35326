import type { Pod } from "../../kubernetes/objects/pod.ts";
import {
  failedContainer,
  isLive,
  isRefusedByNode,
  neverRan,
  runningSince,
} from "../../kubernetes/objects/pod-facts.ts";
import { SECOND } from "../../runtime/duration.ts";
import { groupBy } from "../../runtime/group-by.ts";
import type { Facts } from "../facts.ts";
import type { PodRetries } from "../memory.ts";
import { classOfCrash } from "../plan/blame.ts";
import type { Symptom } from "../symptom.ts";
import { isLastRetry } from "./ledger.ts";
import type { FailedRun, Streak } from "./streak.ts";
import { victimTest } from "./victims.ts";

interface FailedPod extends Pick<PodRetries, "uid" | "name" | "role" | "replica" | "createdAt"> {
  container: string | undefined;
  run: FailedRun;
  /** Known only of a pod that has been deleted: no other pod of the job was still starting when it failed. */
  peersUp?: boolean | undefined;
  pod?: Pod;
}

/** The streaks of replicas whose controller answers each failed pod with a new one. `crashing` restart in place. */
export function podStreaks(facts: Facts, found: Symptom[], crashing: Set<Pod>): Streak[] {
  const { job, pods, memory } = facts;
  if (!pods.some(({ phase }) => phase === "Failed") && !memory.tallies.some(({ crash }) => crash)) return [];
  const failed = failedPods(facts);
  // A pod that was made after the latest failure belongs to the next round, and its starting excuses nothing.
  const lastFailedAt = failed.reduce((last, { run }) => Math.max(last, run.finishedAt ?? 0), 0) || facts.now;
  const isVictim = victimTest(
    { ...facts, pods: pods.filter(({ meta }) => meta.createdAt < lastFailedAt) },
    found,
    crashing,
  );
  const byReplica = groupBy(pods, (pod) => job.kind.replicaOf(pod).replica);
  return [...groupBy(failed, ({ replica }) => replica)].flatMap(
    ([replica, past]) => streakOf(facts, past, byReplica.get(replica) ?? [], isVictim) ?? [],
  );
}

/** Those that are gone and those that are still there, the oldest first. */
function failedPods({ job, pods, memory }: Facts): FailedPod[] {
  const byUid = new Map<string, FailedPod>();
  for (const { crash, ...who } of memory.tallies)
    if (crash) byUid.set(who.uid, { ...who, ...crash, run: { ...crash, ranMs: crash.ranSeconds * SECOND } });
  for (const pod of pods) {
    if (pod.phase !== "Failed" || pod.meta.deletedAt) continue;
    const failed = pod.disrupted ? undefined : failedContainer(pod);
    const refusal = isRefusedByNode(pod)
      ? { exitCode: 0, reason: pod.reason, message: pod.message, ranMs: 0 }
      : undefined;
    const run = failed?.run ?? refusal;
    const { uid, name, createdAt } = pod.meta;
    if (run)
      byUid.set(uid, { uid, name, createdAt, ...job.kind.replicaOf(pod), container: failed?.container.name, run, pod });
  }
  return [...byUid.values()].sort((a, b) => a.createdAt - b.createdAt || a.uid.localeCompare(b.uid));
}

function streakOf(facts: Facts, past: FailedPod[], pods: Pod[], isVictim: (pod: Pod) => boolean): Streak | undefined {
  const { job, settings, requeue, crash, now } = facts;
  const { stableAfter } = settings.crashLoop;
  const last = past.at(-1);
  const live = pods.filter(isLive);
  const starts = live.flatMap((pod) => runningSince(pod) ?? []);
  if (!last || starts.some((startedAt) => now - startedAt >= stableAfter)) return undefined;

  // However long the pod ran, the next one would meet the same broken GPU or storage, and no retry is left for that.
  const isFatal = crash?.podUid === last.uid && classOfCrash(crash.kind) !== undefined && isLastRetry(facts, last.pod);
  const stable = past.filter((one) => one.run.ranMs >= stableAfter && !(one === last && isFatal));
  const successes = pods.filter(({ phase }) => phase === "Succeeded").map(({ meta }) => meta);
  const progressAt = [...stable, ...successes].reduce((at, { createdAt }) => Math.max(at, createdAt), 0);
  // A Job keeps its failed pods through a suspension.
  const requeuedAt = requeue?.suspendedAt ?? 0;
  if (Math.max(progressAt, requeuedAt) >= last.createdAt) return undefined;

  const key = `attempts/${last.replica}`;
  const known = facts.tracks.get(key)?.streak;
  const sample = last.pod ?? pods[0] ?? facts.pods.find((pod) => job.kind.replicaOf(pod).role === last.role);
  // Where the whole set restarts, peers are starting at nearly every check. What counts is whether they were up at the crash.
  const peersWereUp = (last.pod ? past.at(-2) : last)?.peersUp;
  const hasRun = !neverRan(last.run) && last.container !== undefined;
  const isExcused = hasRun && !peersWereUp && sample !== undefined && isVictim(sample);
  const after = Math.max(known?.after ?? 0, progressAt, requeuedAt, isExcused ? last.createdAt : 0);
  const inARow = past.filter(({ createdAt }) => createdAt > after);
  // Pods without an index fail side by side, so each full set of failed pods counts as one run.
  const runs = Math.floor(inARow.length / (last.replica === last.role ? Math.max(1, job.expectedPods) : 1));
  const longest = inARow.reduce((most, { run }) => Math.max(most, run.ranMs), 0);
  const { name, role, container, run, replica } = last;
  return {
    key,
    retries: Math.max(0, runs - 1),
    last: run,
    culprit: { name, node: last.pod?.node, role, container, exitCode: run.exitCode || undefined },
    subject: sample?.containers.find((one) => one.name === container)?.image ?? job.meta.uid,
    podUids: inARow.map(({ uid }) => uid),
    start: { from: 0, after, established: progressAt > 0 },
    anew: after !== known?.after,
    isExcused,
    // Some operators make the next pod at once, so one is nearly always running.
    running: starts.some((startedAt) => now - startedAt > longest),
    of: {
      is: "replica",
      replica,
      count: inARow.length,
      firstPodAt: inARow[0]?.createdAt,
      pods: inARow.flatMap(({ pod }) => pod ?? []),
      live,
      sample,
    },
  };
}
