import pLimit from "p-limit";
import type { JobRef } from "../../events/envelope.ts";
import type { Activity, Output } from "../../events/signals.ts";
import type { Snapshot } from "../../shared/classifier/facts.ts";
import { hangResponse } from "../../shared/classifier/hangs/times.ts";
import {
  describeIdle,
  digestOfPods,
  isMeasured,
  type Measured,
  type RunningPod,
  runningPodOf,
  workOf,
} from "../../shared/classifier/hangs/work.ts";
import { stateOf } from "../../shared/kinds/job-tree.ts";
import { isLive, runningSince } from "../../shared/kubernetes/objects/pod-facts.ts";
import { effectivePolicy } from "../../shared/policy/effective.ts";
import type { Policy } from "../../shared/policy/schema.ts";
import { messageOf } from "../../shared/runtime/errors.ts";
import { isoOf } from "../../shared/runtime/instant.ts";
import type { Readings } from "../../shared/signals/source.ts";
import type { Inventory } from "./inventory.ts";
import { jobTreesOf } from "./job-trees.ts";

/** A job all of whose pods run. */
export interface RunningJob {
  job: JobRef;
  pods: Measured[];
  startedAt: number;
  reportAfter: number;
}

const JOBS_AT_ONCE = 4;

/** Each with what the metrics say of its pods. */
export async function runningJobs(inventory: Inventory, policy: Policy, readings: Readings): Promise<RunningJob[]> {
  const jobs: RunningJob[] = [];
  for await (const tree of jobTreesOf(inventory)) {
    const { job, parents } = tree;
    const { settings } = effectivePolicy({ cluster: "", home: "", policy, enforce: true }, job, parents, {});
    const running = runningPodsOf(tree, settings.sidecars);
    if (!running || settings.hangAfter === 0) continue;
    const { namespace } = job.ref;
    const pods = running.pods.map((pod) => ({ pod, reading: readings.get(`${namespace}/${pod.name}`) ?? {} }));
    jobs.push({ job: job.ref, pods, startedAt: running.since, reportAfter: hangResponse(settings).reportAfter });
  }
  return jobs;
}

export const isWhollyMeasured = ({ pods }: RunningJob) => pods.every(isMeasured);

function runningPodsOf(tree: Snapshot, sidecars: string[]) {
  const live = tree.pods.filter(isLive);
  const pods = live.flatMap((pod) => runningPodOf(pod, sidecars) ?? []);
  const isRunning = stateOf(tree).is === "active" && !tree.job.expects.waitsFor;
  if (!isRunning || pods.length === 0 || pods.length < live.length) return undefined;
  return { pods, since: live.reduce((last, pod) => Math.max(last, runningSince(pod) ?? 0), 0) };
}

/**
 * What an exporter would say of each job that has been quiet for as long as the metrics look back. Logs are read only
 * for idle jobs. A job whose log cannot be read is left out, and `unread` says why.
 */
export async function findQuiet(
  jobs: RunningJob[],
  window: number,
  lastLines: (namespace: string, pods: RunningPod[]) => Promise<Output["lastLines"]>,
  now: number,
): Promise<{ quiet: Map<string, Activity>; unread: string[] }> {
  const quiet = new Map<string, Activity>();
  const unread: string[] = [];
  async function checkLogs({ job: { uid, namespace }, pods: measured, startedAt, reportAfter }: RunningJob) {
    const pods = measured.map(({ pod }) => pod);
    const stamps = await lastLines(namespace, pods);
    const movedAt = pods
      .flatMap(({ name, containers, clockLag }) =>
        containers.map((one) => Date.parse(stamps[`${name}/${one}`] ?? "") + clockLag),
      )
      .reduce((last, time) => Math.max(last, time || 0), startedAt);
    if (now - movedAt < reportAfter) return;
    const [at, since] = [isoOf(now), isoOf(Math.max(movedAt, now - window))];
    const times = { since, watchedSince: since, until: at };
    const seen = { ...times, ...describeIdle(measured), pods: digestOfPods(pods), hasWorked: true };
    quiet.set(uid, { at, longestPauseSeconds: 0, quiet: seen });
  }

  const limit = pLimit(JOBS_AT_ONCE);
  const idle = jobs.filter(
    ({ pods, startedAt, reportAfter }) => workOf(pods) === "idle" && now - startedAt >= reportAfter,
  );
  await Promise.all(idle.map((job) => limit(checkLogs, job).catch((error) => unread.push(messageOf(error)))));
  return { quiet, unread };
}
