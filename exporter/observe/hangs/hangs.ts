import type { Activity, Output, Reading, Sample } from "../../../events/signals.ts";
import { hangLimit, hangResponse, PAUSE_FACTOR, type Pace, paceOf } from "../../../shared/classifier/hangs/times.ts";
import {
  describeIdle,
  digestOfPods,
  type RunningPod,
  runningPodOf,
  workOf,
} from "../../../shared/classifier/hangs/work.ts";
import { stallOf } from "../../../shared/classifier/stall.ts";
import type { Pod } from "../../../shared/kubernetes/objects/pod.ts";
import { boundedHangAfter } from "../../../shared/policy/annotations.ts";
import type { Policy } from "../../../shared/policy/schema.ts";
import { HOUR, SECOND } from "../../../shared/runtime/duration.ts";
import { isoOf } from "../../../shared/runtime/instant.ts";
import type { Messages } from "../../schedule/messages.ts";
import type { Incidents } from "../../watch/incidents.ts";
import { type OwnerEntry, startingIn } from "../../watch/owner-index.ts";
import { type IdlePeriod, JobActivity } from "./job-activity.ts";
import { markQuietGroups } from "./together.ts";

export interface LogsWanted {
  jobUid: string;
  namespace: string;
  pods: RunningPod[];
}

const settingsOf = (job: OwnerEntry) => ({
  respondTo: job.settings.respondTo,
  hangAfter: boundedHangAfter(job.annotation("hangAfter"), job.settings),
});

/**
 * Follows the signs of work of every running job, and asks for a check of those that hang. A restart loses how long each
 * job has been idle and whether it has worked, so graces start again. Long pauses that a job survived are in its incident.
 */
export class Hangs {
  readonly pace: Pace;
  /** By the owner of their pods. A pod may be seen before it is known which job its owner is a part of. */
  readonly #pods = new Map<OwnerEntry, Map<string, RunningPod>>();
  readonly #jobs = new Map<string, { job: OwnerEntry; activity: JobActivity }>();
  readonly #readings = new Map<string, Reading>();
  /** Series are known by a pod's name, which the next pod may take over. */
  readonly #endedAt = new Map<string, number>();
  #firstSampleAt: number | undefined;
  readonly #policy: Policy;
  readonly #messages: Messages;
  readonly #incidents: Incidents;

  constructor(policy: Policy, messages: Messages, incidents: Incidents) {
    this.pace = paceOf(policy);
    this.#policy = policy;
    this.#messages = messages;
    this.#incidents = incidents;
  }

  /** `pod` is undefined for a deleted pod. */
  podChanged(owner: OwnerEntry, uid: string, pod: Pod | undefined, now: number): void {
    const pods = this.#pods.get(owner) ?? new Map<string, RunningPod>();
    const before = pods.get(uid);
    const running = pod && runningPodOf(pod, owner.root.settings.sidecars);
    if (before?.run === running?.run) return;
    if (before) this.#endedAt.set(`${owner.namespace}/${before.name}`, now);
    if (running) pods.set(uid, running);
    else pods.delete(uid);
    if (pods.size > 0) this.#pods.set(owner, pods);
    else this.#pods.delete(owner);
    const { root } = owner;
    const activity = this.#activityIn(root, now);
    if (activity.idle?.hangs) this.#requestCheck(root, "moved", now);
    activity.podsChanged(running !== undefined, now);
  }

