import type { Crash as LoggedCrash } from "../../crashes/crash.ts";
import { saysNothing } from "../../crashes/culprit.ts";
import {
  describeExit,
  hasNotStarted,
  hasStarted,
  isLive,
  isRefusedByNode,
  isRunning,
  latestRun,
  neverRan,
} from "../../kubernetes/objects/pod-facts.ts";
import { programIn, scrub } from "../../kubernetes/objects/privacy.ts";
import { formatDuration } from "../../runtime/duration.ts";
import { CAUSES, type Cause } from "../causes.ts";
import { killingProbe } from "../events.ts";
import type { Facts } from "../facts.ts";
import { podStreaks } from "../failures/failed-pods.ts";
import { isLastRetry, MODEST_RETRY_LIMIT, roundsLeft } from "../failures/ledger.ts";
import { needsOtherNode } from "../failures/other-node.ts";
import { containerStreaks, isCrashing, mayBeKilled } from "../failures/restarts.ts";
import type { Streak } from "../failures/streak.ts";
import { diagnoseContainer } from "../messages/diagnose.ts";
import { cameBack } from "../plan/replacing.ts";
import type { Crash } from "../symptom.ts";
import { type Detector, triggerFor } from "./detector.ts";
import { shouldRun } from "./lingering.ts";
import { diagnoseStatus } from "./start-errors.ts";

/** A container, or one pod after another, keeps dying. */
export const crashLoops: Detector = {
  name: "crash-loops",
  trigger(pod, context) {
    const { settings, now } = context;
    if (pod.phase === "Failed" && pod.meta.deletedAt === undefined)
      return {
        ...triggerFor(pod.disrupted && !isRefusedByNode(pod) ? "PodRejected" : "CrashLoop", context),
        lasting: false,
      };
    const crashing = pod.containers.filter(
      (container) =>
        isCrashing(pod, container, settings.crashLoop.stableAfter, now) && !diagnoseStatus(container, settings),
    );
    if (!crashing[0] || !shouldRun(pod, settings)) return undefined;
    const key = `crash ${crashing.map((container) => container.restarts + (isRunning(container) ? 0 : 1))}`;
    return { ...triggerFor("CrashLoop", context), key, lasting: !isRunning(crashing[0]) };
  },
  /** Only Events tell a probe's kill from a crash. */
  needs: ({ pods }) =>
    pods
      .filter((pod) => isLive(pod) && pod.containers.some(mayBeKilled))
      .slice(0, 2)
      .map(({ meta }) => meta.uid),
  detect(facts, found) {
    const restarts = containerStreaks(facts, found);
    const crashing = new Set(restarts.flatMap(({ of }) => (of.is === "container" ? of.pod : [])));
    return [...restarts, ...podStreaks(facts, found, crashing)].flatMap((streak) => crashLoopOf(streak, facts) ?? []);
  },
};

function crashLoopOf(own: Streak, facts: Facts): Crash | undefined {
  const { job, parts, settings } = facts;
  const isLast = ({ of }: Streak) =>
    of.is === "container" ? isLastRetry(facts, of.pod, of.container) : isLastRetry(facts, of.sample);
  if (hasLeftBadNode(own, facts)) return undefined;
  const failedStart = isElsewhereNow(own) ? undefined : failedStartOf(own, isLast(own) ? 1 : 2, facts);
  const logged = failedStart || (own.last && neverRan(own.last)) ? undefined : loggedCrashOf(own, facts);
  const streak = logged ? withCulprit(own, logged, facts) : own;
  const { of, retries, isExcused } = streak;
  // A hardware error that mpirun relays is that of some other machine.
  const culprit = logged?.kind === "node" && !logged.node ? { ...streak.culprit, node: undefined } : streak.culprit;
  // A pod that its node refused did not crash.
  if (!failedStart && own.of.is === "replica" && own.of.pods.slice(-1).some(isRefusedByNode)) return undefined;
  const lastChance = isLast(streak);
  const hasComeBack = of.is === "container" && cameBack(of.pod, facts);
  // A bare exit code, with no output, is too little to move a job that has retries to spare.
  const isKnownLoop = retries >= settings.crashLoop.restarts && logged !== undefined && !saysNothing(logged);
  const triesOtherNode = (lastChance || hasComeBack || isKnownLoop) && needsOtherNode(own, logged, facts);
  // What the job is not to blame for must not use up its retries, so it counts from the second time.
  const isOthersFault =
    failedStart !== undefined || triesOtherNode || logged?.kind === "node" || logged?.kind === "service";
  const endsByItself = of.is === "replica" && job.retryLimit(of.sample, "main", parts) <= MODEST_RETRY_LIMIT;
  if (endsByItself && !isOthersFault) return undefined;

  const { cause, how, program } = failedStart ?? describeLastRun(streak, logged, facts);
  const count =
    of.is === "replica"
      ? `; ${of.count} ${of.count === 1 ? "pod has" : "pods in a row have"} failed`
      : `, and was restarted ${retries === 1 ? "once" : `${retries} times in a row`}`;
  return {
    ...{ type: "crash", step: "crash", key: streak.key, subject: streak.subject, culprit, cause, program },
    ...(of.is === "container"
      ? { rule: "restarts", pod: of.pod, container: of.container }
      : { rule: "attempts", replica: of.replica, firstPodAt: of.firstPodAt, lastPod: of.pods.at(-1) }),
    detail: how + (isExcused && of.is === "container" ? ", while it waits for another pod" : count),
    streak: streak.start,
    anew: streak.anew,
    crashes: isExcused ? 0 : retries,
    tooFew: isOthersFault && !isExcused ? retries < 1 && !lastChance : retries < settings.crashLoop.restarts,
    running: streak.running,
    kind: logged?.kind,
    neverStarts: failedStart !== undefined,
    triesOtherNode,
    lastChance,
    roundsLeft: of.is === "replica" ? roundsLeft(facts, of.sample) : undefined,
  };
}

