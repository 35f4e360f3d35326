import type { PodStage } from "../../../shared/classifier/stall.ts";
import { endsJob, expectationOf, stageOf } from "../../../shared/classifier/stall.ts";
import { isQueuedByKueue } from "../../../shared/classifier/tracks.ts";
import type { Expectation, Job } from "../../../shared/kinds/job.ts";
import type { Pod } from "../../../shared/kubernetes/objects/pod.ts";
import { restartsOf } from "../../../shared/kubernetes/objects/pod-facts.ts";
import type { Checks } from "../../schedule/checks.ts";
import type { Messages } from "../../schedule/messages.ts";
import { type OwnerEntry, startingIn } from "../../watch/owner-index.ts";
import type { Hangs } from "../hangs/hangs.ts";
import { Loops, roundOf } from "./restart-loops.ts";
import { Stalls } from "./stalls.ts";

/** What is kept of a pod for the sake of its job's progress. */
export interface CountedPod {
  uid: string;
  owner: OwnerEntry;
  stage: PodStage | undefined;
  restarts: number;
}

const MAX_EXPECTATIONS = 10_000;

/** Keeps each job's counts, and so knows which jobs stand still and which go round. It costs no request. */
export class Progress {
  readonly #stalls: Stalls;
  readonly #loops: Loops;
  /** Most jobs expect the same, and share one object. */
  readonly #expectations = new Map<string, Expectation>();
  /** What jobs last said of their own progress. */
  readonly #reported = new WeakMap<OwnerEntry, string | undefined>();
  readonly #hangs: Hangs | undefined;

  constructor(messages: Messages, checks: Checks, hangs: Hangs | undefined) {
    this.#hangs = hangs;
    this.#stalls = new Stalls(messages, checks);
    this.#loops = new Loops(messages);
  }

  /** `before` is the entry's state before this change. */
  jobChanged(entry: OwnerEntry, job: Job, before: OwnerEntry["state"], now: number): void {
    const expects = expectationOf(job);
    const key = JSON.stringify(expects);
    if (this.#expectations.size >= MAX_EXPECTATIONS) this.#expectations.clear();
    entry.expects = this.#expectations.get(key) ?? expects;
    this.#expectations.set(key, entry.expects);
    if (job.progress !== this.#reported.get(entry)) {
      this.#reported.set(entry, job.progress);
      if (before !== "unseen") this.#hangs?.progressReported(entry, now);
    }
    entry.gang = job.gang;
    entry.between = job.state.is === "suspended" ? job.state.between : undefined;

    // The next attempt has pods of its own.
    if (entry.state === "suspended") entry.lastPodDone = false;
    if (before === "active" && entry.state === "suspended" && !entry.between && entry.root === entry) {
      if (startingIn(entry) === 0) this.#loops.end(entry);
      else if (isQueuedByKueue([job]))
        this.#loops.round(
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

  /** Without `pod`, it has gone. `failed` is true the first time that it is seen to have failed. */
  podChanged(counted: CountedPod, pod: Pod | undefined, failed: boolean, now: number): void {
    const { owner, stage: before } = counted;
    const { root } = owner;
    this.#hangs?.podChanged(owner, counted.uid, pod, now);
    const stage = pod && stageOf(pod);
    const restarts = pod ? restartsOf(pod) : 0;
    // The first sight of a pod says nothing of when its restarts were.
    const restarted = before !== undefined && restarts > counted.restarts;
    const round = pod && (failed || restarted) && roundOf(root, pod, restarted);
    if (round) this.#loops.round(root, round, now);
    counted.restarts = restarts;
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
