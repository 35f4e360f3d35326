import type { Container, Pod, Run } from "../kubernetes/objects/pod.ts";
import { isOperatorSidecar, isRunning, neverRan } from "../kubernetes/objects/pod-facts.ts";
import { HOUR } from "../runtime/duration.ts";
import { groupBy } from "../runtime/group-by.ts";

/** One run of a container, whose log may say why its job crashed. */
export interface CrashedRun {
  /** The same for as long as the run's log is. */
  key: string;
  pod: Pod;
  container: Container;
  /** Undefined while a pod that is being deleted still runs. */
  run: Run | undefined;
  /** The kubelet serves its log as that of the previous container. */
  previous: boolean;
  /** Kubernetes ended it. A culprit that cleans up slowly ends this way, after its victims. */
  stopped: boolean;
}

export const runKey = (podUid: string, container: string, attempt: number | string) =>
  `${podUid}/${container}/${attempt}`;

export const MOST_RUNS = 6;

/** Longer than a victim waits for a dead rank: PyTorch's time-outs are 10 and 30 minutes. */
const RECENT = HOUR;

/** The few runs whose logs are worth reading, however wide the job is. None if nothing has crashed. */
export function pickCrashedRuns(pods: Pod[]): CrashedRun[] {
  const all = pods.flatMap((pod) => pod.containers.flatMap((container) => runsOf(pod, container)));
  const ofProgram = all.filter((run) => !isSidecar(run));
  const runs = (ofProgram.some(({ stopped }) => !stopped) ? ofProgram : all).sort(firstToEnd);
  const latest = runs.findLast(({ stopped }) => !stopped)?.run;
  if (!latest) return [];
  const lastEnd = latest.finishedAt ?? 0;
  const isOfLastAttempt = (run: CrashedRun) => endOf(run) >= lastEnd - latest.ranMs;
  const recent = runs.filter((run) => endOf(run) >= lastEnd - RECENT);
  const alike = groupBy(recent, (run) =>
    [run.container.name, run.run?.exitCode, run.run?.reason, run.stopped, isOfLastAttempt(run)].join(),
  );
  // Victims are many and end alike. So take the first of each group, the smallest group first, then the second.
  const groups = [...alike.values()].sort((a, b) => a.length - b.length);
  const inTurns = Array.from({ length: MOST_RUNS }, (_, turn) => groups.flatMap((group) => group[turn] ?? [])).flat();
  const first = recent.filter(isOfLastAttempt).slice(0, 1);
  return [...new Set([...first, ...inTurns])].slice(0, MOST_RUNS);
}

const isSidecar = ({ pod, container }: CrashedRun) =>
  container.role === "sidecar" || isOperatorSidecar(pod, container.name);

const endOf = ({ run }: CrashedRun) => (run ? (run.finishedAt ?? 0) : Number.MAX_SAFE_INTEGER);

const firstToEnd = (a: CrashedRun, b: CrashedRun) => endOf(a) - endOf(b) || (a.key < b.key ? -1 : 1);

const hasFailed = (run: Run | undefined): run is Run =>
  run !== undefined && run.exitCode !== 0 && !neverRan(run) && run.reason !== "ContainerStatusUnknown";

const isSignalled = ({ exitCode, reason }: Run) => (exitCode === 137 || exitCode === 143) && reason !== "OOMKilled";

function runsOf(pod: Pod, container: Container): CrashedRun[] {
  const { state, last, restarts, name } = container;
  const isStopping = pod.meta.deletedAt !== undefined || pod.disrupted || pod.reason === "DeadlineExceeded";
  const entry = (attempt: number | string, run: Run | undefined, previous: boolean, stopped: boolean) => {
    return { key: runKey(pod.meta.uid, name, attempt), pod, container, run, previous, stopped };
  };
  // The restart count rises when the next run starts.
  const before = hasFailed(last) ? [entry(state.is === "waiting" ? restarts : restarts - 1, last, true, false)] : [];
  if (isRunning(container) && isStopping) return [...before, entry(`${restarts}/running`, undefined, false, true)];
  if (state.is !== "terminated") return before;
  if (!hasFailed(state.run)) return [];
  const stopped = isStopping && isSignalled(state.run);
  return [...(stopped ? before : []), entry(restarts, state.run, false, stopped)];
}
