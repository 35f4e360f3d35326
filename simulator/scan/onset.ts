import { confirmedStall } from "../../shared/classifier/detectors/progress.ts";
import type { Snapshot } from "../../shared/classifier/facts.ts";
import type { Symptom } from "../../shared/classifier/symptom.ts";
import type { Container, Pod } from "../../shared/kubernetes/objects/pod.ts";
import { latestRun, podHasStarted, runningSince } from "../../shared/kubernetes/objects/pod-facts.ts";
import type { Settings } from "../../shared/policy/settings.ts";
import { isoOf } from "../../shared/runtime/instant.ts";

const earliest = (times: number[]) => (times.length > 0 ? times.reduce((a, b) => Math.min(a, b)) : undefined);

/** When the objects say that a symptom began. A scan has no history of its own. */
export function beganAt(symptom: Symptom, { pods, child, events }: Snapshot): number | undefined {
  switch (symptom.type) {
    case "startError": {
      if (symptom.container) return lastProgress(symptom.pod, symptom.container, undefined);
      const warnings = events
        .get(symptom.pod.meta.uid)
        ?.filter(({ warning, reason }) => warning && reason !== "FailedScheduling");
      return earliest(warnings?.map(({ firstAt }) => firstAt) ?? []);
    }
    case "crash":
      return symptom.pod && symptom.container
        ? lastProgress(symptom.pod, symptom.container, symptom.streak.established)
        : symptom.firstPodAt;
    case "wait":
      return ["lingering", "dead-container"].includes(symptom.rule) ? symptom.onset : symptom.pod.meta.createdAt;
    case "refusal":
      return symptom.onset;
    case "job":
      if (symptom.cause === "ChildFailed") return child?.state.is === "failed" ? child.state.at : undefined;
      if (symptom.cause !== "StartDeadlineExceeded") return undefined;
      return earliest(pods.filter((pod) => !podHasStarted(pod)).map(({ meta }) => meta.createdAt));
  }
}

/** Time spent unscheduled, in an init container or running does not count toward the problem. */
function lastProgress(pod: Pod, container: Container, ranStably: boolean | undefined): number {
  const run = latestRun(container);
  const worked = ranStably ?? (run?.ranMs ?? 0) > 0;
  const steps = [pod.sandboxReadyAt, container.role === "main" && pod.initializedAt, worked && run?.finishedAt];
  return Math.max(pod.meta.createdAt, ...steps.map((time) => time || 0));
}

/** When a job last made progress, by its objects and their Events, if that is long enough ago to report. */
export function stalledSince(snapshot: Snapshot, settings: Settings, now: number): { stalledSince?: string } {
  const { job, parts, pods, events } = snapshot;
  const times = [
    snapshot.queueWorkload?.admittedAt,
    ...[job, ...parts].flatMap(({ meta, admittedAt, resumedAt }) => [meta.createdAt, admittedAt, resumedAt]),
    ...pods.flatMap((pod) => [
      pod.meta.createdAt,
      runningSince(pod),
      ...pod.containers.map((container) => latestRun(container)?.finishedAt),
    ]),
    ...[...events.values()].flat().map(({ warning, lastAt }) => (warning ? 0 : lastAt)),
  ];
  const movedAt = times.reduce<number>((last, time) => Math.max(last, time ?? 0), 0);
  const causes = [confirmedStall(snapshot)?.cause ?? "NoProgress", "WorkFinished"] as const;
  return movedAt > 0 && causes.some((cause) => now - movedAt >= settings.respondTo(cause).reportAfter)
    ? { stalledSince: isoOf(movedAt) }
    : {};
}