  /** As namespace/pod. */
  *runningPods(): Generator<string> {
    for (const [{ namespace }, pods] of this.#pods) for (const { name } of pods.values()) yield `${namespace}/${name}`;
  }

  progressReported(job: OwnerEntry, percent: number | undefined, now: number): void {
    const activity = this.#jobs.get(job.uid)?.activity;
    if (activity) this.#update(job, activity, now, () => activity.reportedProgress(percent, now));
  }

  /** Forgets the pods and jobs that have gone. A poll that gets no sample must still do this. */
  tidy(now: number, window = this.pace.window): void {
    for (const [key, at] of this.#endedAt) if (at < now - window) this.#endedAt.delete(key);
    this.#regroup(now);
  }

  observeSample({ windowSeconds, isFirst, changed }: Sample, now: number): void {
    if (isFirst) this.#readings.clear();
    const window = windowSeconds * SECOND;
    for (const [key, reading] of Object.entries(changed))
      if (reading) this.#readings.set(key, reading);
      else this.#readings.delete(key);
    this.tidy(now, window);

    this.#firstSampleAt ??= now;
    const startedBy = this.#firstSampleAt + this.pace.window;
    // Jobs that were already idle at the first sample are grouped apart from jobs that were seen to fall quiet.
    const [foundQuiet, fellQuiet]: [JobActivity[], JobActivity[]] = [[], []];
    for (const { job, activity } of this.#jobs.values()) {
      this.#update(job, activity, now, () => this.#applyReadings(job, activity, window, now));
      const { idle, activeAt } = activity;
      if (!idle) continue;
      if (activity.onlyEverLogged) activity.leaveGroup();
      else (activeAt === undefined && idle.idleSince < startedBy ? foundQuiet : fellQuiet).push(activity);
    }
    for (const quiet of [foundQuiet, fellQuiet]) markQuietGroups(quiet, this.#jobs.size, this.#policy, now);
  }

  /** The jobs whose metrics are idle and whose logs are due, the longest unread first. */
  logsWanted(now: number, longestGap = HOUR): LogsWanted[] {
    const due = [...this.#jobs.values()].flatMap(({ job, activity }) => {
      const { idle } = activity;
      if (!idle || now - idle.sampledAt > 2 * this.pace.every) return [];
      const readAt = idle.logs?.readAt;
      const at = Math.min(this.#logsDueAt(job, activity, idle), (readAt ?? idle.since) + longestGap);
      return at <= now
        ? [{ readAt: readAt ?? 0, jobUid: job.uid, namespace: job.namespace, pods: [...activity.pods.values()] }]
        : [];
    });
    return due.sort((a, b) => a.readAt - b.readAt);
  }

  observeOutput(output: Output, now: number): void {
    const { job, activity } = this.#jobs.get(output.jobUid) ?? {};
    const idle = activity?.idle;
    if (!job || !idle) return;
    const isSecondRead = idle.logs !== undefined;
    this.#update(job, activity, now, () => {
      if (!activity.logsRead(output, now) || !isSecondRead) return;
      idle.hangs ||= idle.sampledAt >= idle.since + hangResponse(settingsOf(job)).reportAfter;
    });
    // A message may be lost.
    if (idle.hangs && (!this.#isReported(job.uid) || this.#isNearlyDue(job, activity, idle, now)))
      this.#requestCheck(job, `quiet ${now}`, now);
  }

  /** For every message about the job. Undefined if there is nothing to say, or nothing is known. */
  activityOf(jobUid: string): Activity | undefined {
    const { job, activity } = this.#jobs.get(jobUid) ?? {};
    if (!job || !activity) return undefined;
    const { idle, activeAt, hasWorked } = activity;
    const longestPauseSeconds = this.#pauseMatters(job, activity) ? Math.round(activity.longestPause / SECOND) : 0;
    if (!idle?.hangs || !idle.logs) {
      const isNews = longestPauseSeconds > 0 || this.#isReported(jobUid);
      return isNews && activeAt ? { at: isoOf(activeAt), longestPauseSeconds } : undefined;
    }
    const { since, watchedSince, lacks, oddPod, together } = idle;
    const at = Math.min(idle.sampledAt, idle.logs.readAt);
    const times = { since: isoOf(since), watchedSince: isoOf(watchedSince), until: isoOf(at + 2 * this.pace.every) };
    const pods = digestOfPods([...activity.pods.values()]);
    return { at: isoOf(at), longestPauseSeconds, quiet: { ...times, pods, hasWorked, lacks, oddPod, together } };
  }

  /** The hangs that the function may want to act on before the next poll. */
  toConfirm(now: number): [jobUid: string, Activity][] {
    return [...this.#jobs.values()].flatMap(({ job, activity }): [string, Activity][] => {
      const { idle } = activity;
      const mayAct = idle?.hangs && this.#incidents.get(job.uid)?.enforced;
      const report = mayAct && this.#isNearlyDue(job, activity, idle, now) && this.activityOf(job.uid);
      return report ? [[job.uid, report]] : [];
    });
  }

  #activityIn(job: OwnerEntry, now: number): JobActivity {
    const known = this.#jobs.get(job.uid) ?? { job, activity: new JobActivity(now) };
    this.#jobs.set(job.uid, known);
    return known.activity;
  }

  /** Gives each job its running pods. A job's history is kept for as long as the job is active or suspended. */
  #regroup(now: number): void {
    for (const [uid, { job, activity }] of this.#jobs) {
      activity.pods.clear();
      if (job.state === "succeeded") activity.leaveGroup();
      if (job.root !== job || job.dependants === 0 || !(job.isActive || job.state === "suspended"))
        this.#jobs.delete(uid);
    }
    for (const [{ root: job }, pods] of this.#pods) {
      if (!job.isActive) continue;
      const activity = this.#activityIn(job, now);
      for (const [uid, pod] of pods) activity.pods.set(uid, pod);
    }
  }

