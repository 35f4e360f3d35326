import { type Cluster, hasStatus } from "../kubernetes/api/cluster.ts";
import type { Pod } from "../kubernetes/objects/pod.ts";
import type { Crash, CrashPattern } from "./crash.ts";
import { firstRealError } from "./culprit.ts";
import { type Diagnosis, diagnoseLog } from "./diagnose-log.ts";
import { type CrashedRun, pickCrashedRuns } from "./pick-runs.ts";
import { readRunLog } from "./run-log.ts";

export interface CrashReport {
  /** The first real error. */
  crash: Crash | undefined;
  /** Why each of the picked runs ended, victims included. */
  runs: (Crash & { key: string })[];
  /** Only a read that `failed` may work at another try. */
  unreadable: { key: string; pod: string; why: "forbidden" | "gone" | "failed" }[];
}

/** Reads the logs of a few crashed pods. It never rejects: without a log, a pod's status says what it can. */
export const readCrash = (cluster: Pick<Cluster, "logTail">, pods: Pod[], patterns: CrashPattern[]) =>
  readRuns(cluster, pickCrashedRuns(pods), patterns);

export async function readRuns(
  cluster: Pick<Cluster, "logTail">,
  picked: CrashedRun[],
  patterns: CrashPattern[],
): Promise<CrashReport> {
  const reads = await Promise.allSettled(picked.map((run) => readRunLog(cluster, run)));
  const logs = reads.map((read) => (read.status === "fulfilled" ? read.value : ""));
  const unreadable = picked.flatMap(({ key, pod }, index) => {
    const read = reads[index];
    return read?.status === "rejected" ? { key, pod: pod.meta.name, why: whyUnreadable(read.reason) } : [];
  });
  return { ...reportOn(picked, (run, index) => verdictOn(run, logs[index] ?? "", patterns)), unreadable };
}

/** From termination messages and exit codes alone. */
export const crashFromStatuses = (pods: Pod[], patterns: CrashPattern[]): CrashReport =>
  reportOn(pickCrashedRuns(pods), (run) => verdictOn(run, "", patterns));

function whyUnreadable(error: unknown): CrashReport["unreadable"][number]["why"] {
  if (hasStatus(error, 403)) return "forbidden";
  return hasStatus(error, 400, 404) ? "gone" : "failed";
}

/** What a run's output says. */
export type Verdict = Pick<Crash, "kind" | "error" | "traceback" | "rank" | "source"> & { relayed: boolean };

export function reportOn(
  picked: CrashedRun[],
  verdictOf: (run: CrashedRun, index: number) => Verdict | undefined,
): CrashReport {
  const found = picked.flatMap((run, index) => {
    const verdict = verdictOf(run, index);
    return verdict ? { key: run.key, crash: crashOf(run, verdict) } : [];
  });
  return {
    crash: firstRealError(found.map(({ crash }) => crash)),
    runs: found.map(({ key, crash }) => ({ ...crash, key })),
    unreadable: [],
  };
}

function crashOf({ pod, container, run }: CrashedRun, { relayed, ...verdict }: Verdict): Crash {
  return {
    ...verdict,
    pod: pod.meta.name,
    podUid: pod.meta.uid,
    container: container.name,
    node: relayed ? undefined : pod.node,
    exitCode: run?.exitCode,
    startedAt: run?.finishedAt && run.finishedAt - run.ranMs,
    finishedAt: run?.finishedAt,
  };
}

/** How a run ends that has been told to stop. */
const STOPPING = { exitCode: 143, reason: "" };

/** Undefined for a run that was stopped, and had raised no error by then. */
export function verdictOn({ run, stopped }: CrashedRun, log: string, patterns: CrashPattern[]): Verdict | undefined {
  const exit = run ?? STOPPING;
  const inLog = diagnoseLog(log, exit, patterns);
  const inMessage = diagnoseLog(run?.message ?? "", exit, patterns);
  const best = strengthOf(inMessage) > strengthOf(inLog) ? inMessage : inLog;
  const { basis, ...diagnosis } = best;
  if (stopped && basis !== "error") return undefined;
  return { ...diagnosis, source: basis === "status" ? "status" : best === inLog ? "log" : "terminationMessage" };
}

const strengthOf = ({ basis, traceback }: Diagnosis) => ({ error: 3, lastLine: 2, status: traceback ? 1 : 0 })[basis];
