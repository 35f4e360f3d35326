import type { ChangeEvent } from "../../events/change.ts";
import { MINUTE, SECOND } from "../../shared/runtime/duration.ts";
import type { Incidents, WatchedIncident } from "../watch/incidents.ts";
import type { OwnerIndex } from "../watch/owner-index.ts";
import { DelayQueue } from "./delay-queue.ts";
import type { Messages } from "./messages.ts";

/** A lost message only delays a verdict, by this much. */
export const RESEND_AFTER = 2 * MINUTE;

/** An incident's next check may be hours away, so check again this long after a message, in case the message was lost. */
const FOLLOW_UP = 5 * MINUTE;

/** If the function's clock is behind ours, it answers a due check with the same time again. */
const LEAST_GAP = 250;

/** The timer: asks for a check when an incident's nextCheckAt comes, and again for as long as the incident stays due. */
export class Checks {
  /** Both are by the UID of the job. */
  readonly #delayed = new DelayQueue<string>();
  readonly #sentAt = new Map<string, number>();
  /** By the name of the node. */
  readonly #nodeChangedAt = new Map<string, number>();
  readonly #incidents: Incidents;
  readonly #owners: OwnerIndex;
  readonly #messages: Messages;

  constructor(incidents: Incidents, owners: OwnerIndex, messages: Messages) {
    this.#incidents = incidents;
    this.#owners = owners;
    this.#messages = messages;
  }

  schedule({ job, nodes, checkedAt, nextCheckAt, needsRecheck }: WatchedIncident, isNew: boolean, now: number): void {
    const at = Math.max(nextCheckAt, (this.#sentAt.get(job.uid) ?? 0) + LEAST_GAP);
    // Anything may have happened to the job while no exporter ran.
    this.#delayed.set(job.uid, isNew && needsRecheck ? now : at);
    // The check that wrote this incident may have read its node just before the node became suspect.
    if (nodes.some((node = "") => (this.#nodeChangedAt.get(node) ?? 0) > checkedAt))
      this.checkBy(job.uid, now + SECOND);
  }

  cancel(jobUid: string): void {
    this.#delayed.cancel(jobUid);
    this.#sentAt.delete(jobUid);
  }

  /** Brings a job's next check forward. */
  checkBy(jobUid: string, at: number): void {
    this.#delayed.setIfSooner(jobUid, at);
  }

  messageSent({ type, data }: ChangeEvent, now: number): void {
    if (type !== "dev.unstick.job.due.v1" && this.#incidents.isOpen(data.job.uid))
      this.checkBy(data.job.uid, now + FOLLOW_UP);
  }

  nodeChanged(name: string, now: number): void {
    this.#nodeChangedAt.set(name, now);
    for (const [uid, { nodes }] of this.#incidents) if (nodes.includes(name)) this.checkBy(uid, now + SECOND);
  }

  /** A node that is new, or offers something new, may take a pod that fitted no node. */
  capacityChanged(now: number): void {
    for (const [uid, { cause }] of this.#incidents)
      if (cause === "NeverFits" && this.#incidents.isOpen(uid))
        this.checkBy(uid, Math.max(now + SECOND, (this.#sentAt.get(uid) ?? 0) + FOLLOW_UP));
  }

  nextAt(): number {
    return this.#delayed.nextAt();
  }

  fire(now: number): void {
    for (const uid of this.#delayed.takeDue(now)) {
      const incident = this.#incidents.get(uid);
      if (!incident) continue;
      const { job, nextCheckAt, onlyWaits } = incident;
      const at = onlyWaits ? this.#messages.inSlowLane(uid, now) : now;
      this.#messages.checkDue(job, this.#owners.entries.get(uid), `${nextCheckAt}`, at);
      this.#sentAt.set(uid, now);
      this.#delayed.set(uid, Math.max(nextCheckAt, at + RESEND_AFTER));
    }
  }
}