  #applyReadings(job: OwnerEntry, activity: JobActivity, window: number, now: number): void {
    const pods = Array.from(activity.pods.values(), (pod) => {
      const key = `${job.namespace}/${pod.name}`;
      return { pod, reading: (!this.#endedAt.has(key) && this.#readings.get(key)) || {} };
    });
    const settings = settingsOf(job);
    const work = workOf(pods);
    // By default 15 minutes, of which a moment's activity fills 3: the length of the window.
    const proof = settings.respondTo("Hang").grace / 3;
    if (work === "working") activity.worked(proof > this.pace.window ? proof : 0, now);
    else if (work === "preparing") activity.prepared(now);
    else if (pods.length === 0 || settings.hangAfter === 0 || !shouldBeWorking(job)) activity.podsChanged(false, now);
    else if (work === "idle") activity.idled(describeIdle(pods), window, Math.max(window, 2 * this.pace.every), now);
  }

  /** Makes a change, and tells the function if it ended a hang or a pause worth remembering. */
  #update(job: OwnerEntry, activity: JobActivity, now: number, change: () => void): void {
    const { longestPause, activeAt } = activity;
    change();
    const resumed = activity.activeAt !== activeAt && this.#isReported(job.uid);
    if (resumed || (activity.longestPause > longestPause && this.#pauseMatters(job, activity)))
      this.#requestCheck(job, `resumed ${now}`, now);
  }

  #logsDueAt(job: OwnerEntry, activity: JobActivity, idle: IdlePeriod): number {
    const { since, logs, hangs } = idle;
    const { reportAfter } = hangResponse(settingsOf(job));
    if (!logs) return since + reportAfter / 3;
    if (!hangs) return since + reportAfter;
    // The longer a job has been silent, the less it matters when exactly it speaks again.
    const routine = logs.readAt + Math.max(reportAfter / 3, (logs.readAt - since) / 10);
    return Math.min(routine, this.#nearlyDueAt(job, activity, idle));
  }

  #nearlyDueAt(job: OwnerEntry, activity: JobActivity, idle: IdlePeriod): number {
    const settings = settingsOf(job);
    const dueAt = this.#incidents.get(job.uid)?.plannedAt;
    // The incident knows of holds, pauses and earlier exporters. Without a plan there, nothing will be done.
    if (hangResponse(settings).action === "report" || idle.together || dueAt === undefined)
      return Number.POSITIVE_INFINITY;
    return (
      Math.max(dueAt, idle.watchedSince + hangLimit(settings, activity, activity.longestPause).limit) - this.pace.every
    );
  }

  #isNearlyDue(job: OwnerEntry, activity: JobActivity, idle: IdlePeriod, now: number): boolean {
    return this.#nearlyDueAt(job, activity, idle) <= now;
  }

  #pauseMatters(job: OwnerEntry, { longestPause }: JobActivity): boolean {
    return PAUSE_FACTOR * longestPause > job.settings.respondTo("Hang").grace;
  }

  #isReported(jobUid: string): boolean {
    return this.#incidents.isOpen(jobUid) && this.#incidents.get(jobUid)?.cause === "Hang";
  }

  #requestCheck(job: OwnerEntry, fact: string, now: number): void {
    this.#messages.jobChanged(job, fact, now);
  }
}

/** Ranks are rightly quiet while a peer starts, and a problem that Kubernetes shows is a better explanation than a hang. */
const shouldBeWorking = (job: OwnerEntry) =>
  job.state === "active" &&
  !job.optsOut &&
  ![job.settings.mode, job.settings.maxMode].includes("off") &&
  !job.expects.waitsFor &&
  startingIn(job) === 0 &&
  !stallOf(job);
