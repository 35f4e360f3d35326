import type { Container, Pod } from "../../kubernetes/objects/pod.ts";
import { isRunning, latestRun, runningSince } from "../../kubernetes/objects/pod-facts.ts";
import { MINUTE, parseDuration, SECOND } from "../../runtime/duration.ts";
import { shouldRun } from "../detectors/lingering.ts";
import type { Facts } from "../facts.ts";
import type { Symptom } from "../symptom.ts";
import { aboutPod, ofType } from "../symptom.ts";
import type { Streak } from "./streak.ts";
import { victimTest } from "./victims.ts";

type Start = Streak["start"];

/** Whether a container is between crashes, or has not yet run long enough since the last one. */
export function isCrashing(pod: Pod, container: Container, stableAfter: number, now: number): boolean {
  const { state, role, restarts } = container;
  const always = role === "sidecar" || (role === "main" && pod.restartPolicy === "Always");
  // A container's own restartPolicy and restart rules override the pod's. A restart count shows that the container has one.
  if (!always && pod.restartPolicy === "Never" && restarts === 0) return false;
  if (state.is === "running") return restarts > 0 && now - state.startedAt < stableAfter;
  if (state.is === "waiting") return container.last !== undefined || state.reason === "CrashLoopBackOff";
  // The kubelet stops a native sidecar once the main containers are done.
  if (role === "sidecar" && pod.containers.every((c) => c.role !== "main" || c.state.is === "terminated")) return false;
  return always || state.run.exitCode !== 0;
}

/** The streaks of containers that the kubelet restarts in place. */
export function containerStreaks(facts: Facts, found: Symptom[]): Streak[] {
  const { settings, now } = facts;
  const pods = facts.pods.filter((pod) => shouldRun(pod, settings));
  const failing = new Set(ofType(found, "startError").map(({ container }) => container));
  const crashed = pods.flatMap((pod) =>
    pod.containers
      .filter((container) => !failing.has(container) && isCrashing(pod, container, settings.crashLoop.stableAfter, now))
      .map((container) => ({ pod, container })),
  );
  const crashing = new Set(crashed.map(({ pod }) => pod));
  const isVictim = victimTest(facts, found, crashing);
  const peersUpAt = pods.reduce((last, pod) => Math.max(last, (!crashing.has(pod) && runningSince(pod)) || 0), 0);
  return crashed.map(({ pod, container }) => streakOf(facts, pod, container, isVictim(pod), peersUpAt));
}

/** The container ended as a program does on SIGTERM or SIGKILL, more than once. */
export function mayBeKilled(container: Container): boolean {
  const run = container.restarts > 1 ? latestRun(container) : undefined;
  return (
    run !== undefined &&
    run.reason !== "OOMKilled" &&
    (container.unready || [0, 137, 143].includes(run.exitCode)) &&
    run.ranMs >= 3 * SECOND
  );
}

/** `peersUpAt` is when the last of the job's other pods started. */
function streakOf(facts: Facts, pod: Pod, container: Container, victim: boolean, peersUpAt: number): Streak {
  const { settings, memory } = facts;
  const about = aboutPod(facts, pod, container);
  const known = facts.tracks.get(about.key)?.streak;
  const counted =
    afterStableRun(container, settings.crashLoop.stableAfter, known) ??
    known ??
    guessStart(facts, pod, container, peersUpAt);
  const streak = victim ? { ...counted, from: container.restarts } : counted;
  // The latest restart counts only once that run has crashed too.
  const own = Math.max(0, container.restarts - streak.from - (isRunning(container) ? 1 : 0));
  // Kueue may evict the job each time before the pod has crashed often enough, so the count is carried over.
  const carries = container.role === "init" && !victim;
  const restarts = own + (carries ? (memory.bankedRestarts ?? 0) : 0);
  const last = latestRun(container);
  return {
    key: about.key,
    retries: restarts,
    last,
    culprit: { ...about.culprit, exitCode: last?.exitCode, restarts: container.restarts },
    subject: about.subject,
    podUids: [pod.meta.uid],
    start: { ...streak, toBank: carries ? restarts : undefined },
    anew: victim || streak.from !== known?.from,
    isExcused: victim,
    running: isRunning(container),
    of: { is: "container", pod, container },
  };
}

/** A status shows two runs at most. If either was long, the streak begins with its end. */
function afterStableRun({ state, last, restarts }: Container, stableAfter: number, known: Start | undefined) {
  const stable = (from: number): Start => ({ from: Math.max(from, known?.from ?? 0), established: true });
  if (state.is === "terminated" && state.run.ranMs >= stableAfter) return stable(restarts);
  if (last && last.ranMs >= stableAfter) return stable(state.is === "waiting" ? restarts : restarts - 1);
  return undefined;
}

/** For a container whose earlier crashes we did not see. */
function guessStart({ now, settings, job }: Facts, pod: Pod, container: Container, peersUpAt: number): Start {
  const { restarts, state, role } = container;
  const bornAt = Math.max(pod.meta.createdAt, pod.sandboxReadyAt ?? 0, (role === "main" && pod.initializedAt) || 0);
  const run = latestRun(container);
  const cycle = (run?.ranMs ?? 0) + 15 * SECOND;
  let backOffs = 0;
  for (let n = 0; n < Math.min(restarts, 5); n++) backOffs += 10 * SECOND * 2 ** n;
  backOffs += Math.max(0, restarts - 5) * 5 * MINUTE;
  // Is there time in the pod's life, besides quick crashes and their back-offs, for one stable run?
  const spare = (run?.finishedAt ?? now) - bornAt - backOffs - restarts * cycle;
  const established = restarts > 0 && spare >= settings.crashLoop.stableAfter;
  if (job.gang && peersUpAt > bornAt + MINUTE) return { from: restarts, established };
  if (!established) return { from: 0, established };
  // The back-off doubles from 10 s with each crash, and the kubelet resets it after a long run.
  const backOff = state.is === "waiting" && parseDuration(/^back-off (\S+)/.exec(state.message)?.[1] ?? "");
  const inARow = backOff ? Math.floor(Math.log2(backOff / (10 * SECOND))) : 0;
  return { from: restarts - Math.min(restarts, Math.max(0, inARow)), established };
}
