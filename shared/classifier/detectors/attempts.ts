import type { Pod } from "../../kubernetes/objects/pod.ts";
import {
  describeExit,
  failedContainer,
  isLive,
  neverRan,
  podHasStarted,
  runningSince,
} from "../../kubernetes/objects/pod-facts.ts";
import { programIn, scrub } from "../../kubernetes/objects/privacy.ts";
import { formatDuration, SECOND } from "../../runtime/duration.ts";
import { groupBy } from "../../runtime/group-by.ts";
import type { Facts } from "../facts.ts";
import type { PodRetries } from "../memory.ts";
import { diagnoseContainer } from "../messages/diagnose.ts";
import { aboutPod, ofType, podsOf, type Symptom } from "../symptom.ts";
import type { Detector } from "./detector.ts";
import { triggerFor } from "./detector.ts";
import { MODEST_RETRY_LIMIT } from "./restarts.ts";
import { victimTest } from "./victims.ts";

type FailedPod = Pick<PodRetries, "uid" | "name" | "role" | "replica" | "createdAt"> &
  NonNullable<PodRetries["crash"]> & { pod?: Pod };

/** Replicas whose controller replaces each failed pod with one that fails too. */
export const attempts: Detector = {
  name: "attempts",
  trigger(pod, context) {
    if (pod.phase !== "Failed" || pod.meta.deletedAt !== undefined) return undefined;
    return { ...triggerFor(pod.disrupted ? "PodRejected" : "CrashLoop", context), lasting: false };
  },
  detect(facts, found) {
    const { job, pods, memory } = facts;
    if (!pods.some(({ phase }) => phase === "Failed") && !memory.tallies.some(({ crash }) => crash)) return [];
    const isVictim = victimTest(facts, found, podsOf(ofType(found, "crash")));
    const byReplica = groupBy(pods, (pod) => job.kind.replicaOf(pod).replica);
    const attemptsOf = groupBy(failedPods(facts), ({ replica }) => replica);
    return [
      ...[...attemptsOf].map(([replica, past]) => crashLoop(facts, past, byReplica.get(replica) ?? [], isVictim)),
      ...[...byReplica].map(([replica, own]) => rejection(facts, replica, own)),
    ].filter((symptom) => symptom !== undefined);
  },
};

function failedPods({ job, pods, memory }: Facts): FailedPod[] {
  const byUid = new Map<string, FailedPod>();
  for (const { crash, ...counts } of memory.tallies) if (crash) byUid.set(counts.uid, { ...counts, ...crash });
  for (const pod of pods) {
    const failed = pod.phase === "Failed" && !pod.disrupted && !pod.meta.deletedAt && failedContainer(pod);
    if (!failed) continue;
    const { uid, name, createdAt } = pod.meta;
    const { exitCode, reason, ranMs } = failed.run;
    const crash = { container: failed.container.name, exitCode, reason, ranSeconds: ranMs / SECOND };
    byUid.set(uid, { uid, name, createdAt, ...job.kind.replicaOf(pod), ...crash, pod });
  }
  return [...byUid.values()].sort((a, b) => a.createdAt - b.createdAt || a.uid.localeCompare(b.uid));
}

function crashLoop(facts: Facts, past: FailedPod[], pods: Pod[], isVictim: (pod: Pod) => boolean): Symptom | undefined {
  const { job, parts, settings, now } = facts;
  const { stableAfter, restarts } = settings.crashLoop;
  const last = past.at(-1);
  const sample = last?.pod ?? pods[0] ?? facts.pods.find((pod) => job.kind.replicaOf(pod).role === last?.role);
  if (!last || job.retryLimit(sample, "main", parts) <= MODEST_RETRY_LIMIT) return undefined;
  const starts = pods.filter(isLive).flatMap((pod) => runningSince(pod) ?? []);
  if (starts.some((startedAt) => now - startedAt >= stableAfter)) return undefined;

  const key = `attempts/${last.replica}`;
  const known = facts.tracks.get(key)?.streak;
  const stable = past.filter(({ ranSeconds }) => ranSeconds * SECOND >= stableAfter);
  const successes = pods.filter(({ phase }) => phase === "Succeeded").map(({ meta }) => meta);
  const progressAt = [...stable, ...successes].reduce((at, { createdAt }) => Math.max(at, createdAt), 0);
  // Where the whole set restarts, peers are starting at nearly every check. What counts is whether they were up at the crash.
  const peersWereUp = (last.pod ? past.at(-2) : last)?.peersUp;
  const isExcused = !peersWereUp && sample && isVictim(sample);
  const excusedAt = isExcused ? last.createdAt : 0;
  const after = Math.max(known?.after ?? 0, progressAt, excusedAt);
  const inARow = past.filter(({ createdAt }) => createdAt > after);
  if (progressAt >= last.createdAt) return undefined;

  // Pods without an index fail side by side, so each full set of failed pods counts as one crash.
  const crashes = Math.floor(inARow.length / (last.replica === last.role ? Math.max(1, job.expectedPods) : 1));
  const longest = inARow.reduce((most, { ranSeconds }) => Math.max(most, ranSeconds), 0);
  const run = last.pod && failedContainer(last.pod)?.run;
  const diagnosis = run && neverRan(run) ? diagnoseContainer(run, settings.patterns) : undefined;
  const how =
    run && diagnosis ? scrub(run.message) : `${describeExit(last)} after ${formatDuration(last.ranSeconds * SECOND)}`;
  return {
    type: "crash",
    key,
    step: "crash",
    rule: "attempts",
    cause:
      last.reason === "OOMKilled"
        ? "OutOfMemory"
        : diagnosis?.cause === "CommandNotFound"
          ? diagnosis.cause
          : "CrashLoop",
    detail: `${how}; ${inARow.length} pods in a row have failed`,
    program: run && diagnosis?.cause === "CommandNotFound" ? programIn(run.message) : undefined,
    subject: sample?.containers.find(({ name }) => name === last.container)?.image ?? job.meta.uid,
    culprit: {
      name: last.name,
      node: last.pod?.node,
      role: last.role,
      container: last.container,
      exitCode: last.exitCode,
    },
    streak: { from: 0, after, established: progressAt > 0 },
    anew: after !== known?.after,
    replica: last.replica,
    crashes,
    firstPodAt: inARow[0]?.createdAt,
    tooFew: crashes <= restarts,
    // Some operators make the next pod at once, so one is nearly always running.
    running: starts.some((startedAt) => now - startedAt > longest * SECOND),
  };
}

/** Nobody's fault and never acted on by default, but worth a report if the replica does not get going again. */
function rejection(facts: Facts, replica: string, pods: Pod[]): Symptom | undefined {
  if (pods.some((pod) => pod.phase === "Succeeded" || (isLive(pod) && podHasStarted(pod)))) return undefined;
  const rejected = pods.filter(({ phase, disrupted, meta }) => phase === "Failed" && disrupted && !meta.deletedAt);
  const last = rejected.sort((a, b) => a.meta.createdAt - b.meta.createdAt).at(-1);
  if (!last || (rejected.length < 3 && pods.some(isLive))) return undefined;
  const { culprit, subject } = aboutPod(facts, last);
  const endedAt = last.containers.map(({ state }) => (state.is === "terminated" && state.run.finishedAt) || 0);
  return {
    type: "job",
    key: `rejected/${replica}`,
    step: "other",
    rule: "rejected",
    cause: "PodRejected",
    detail: scrub(`${last.reason || "Disrupted"}: ${last.message}`),
    subject,
    culprit,
    onset: Math.max(last.meta.createdAt, ...endedAt),
  };
}
