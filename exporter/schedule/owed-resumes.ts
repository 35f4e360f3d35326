import type { RequeueMark } from "../../shared/requeue/mark.ts";
import { MINUTE } from "../../shared/runtime/duration.ts";
import type { OwnerEntry } from "../watch/owner-index.ts";
import { DelayQueue } from "./delay-queue.ts";
import type { Messages } from "./messages.ts";

const REMIND_EVERY = 5 * MINUTE;

/**
 * Asks for a check of a job that is still requeued after its time to retry. The job's incident normally does that, but
 * an incident can be deleted. A restart loses nothing, since the mark is on the job.
 */
export class OwedResumes {
  readonly #delayed = new DelayQueue<OwnerEntry>();
  readonly #messages: Messages;

  constructor(messages: Messages) {
    this.#messages = messages;
  }

  update(job: OwnerEntry, mark: RequeueMark | undefined, now: number): void {
    // The job's owner can edit the mark.
    if (mark) this.#delayed.set(job, Math.max(now, Math.min(mark.retryAt, now + 3 * REMIND_EVERY)) + MINUTE);
    else this.#delayed.cancel(job);
  }

  nextAt(): number {
    return this.#delayed.nextAt();
  }

  fire(now: number): void {
    for (const job of this.#delayed.takeDue(now)) {
      if (job.state !== "suspended" && job.state !== "active") continue;
      this.#messages.jobChanged(job, `resume ${now}`, now);
      this.#delayed.set(job, now + REMIND_EVERY);
    }
  }
}
