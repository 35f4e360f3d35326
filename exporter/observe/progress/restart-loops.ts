import type { Loop } from "../../../events/change.ts";
import { LONGEST_BACK_OFF } from "../../../shared/classifier/back-off.ts";
import type { Pod } from "../../../shared/kubernetes/objects/pod.ts";
import { describeExit, failedContainer } from "../../../shared/kubernetes/objects/pod-facts.ts";
import { scrub } from "../../../shared/kubernetes/objects/privacy.ts";
import { formatDuration, HOUR, MINUTE, SECOND } from "../../../shared/runtime/duration.ts";
import { isoOf } from "../../../shared/runtime/instant.ts";
import { DelayQueue } from "../../schedule/delay-queue.ts";
import type { Messages } from "../../schedule/messages.ts";
import type { OwnerEntry } from "../../watch/owner-index.ts";

/** A run of a pod, or an admission of a job, that failed. */
export interface FailedAttempt {
  /** Empty for an admission of the whole job. */
  replica: string;
  what: string;
  ranMs: number;
  pod?: Loop["pod"];
}

interface RestartLoop extends FailedAttempt {
  since: number;
  lastAt: number;
  /** When the loop was last reported. An attempt may take only seconds. */
  sentAt: number;
  attempts: number;
  until: number;
}

const MIN_ATTEMPTS = 3;
/** Longer than the usual time-outs of a rendezvous or a collective. A longer run is work, however regular its end. */
const LONGEST_ATTEMPT = 70 * MINUTE;
/** Kueue waits up to an hour before it admits a job again, and then half an hour for its pods. */
const LONGEST_REQUEUE = 2 * HOUR;

/**
 * Finds jobs that fail in the same way again and again, and asks for a check once that has lasted. A restart loses the
 * attempts counted so far, which delays the report.
 */
export class RestartLoops {
  readonly #loops = new Map<OwnerEntry, RestartLoop>();
  readonly #delayed = new DelayQueue<OwnerEntry>();
  readonly #messages: Messages;

  constructor(messages: Messages) {
    this.#messages = messages;
  }

  attemptFailed(job: OwnerEntry, attempt: FailedAttempt, now: number): void {
    const known = this.#loops.get(job);
    const open = known && now < known.until ? known : undefined;
    // After a restart of the whole job another pod may be the first to fail. One that ran beside it is no new attempt.
    const isAnother = open !== undefined && open.replica !== attempt.replica;
    const pause = now - attempt.ranMs - (open?.lastAt ?? 0);
    if (isAnother && (pause <= 0 || !open.pod || !attempt.pod)) return;
    const earlier = isAnother && pause > 2 * LONGEST_BACK_OFF ? undefined : open;
    if (attempt.ranMs > LONGEST_ATTEMPT) {
      this.end(job);
      return;
    }
    // An ordinary crash comes at any time. A time-out or a probe ends every run after the same time.
    const areShort = Math.max(attempt.ranMs, earlier?.ranMs ?? 0) < job.settings.crashLoop.stableAfter;
    const continues =
      earlier && (areShort || Math.abs(attempt.ranMs - earlier.ranMs) <= earlier.ranMs / 10 + 10 * SECOND);
    const until = now + (attempt.pod ? 1.5 * attempt.ranMs + 2 * LONGEST_BACK_OFF : LONGEST_REQUEUE);
    // The attempt after a long run may be the first of any length.
    const expiresAt = continues ? until : Math.max(until, now + LONGEST_ATTEMPT);
    const since = continues ? earlier.since : now - attempt.ranMs;
    const sentAt = continues ? earlier.sentAt : 0;
    this.#loops.set(job, {
      ...attempt,
      since,
      lastAt: now,
      sentAt,
      attempts: continues ? earlier.attempts + 1 : 1,
      until: expiresAt,
    });
    this.#delayed.set(job, Math.max(now + SECOND, sentAt + LONGEST_BACK_OFF));
  }

  /** A job that its queue keeps evicting can be reported only while it is admitted. */
  admitted(job: OwnerEntry, now: number): void {
    if (this.#loops.has(job)) this.#delayed.set(job, now + MINUTE);
  }

  /** Something has completed, or the job is over. */
  end(job: OwnerEntry): void {
    this.#loops.delete(job);
    this.#delayed.cancel(job);
  }

  nextAt(): number {
    return this.#delayed.nextAt();
  }

  fire(now: number): void {
    for (const job of this.#delayed.takeDue(now)) {
      const current = this.#loops.get(job);
      if (!current) continue;
      const { since, lastAt, attempts, until, ranMs, what, pod } = current;
      const dueAt = since + job.settings.respondTo("NoProgress").reportAfter;
      if (now >= until) this.#loops.delete(job);
      else this.#delayed.set(job, now < dueAt ? Math.min(dueAt, until) : until);
      if (now < dueAt || now >= until || attempts < MIN_ATTEMPTS || !job.isActive || job.optsOut) continue;
      current.sentAt = now;
      const loop = {
        since: isoOf(since),
        lastAt: isoOf(lastAt),
        rounds: attempts,
        until: isoOf(until),
        ranSeconds: ranMs / SECOND,
        what,
        pod,
      };
      this.#messages.podChanged(job, `loop ${since} ${attempts}`, now, { loop });
    }
  }
}

/** The attempt that a pod's change has ended, if any. Preemption and eviction by others do not count. */
export function failedAttemptOf(job: OwnerEntry, pod: Pod, restarted: boolean): FailedAttempt | undefined {
  const failed = restarted ? pod.containers.find(({ role, last }) => role === "main" && last) : undefined;
  const run = failed?.last ?? failedContainer(pod)?.run;
  const byKubelet = /^(Evicted|UnexpectedAdmissionError|NodeAffinity|ProviderFailed|OutOf.+)$/.test(pod.reason);
  if (!byKubelet && (pod.disrupted || !run)) return undefined;
  const { role, replica } = job.kind.replicaOf(pod);
  const what =
    byKubelet || !run
      ? scrub(`${pod.reason}: ${pod.message}`, 300)
      : `${describeExit(run)} after ${formatDuration(run.ranMs)}`;
  return { replica, what, ranMs: run?.ranMs ?? 0, pod: { name: pod.meta.name, uid: pod.meta.uid, role } };
}
