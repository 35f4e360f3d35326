import type { Change, ChangeEvent } from "../../events/change.ts";
import { createEvent, type JobRef } from "../../events/envelope.ts";
import type { AutoscalerWord } from "../../shared/classifier/nodes/autoscalers.ts";
import { digest } from "../../shared/runtime/digest.ts";
import { MINUTE, SECOND } from "../../shared/runtime/duration.ts";
import type { OwnerEntry } from "../watch/owner-index.ts";
import { DelayQueue } from "./delay-queue.ts";

type Details = Partial<
  Pick<
    Change,
    | "suspects"
    | "gone"
    | "failure"
    | "longestRunSeconds"
    | "mayNeverFit"
    | "autoscaler"
    | "stalledSince"
    | "loop"
    | "podsBy"
  >
>;

interface Pending {
  type: ChangeEvent["type"];
  id: string;
  data: Change;
  root: OwnerEntry | undefined;
}

/**
 * The least time between two messages about jobs that merely wait, so that a long queue holds up no verdict. Those
 * that were known to wait before a restart have a lane of their own, since there is seldom news of them.
 */
const SLOW_LANES = { waiting: 50, knownToWait: 250 };

const MAX_SUSPECTS = 6;
const MAX_GONE = 100;
/** Jobs come and go for as long as the queue is away. One that is left out, and stays unhealthy, is mentioned again. */
const MAX_PENDING = 50_000;

/** Each message costs a listing of the job's pods, so the larger the job, the longer its changes are gathered. */
const debounceFor = ({ pods }: OwnerEntry) => Math.min(MINUTE, Math.max(2 * SECOND, pods * 12));

/** The same fact gives the same id, from any exporter. */
const headOf = (type: ChangeEvent["type"], job: JobRef, fact: string) => ({
  type,
  job,
  id: digest(`${job.uid} ${type} ${fact}`, 32),
});

/** At most one unsent message for each job. That is what bounds memory while the queue is away. */
export class Messages {
  /** The last word about each job that waits for a node. It goes with every message. */
  readonly autoscalerWords = new WeakMap<OwnerEntry, AutoscalerWord & { at: number }>();
  readonly #lastSentAt = new WeakMap<OwnerEntry, number>();
  readonly #cluster: string;
  readonly #pending = new Map<string, Pending>();
  readonly #delayed = new DelayQueue<string>();
  readonly #laneFreeAt = { waiting: 0, knownToWait: 0 };

  constructor(cluster: string) {
    this.#cluster = cluster;
  }

  get size(): number {
    return this.#pending.size;
  }

  /** When to send a message that is in no hurry. */
  inSlowLane(jobUid: string, now: number, lane: keyof typeof SLOW_LANES = "waiting"): number {
    const freeAt = this.#laneFreeAt;
    if (!this.#pending.has(jobUid)) freeAt[lane] = Math.max(freeAt[lane], now - SECOND) + SLOW_LANES[lane];
    return Math.max(now, freeAt[lane]);
  }

  podChanged(root: OwnerEntry, fact: string, at: number, details: Details = {}): void {
    const due = Math.max(at, (this.#lastSentAt.get(root) ?? 0) + debounceFor(root));
    this.#add(headOf("dev.unstick.pod.changed.v1", root.ref, fact), root, due, details);
  }

  jobChanged(root: OwnerEntry, fact: string, at: number, details: Details = {}): void {
    this.#add(headOf("dev.unstick.job.changed.v1", root.ref, fact), root, at, details);
  }

  checkDue(job: JobRef, root: OwnerEntry | undefined, fact: string, at: number): void {
    this.#add(headOf("dev.unstick.job.due.v1", job, fact), root, at, {});
  }

  /** For messages that the queue did not accept. */
  requeue(events: ChangeEvent[], at: number): void {
    for (const { type, id, data } of events) this.#add({ type, id, job: data.job }, undefined, at, data);
  }

  nextAt(): number {
    return this.#delayed.nextAt();
  }

  take(dueBy: number, now: number, limit: number): ChangeEvent[] {
    const events: ChangeEvent[] = [];
    for (const uid of this.#delayed.takeDue(dueBy)) {
      const pending = this.#pending.get(uid);
      if (!pending) continue;
      this.#pending.delete(uid);
      const { type, id, data, root } = pending;
      if (root) this.#lastSentAt.set(root, now);
      const { message, mayScaleUp = false } = (root && this.autoscalerWords.get(root)) ?? {};
      data.podsBy = root?.podsBy ?? data.podsBy;
      if (message) data.autoscaler = { message, mayScaleUp };
      if (events.push(createEvent(type, id, now, data)) >= limit) break;
    }
    return events;
  }

  #add({ type, id, job }: ReturnType<typeof headOf>, root: OwnerEntry | undefined, at: number, details: Details): void {
    const earlier = this.#pending.get(job.uid);
    if (!earlier && this.#pending.size >= MAX_PENDING) return;
    const { suspects = [], gone = [], longestRunSeconds = 0, failure } = earlier?.data ?? {};
    const data = {
      cluster: this.#cluster,
      job,
      suspects: [...new Set([...suspects, ...(details.suspects ?? [])])].slice(0, MAX_SUSPECTS),
      gone: gone.length < MAX_GONE ? [...gone, ...(details.gone ?? [])].slice(0, MAX_GONE) : gone,
      longestRunSeconds: Math.max(longestRunSeconds, details.longestRunSeconds ?? 0, root?.longestRunSeconds ?? 0),
      failure: details.failure ?? failure,
      stalledSince: details.stalledSince ?? earlier?.data.stalledSince,
      loop: details.loop ?? earlier?.data.loop,
      mayNeverFit: details.mayNeverFit ?? earlier?.data.mayNeverFit,
      podsBy: details.podsBy,
      autoscaler: details.autoscaler,
    };
    this.#pending.set(job.uid, { type, id, data, root: root ?? earlier?.root });
    this.#delayed.setIfSooner(job.uid, at);
  }
}
