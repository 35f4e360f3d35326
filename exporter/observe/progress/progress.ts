import { isDeepStrictEqual } from "node:util";
import QuickLRU from "quick-lru";
import type { PodStage } from "../../../shared/classifier/stall.ts";
import { endsJob, expectationOf, hasRun, stageOf } from "../../../shared/classifier/stall.ts";
import { isQueuedByKueue } from "../../../shared/classifier/tracks.ts";
import type { Expectation, Job } from "../../../shared/kinds/job.ts";
import type { Pod } from "../../../shared/kubernetes/objects/pod.ts";
import { restartsOf } from "../../../shared/kubernetes/objects/pod-facts.ts";
import type { Messages } from "../../schedule/messages.ts";
import { Admissions } from "../../watch/admissions.ts";
import type { Incidents } from "../../watch/incidents.ts";
import { type OwnerEntry, type OwnerIndex, startingIn } from "../../watch/owner-index.ts";
import type { Hangs } from "../hangs/hangs.ts";
import { failedAttemptOf, RestartLoops } from "./restart-loops.ts";
import { Stalls } from "./stalls.ts";

/** What is kept of a pod to count its job's progress. */
export interface CountedPod {
  uid: string;
  owner: OwnerEntry;
  stage: PodStage | undefined;
  restarts: number;
}

/** Counts each job's pods by stage, to find stalls and restart loops. After a restart the list of pods restores the counts. */
export class Progress {
  readonly admissions: Admissions;
  readonly #stalls: Stalls;
  readonly #loops: RestartLoops;
  /** Most jobs expect the same, and share one object. */
  readonly #expectations = new QuickLRU<string, Expectation>({ maxSize: 5000 });
  /** The progress that each job last reported in its status. */
  readonly #reported = new WeakMap<OwnerEntry, Job["progress"]>();
  readonly #hangs: Hangs | undefined;

  constructor(owners: OwnerIndex, messages: Messages, incidents: Incidents, hangs: Hangs | undefined) {
    this.#hangs = hangs;
    this.admissions = new Admissions((uid, now) => {
      const entry = owners.entries.get(uid);
      if (!entry) return;
      entry.isAdmitted = this.admissions.all.has(uid);
      this.changed(entry, now);
    });
    this.#stalls = new Stalls(messages, incidents);
    this.#loops = new RestartLoops(messages);
  }

  /** `before` is the entry's state before this change. */
  jobChanged(entry: OwnerEntry, job: Job, before: OwnerEntry["state"], now: number): void {
    const expects = expectationOf(job);
    const key = JSON.stringify(expects);
    entry.expects = this.#expectations.get(key) ?? expects;
    this.#expectations.set(key, entry.expects);
    if (!isDeepStrictEqual(job.progress, this.#reported.get(entry))) {
      this.#reported.set(entry, job.progress);
      if (before !== "unseen") this.#hangs?.progressReported(entry, job.progress?.percent, now);
    }
    entry.gang = job.gang;
    entry.isAdmitted = this.admissions.all.has(entry.uid);
    if (!expects.queued || entry.state !== "active") entry.ranWhileQueued = false;
    entry.between = job.state.is === "suspended" ? job.state.between : undefined;

    // The next attempt has pods of its own.
    if (entry.state === "suspended") entry.lastPodDone = false;
    if (before === "active" && entry.state === "suspended" && !entry.between && entry.root === entry) {
      if (startingIn(entry) === 0) this.#loops.end(entry);
      else if (isQueuedByKueue([job]) && !job.requeueMark)
        this.#loops.attemptFailed(
          entry,
          { replica: "", what: "was admitted and taken back before its pods had started", ranMs: 0 },
          now,
        );
    }
    if (before === "suspended" && entry.state === "active") this.#loops.admitted(entry, now);
    this.changed(entry, now);
  }

  changed(entry: OwnerEntry, now: number): void {
    this.#stalls.update(entry.root, false, now);
    if (entry.outer?.hasChild) this.#stalls.update(entry.outer, false, now);
  }

  /** `pod` is undefined for a deleted pod. `failed` is true the first time that the pod is seen to have failed. */
  podChanged(counted: CountedPod, pod: Pod | undefined, failed: boolean, now: number): void {
    const { owner, stage: before } = counted;
    const { root } = owner;
    this.#hangs?.podChanged(owner, counted.uid, pod, now);
    const stage = pod && stageOf(pod);
    const restarts = pod ? restartsOf(pod) : 0;
    // The first sight of a pod says nothing of when its restarts were.
    const restarted = before !== undefined && restarts > counted.restarts;
    const attempt = pod && (failed || restarted) && failedAttemptOf(root, pod, restarted);
    if (attempt) this.#loops.attemptFailed(root, attempt, now);
    counted.restarts = restarts;
    if (pod && root.expects.queued && root.state === "active" && hasRun(pod)) root.ranWhileQueued = true;
    if (stage === before) return;

    if (before) owner[before]--;
    if (stage) owner[stage]++;
    counted.stage = stage;
    if (stage === "succeeded") this.#loops.end(root);
    if (pod && root.state !== "suspended" && endsJob(root.kind, pod)) root.lastPodDone = true;
    this.#stalls.update(root, stage === "working" || stage === "succeeded", now);
  }

  nextAt(): number {
    return Math.min(this.#stalls.nextAt(), this.#loops.nextAt());
  }

  fire(now: number): void {
    this.#stalls.fire(now);
    this.#loops.fire(now);
  }
}
