import { timeFor } from "../../../shared/classifier/detectors/detector.ts";
import type { Stall } from "../../../shared/classifier/stall.ts";
import { stallOf } from "../../../shared/classifier/stall.ts";
import { DAY, MINUTE, SECOND } from "../../../shared/runtime/duration.ts";
import { isoOf } from "../../../shared/runtime/instant.ts";
import { RESEND_AFTER } from "../../schedule/checks.ts";
import { DelayQueue } from "../../schedule/delay-queue.ts";
import type { Messages } from "../../schedule/messages.ts";
import type { Incidents } from "../../watch/incidents.ts";
import type { OwnerEntry } from "../../watch/owner-index.ts";

interface Stalled {
  cause: Stall["cause"];
  since: number;
}

/** Times stalled jobs, and asks for a check of those that stay stalled. A restart starts the timers again, which delays the report. */
export class Stalls {
  readonly #stalled = new Map<OwnerEntry, Stalled>();
  readonly #delayed = new DelayQueue<OwnerEntry>();
  readonly #messages: Messages;
  readonly #incidents: Incidents;

  constructor(messages: Messages, incidents: Incidents) {
    this.#messages = messages;
    this.#incidents = incidents;
  }

  /** Call it whenever a job's counts change. `moved` is for a pod that has started or succeeded. */
  update(job: OwnerEntry, moved: boolean, now: number): void {
    const stall = job.kind.level === "job" ? stallOf(job) : undefined;
    const earlier = this.#stalled.get(job);
    if (earlier && stall?.cause === earlier.cause && !moved) return;
    if (earlier && this.#incidents.isOpen(job.uid))
      this.#messages.podChanged(job, `moved ${earlier.since}`, now + SECOND);
    if (!stall) {
      this.#stalled.delete(job);
      this.#delayed.cancel(job);
      return;
    }
    this.#stalled.set(job, { cause: stall.cause, since: now });
    this.#delayed.set(job, timeFor(stall.cause, { settings: job.settings, now }));
  }

  nextAt(): number {
    return this.#delayed.nextAt();
  }

  fire(now: number): void {
    for (const job of this.#delayed.takeDue(now)) {
      const stalled = this.#stalled.get(job);
      // The job may have become another job's part since.
      if (!stalled || job.root !== job) continue;
      const isKnown = this.#incidents.get(job.uid)?.cause === stalled.cause && this.#incidents.isOpen(job.uid);
      if (!isKnown && !job.optsOut) {
        const details = { stalledSince: isoOf(stalled.since), ranWhileQueued: job.ranWhileQueued || undefined };
        this.#messages.jobChanged(job, `stalled ${stalled.since}`, now, details);
      }
      // A message may be lost. The longer a job has been stalled, the less a reminder matters.
      this.#delayed.set(job, now + Math.min(DAY, Math.max(RESEND_AFTER, now - stalled.since - 28 * MINUTE)));
    }
  }
}
