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

/** One attempt that came to nothing. */
export interface Round {
  /** Empty for an admission of the whole job. */
  replica: string;
  what: string;
  ranMs: number;
  pod?: Loop["pod"];
}

interface Streak extends Round {
  since: number;
  lastAt: number;
  /** When it was last told. A round may take only seconds. */
  sentAt: number;
  rounds: number;
  until: number;
}

const LEAST_ROUNDS = 3;
/** Longer than the usual time-outs of a rendezvous or a collective. A longer run is work, however regular its end. */
const LONGEST_ROUND = 70 * MINUTE;
/** Kueue waits up to an hour before it admits a job again, and then half an hour for its pods. */
const LONGEST_REQUEUE = 2 * HOUR;

/** Follows each job that keeps coming to the same end, and asks for a check once that has lasted. */
export class Loops {
  readonly #streaks = new Map<OwnerEntry, Streak>();
  readonly #delayed = new DelayQueue<OwnerEntry>();
  readonly #messages: Messages;

  constructor(messages: Messages) {
    this.#messages = messages;
  }

  round(job: OwnerEntry, round: Round, now: number): void {
    const known = this.#streaks.get(job);
    const open = known && now < known.until ? known : undefined;
    // After a restart of the whole job another pod may be the first to fail. One that ran beside it is no new round.
    const isAnother = open !== undefined && open.replica !== round.replica;
    const pause = now - round.ranMs - (open?.lastAt ?? 0);
    if (isAnother && (pause <= 0 || !open.pod || !round.pod)) return;
    const earlier = isAnother && pause > 2 * LONGEST_BACK_OFF ? undefined : open;
    if (round.ranMs > LONGEST_ROUND) {
      this.end(job);
      return;
    }
    // A crash that is the program's own luck comes at any time. A time-out or a probe comes like clockwork.
    const areShort = Math.max(round.ranMs, earlier?.ranMs ?? 0) < job.settings.crashLoop.stableAfter;
    const goesOn = earlier && (areShort || Math.abs(round.ranMs - earlier.ranMs) <= earlier.ranMs / 10 + 10 * SECOND);
    const until = now + (round.pod ? 1.5 * round.ranMs + 2 * LONGEST_BACK_OFF : LONGEST_REQUEUE);
    // The round after a long run may be the first of any length.
    const patience = goesOn ? until : Math.max(until, now + LONGEST_ROUND);
    const since = goesOn ? earlier.since : now - round.ranMs;
    const sentAt = goesOn ? earlier.sentAt : 0;
    this.#streaks.set(job, {
      ...round,
      since,
      lastAt: now,
      sentAt,
      rounds: goesOn ? earlier.rounds + 1 : 1,
      until: patience,
    });
    this.#delayed.set(job, Math.max(now + SECOND, sentAt + LONGEST_BACK_OFF));
  }

  /** A job that goes round through its queue can only be reported while it is admitted. */
  admitted(job: OwnerEntry, now: number): void {
    if (this.#streaks.has(job)) this.#delayed.set(job, now + MINUTE);
  }

  /** Something has completed, or the job is over. With `replica`, only a streak of that one ends. */
  end(job: OwnerEntry, replica?: string): void {
    if (replica !== undefined && this.#streaks.get(job)?.replica !== replica) return;
    this.#streaks.delete(job);
    this.#delayed.cancel(job);
  }

  nextAt(): number {
    return this.#delayed.nextAt();
  }

  fire(now: number): void {
    for (const job of this.#delayed.takeDue(now)) {
      const streak = this.#streaks.get(job);
      if (!streak) continue;
      const { since, lastAt, rounds, until, ranMs, what, pod } = streak;
      const dueAt = since + job.settings.respondTo("NoProgress").reportAfter;
      if (now >= until) this.#streaks.delete(job);
      else this.#delayed.set(job, now < dueAt ? Math.min(dueAt, until) : until);
      if (now < dueAt || now >= until || rounds < LEAST_ROUNDS || !job.isActive || job.annotation("mode") === "off")
        continue;
      streak.sentAt = now;
      const loop = {
        since: isoOf(since),
        lastAt: isoOf(lastAt),
        rounds,
        until: isoOf(until),
        ranSeconds: ranMs / SECOND,
        what,
        pod,
      };
      this.#messages.podChanged(job, `loop ${since} ${rounds}`, now, { loop });
    }
  }
}

/** The round that a pod's change has ended, if any. Preemption and eviction by others are nobody's loop. */
export function roundOf(job: OwnerEntry, pod: Pod, restarted: boolean): Round | undefined {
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
