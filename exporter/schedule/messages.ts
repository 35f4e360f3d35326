import { type Change, type ChangeEvent, mergeChanges } from "../../events/change.ts";
import { createEvent, type JobRef } from "../../events/envelope.ts";
import type { AutoscalerWord } from "../../shared/classifier/nodes/autoscalers.ts";
import { digest } from "../../shared/runtime/digest.ts";
import { MINUTE, SECOND } from "../../shared/runtime/duration.ts";
import type { Incidents } from "../watch/incidents.ts";
import type { OwnerEntry } from "../watch/owner-index.ts";
import { DelayQueue } from "./delay-queue.ts";

type Details = Partial<Change>;

interface Pending {
  type: ChangeEvent["type"];
  id: string;
  data: Change;
  root: OwnerEntry | undefined;
}

/**
 * The least time between two messages about jobs that only wait, so that a long queue delays no verdict. Jobs that
 * were already waiting before a restart have a slower lane, since they have seldom changed.
 */
const SLOW_LANES = { waiting: 50, knownToWait: 250 };

const MAX_SUSPECTS = 6;
const MAX_GONE = 100;
/** Bounds memory while the queue is down. A job that is left out, and stays unhealthy, gets another message later. */
const MAX_PENDING = 50_000;

/** Each message costs a listing of the job's pods, so the larger the job, the longer its changes are gathered. */
const debounceFor = ({ pods }: OwnerEntry) => Math.min(MINUTE, Math.max(2 * SECOND, pods * 12));

/** The same fact gives the same id, from any exporter. */
const headOf = (type: ChangeEvent["type"], job: JobRef, fact: string) => ({
  type,
  job,
  id: digest(`${job.uid} ${type} ${fact}`, 32),
});

/** At most one unsent message for each job. Later changes are merged into it. */
export class Messages {
  /** The autoscaler's latest Event about each job that waits for a node. Every message carries it. */
  readonly autoscalerWords = new WeakMap<OwnerEntry, AutoscalerWord & { at: number }>();
  readonly #lastSentAt = new WeakMap<OwnerEntry, number>();
  readonly #cluster: string;
  readonly #incidents: Incidents;
  readonly #pending = new Map<string, Pending>();
  readonly #delayed = new DelayQueue<string>();
  readonly #laneFreeAt = { waiting: 0, knownToWait: 0 };

  constructor(cluster: string, incidents: Incidents) {
    this.#incidents = incidents;
    this.#cluster = cluster;
  }

  get size(): number {
    return this.#pending.size;
  }

  /** When to send a message which says only that a job waits. */
  inSlowLane(jobUid: string, now: number): number {
    const incident = this.#incidents.get(jobUid);
    const lane = incident?.onlyWaits && incident.needsRecheck ? "knownToWait" : "waiting";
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
      const incident = this.#incidents.get(uid);
      if (incident) incident.needsRecheck = false;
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
    const longestRunSeconds = root?.longestRunSeconds ?? 0;
    const change = { cluster: this.#cluster, job, suspects: [], gone: [], longestRunSeconds, ...details };
    const merged = earlier ? mergeChanges(earlier.data, change) : change;
    const data = { ...merged, suspects: merged.suspects.slice(0, MAX_SUSPECTS), gone: merged.gone.slice(0, MAX_GONE) };
    this.#pending.set(job.uid, { type, id, data, root: root ?? earlier?.root });
    this.#delayed.setIfSooner(job.uid, at);
  }
}
