import type { Change, Loop } from "../../../events/change.ts";
import type { JobTree } from "../../kinds/job-tree.ts";
import { isLive, isRunning, podHasStarted, runningSince } from "../../kubernetes/objects/pod-facts.ts";
import { scrub } from "../../kubernetes/objects/privacy.ts";
import type { Settings } from "../../policy/settings.ts";
import { formatDuration, MINUTE, SECOND } from "../../runtime/duration.ts";
import type { Cause } from "../causes.ts";
import { killingProbe, latest } from "../events.ts";
import type { Facts } from "../facts.ts";
import type { Memory } from "../memory.ts";
import type { Stall } from "../stall.ts";
import { countsOf, stallOf } from "../stall.ts";
import type { Symptom } from "../symptom.ts";
import { aboutJob } from "../symptom.ts";
import type { Detector } from "./detector.ts";

/** The job is not moving, and no specific cause says why. Only the exporter knows since when. */
export const progress: Detector = {
  name: "progress",
  needs: (_, { stalled }) => stalled,
  detect(facts, found) {
    const { job, memory } = facts;
    const errors = found.filter(
      (symptom) => symptom.type !== "wait" && symptom.type !== "job" && !(symptom.type === "crash" && symptom.tooFew),
    );
    if (errors.length > 0) return [];
    if (memory.loop) return loopSymptom(facts, memory.loop);

    const stall = memory.stalledSince !== undefined && confirmedStall(facts, memory.ranWhileQueued);
    // A pod that waits explains a job that lacks a part, such as a submitter, but not one that lacks other pods.
    const explained = found.some(
      ({ type, cause }) =>
        (type === "job" && cause !== "PodRejected") ||
        cause === "MemberFailed" ||
        (type === "wait" && cause !== "StuckTerminating"),
    );
    if (!stall || (explained && (stall.cause === "NoProgress" || stall.cause === "NotReconciled"))) return [];
    const warning = lastWarning(facts);
    // A controller that complains of the job has seen it, although it has written no status.
    const isSeen = stall.cause === "NotReconciled" && warning.length > 0;
    const detail = [isSeen ? "it has no status and no pod" : stall.detail, ...unready(facts), ...warning].join("; ");
    const cause = isSeen ? "NoProgress" : stall.cause;
    return [{ ...aboutJob("progress", job.meta.uid), cause, detail, onset: memory.stalledSince }];
  },
};

export function confirmedStall(tree: JobTree, ranWhileQueued?: boolean): Stall | undefined {
  const { job, parts, pods } = tree;
  const stall = stallOf(countsOf(tree, ranWhileQueued));
  const decider = stall?.byPart && parts.find(({ kind }) => kind.resource === job.kind.endsWith.part);
  if (!stall || !decider) return stall;
  if (job.outlivesPart(pods, decider)) return undefined;
  // Where the work can outlive the part, the part's success does not show that the work succeeded.
  const isDone = decider.state.is === "succeeded" && job.kind.contains.length === 1;
  return isDone ? { ...stall, cause: "WorkFinished" } : stall;
}

function unready({ pods }: Facts): string[] {
  const count = pods.filter(({ containers }) =>
    containers.some((container) => container.unready && isRunning(container)),
  ).length;
  return count > 0 ? [`${count} of its pods run and fail their readiness probe`] : [];
}

/** Gives only the Event's reason: controllers copy an application's output into their Events. */
function lastWarning({ job, parts, events }: Facts): string[] {
  const own = [job, ...parts].flatMap(({ meta }) => events.get(meta.uid) ?? []);
  const warning = latest(own, ({ warning }) => warning);
  return warning ? [`its last Warning Event is ${scrub(warning.reason, 100)}`] : [];
}

function loopSymptom(facts: Facts, { since, lastAt, rounds, what, pod }: Loop): Symptom[] {
  const { job, parts, pods, events, settings, now } = facts;
  // A pod that started after the latest attempt is just the next attempt.
  const steadyFrom = Math.min(Date.parse(lastAt), now - settings.crashLoop.stableAfter);
  const steady = pods.filter(
    (other) => other.meta.uid !== pod?.uid && isLive(other) && (runningSince(other) ?? now) <= steadyFrom,
  );
  const last = pods.filter(({ meta }) => meta.uid === pod?.uid);
  if (pod && steady.length > 0 && job.tolerates(last, steady, parts) && last.every((own) => !isLive(own))) return [];
  const probe = killingProbe(events.get(pod?.uid ?? "") ?? [], undefined, now);
  const onset = Date.parse(since);
  return [
    {
      ...aboutJob("loop", job.meta.uid),
      cause: "NoProgress",
      detail: scrub(
        `${probe ? `was killed by its ${probe} probe` : what}, ${rounds} times in a row in ${formatDuration(now - onset)}`,
      ),
      culprit: pod && { name: pod.name, role: pod.role, node: last[0]?.node },
      onset,
    },
  ];
}

const LOOP_SIDE_EFFECTS: string[] = ["NoProgress", "PodRejected", "MemberFailed", "ContainerFailed"] satisfies Cause[];

/** Records the stall or restart loop that a message reports, and forgets one that has ended. */
export function trackProgress(
  memory: Memory,
  tree: JobTree,
  reported: Pick<Change, "stalledSince" | "ranWhileQueued" | "loop">,
  settings: Settings,
  now: number,
): Memory {
  const since = Math.min(memory.stalledSince ?? now, reported.stalledSince ? Date.parse(reported.stalledSince) : now);
  const ranWhileQueued = reported.ranWhileQueued ?? memory.ranWhileQueued;
  const wasStalled = memory.stalledSince !== undefined || reported.stalledSince !== undefined;
  const isStalled = wasStalled && confirmedStall(tree, ranWhileQueued);
  const loop = reported.loop && reported.loop.until >= (memory.loop?.until ?? "") ? reported.loop : memory.loop;
  // A restart loop is often a side effect of another pod's problem, which is the better explanation.
  const isExplained = memory.tracks.some(
    ({ key, cause, confirmedAt }) => confirmedAt && key !== "loop" && !LOOP_SIDE_EFFECTS.includes(cause),
  );
  const loops = loop && !isExplained && loopContinues(loop, tree, settings, now);
  return {
    ...memory,
    stalledSince: isStalled ? since : undefined,
    ranWhileQueued: isStalled ? ranWhileQueued : undefined,
    loop: loops ? loop : undefined,
  };
}

function loopContinues(
  { since, lastAt, until, ranSeconds, pod }: Loop,
  { job, pods }: JobTree,
  settings: Settings,
  now: number,
): boolean {
  if (
    now >= Date.parse(until) ||
    pods.some(({ phase, meta }) => phase === "Succeeded" && meta.createdAt > Date.parse(since))
  )
    return false;
  if (!pod) return pods.length === 0 || !pods.every(podHasStarted);
  const enough = Math.max(settings.crashLoop.stableAfter, 1.5 * ranSeconds * SECOND);
  return !pods.some((own) => {
    const startedAt = (job.kind.replicaOf(own).role === pod.role && runningSince(own)) || 0;
    // A peer that ran all along proves nothing. A restart in place is seen just after the next run has begun.
    return startedAt > Date.parse(lastAt) - MINUTE && now - startedAt >= enough;
  });
}