interface Ending {
  cause: Cause;
  how: string;
  program?: string | undefined;
}

function describeLastRun({ of, last }: Streak, logged: LoggedCrash | undefined, facts: Facts): Ending {
  const { message = "", reason = "" } = last ?? {};
  const diagnosis =
    of.is === "replica" &&
    neverRan({ reason }) &&
    message &&
    diagnoseContainer({ reason, message }, facts.settings.patterns);
  if (diagnosis && diagnosis.cause === "CommandNotFound")
    return { cause: diagnosis.cause, how: scrub(message), program: programIn(message) };
  const isOutOfMemory = reason === "OOMKilled" || logged?.kind === "memory";
  const events = of.is === "container" && !isOutOfMemory ? facts.events.get(of.pod.meta.uid) : undefined;
  const probe = of.is === "container" && killingProbe(events ?? [], of.container, facts.now);
  const isHarmless =
    of.is === "container" &&
    of.container.role === "sidecar" &&
    of.pod.containers.every((other) => other.role !== "main" || hasStarted(other));
  return {
    cause: isHarmless ? "SidecarCrashLoop" : isOutOfMemory ? "OutOfMemory" : probe ? "ProbeFailed" : "CrashLoop",
    how: diagnosis
      ? scrub(message)
      : last
        ? `${probe ? `was killed by its ${probe} probe` : describeExit(last)} after ${formatDuration(last.ranMs)}`
        : "crashed",
  };
}

/** The replica's present pod is not on the node where its last one failed. */
const isElsewhereNow = ({ of }: Streak) =>
  of.is === "replica" && of.live.some(({ node }) => node !== of.pods.at(-1)?.node);

/** All the pods that failed could not start on one node, so the program has never crashed. */
const hasLeftBadNode = (streak: Streak, facts: Facts) =>
  streak.of.is === "replica" && isElsewhereNow(streak) && failedStartOf(streak, streak.of.pods.length, facts);

/** The last `count` pods of a replica could not start on one node, for a reason that may be that node's. */
function failedStartOf({ of, last }: Streak, count: number, { settings }: Facts): Ending | undefined {
  if (of.is !== "replica" || !last) return undefined;
  const pods = of.pods.slice(-count);
  const newest = pods[count - 1];
  if (!newest?.node || !pods.every((pod) => pod.node === newest.node && hasNotStarted(pod))) return undefined;
  const { reason, message = "" } = last;
  if (isRefusedByNode(newest)) return { cause: "NodeFault", how: scrub(`${reason}: ${message}`) };
  const cause = neverRan(last) ? diagnoseContainer({ reason, message }, settings.patterns)?.cause : undefined;
  return cause && ["node", "transient"].includes(CAUSES[cause].class) ? { cause, how: scrub(message) } : undefined;
}

/** The job's first real error, if it explains this streak. In a gang, one pod's error takes all the others down. */
function loggedCrashOf({ of, podUids, isExcused }: Streak, { job, crash }: Facts): LoggedCrash | undefined {
  if (!crash || isExcused || (of.is === "container" && of.container.role === "sidecar")) return undefined;
  return job.gang || crash.kind === "service" || podUids.includes(crash.podUid) ? crash : undefined;
}

/** A pod that only lost its peer is never the culprit, so the streak is told of the pod that had the real error. */
function withCulprit(streak: Streak, crash: LoggedCrash, { job, pods, memory }: Facts): Streak {
  if (!job.gang || crash.source === "status" || crash.kind === "peer" || streak.podUids.includes(crash.podUid))
    return streak;
  const pod = pods.find(({ meta }) => meta.uid === crash.podUid);
  const container = pod?.containers.find(({ name }) => name === crash.container);
  const role = (pod ? job.kind.replicaOf(pod) : memory.tallies.find(({ uid }) => uid === crash.podUid))?.role;
  const { exitCode = 1, startedAt = 0, finishedAt = startedAt } = crash;
  const restarts = container?.restarts || undefined;
  return {
    ...streak,
    culprit: { name: crash.pod, node: crash.node, role, container: crash.container, exitCode, restarts },
    last: (container && latestRun(container)) ?? { exitCode, reason: "", ranMs: finishedAt - startedAt },
    of:
      streak.of.is === "container" && pod && container && isLive(pod) ? { is: "container", pod, container } : streak.of,
  };
}
