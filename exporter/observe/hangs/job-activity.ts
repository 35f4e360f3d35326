import type { Output, Quiet } from "../../../events/signals.ts";
import type { RunningPod } from "../../../shared/classifier/hangs/work.ts";
import { MINUTE } from "../../../shared/runtime/duration.ts";

/** A period in which a job has shown no sign of work. */
export interface IdlePeriod extends Pick<Quiet, "lacks" | "oddPod" | "together"> {
  /** Since when the metrics have been idle, whatever the logs did. */
  idleSince: number;
  /** The last sign of work in metrics or logs. */
  since: number;
  /** The end of the last gap in the metrics, or of the job's time in a quiet group. The grace counts from here. */
  watchedSince: number;
  sampledAt: number;
  logs?: { readAt: number; lastLines: Output["lastLines"] };
  /** Two reads have found the logs unchanged, and the job has been quiet for long enough to be reported. */
  hangs: boolean;
}

/** Jobs that fell quiet at about the same time. One that fails or is deleted has not resumed. */
export interface QuietGroup {
  size: number;
  resumed: number;
}

/** One job's signs of work over time. */
export class JobActivity {
  /** By UID. */
  readonly pods = new Map<string, RunningPod>();
  idle: IdlePeriod | undefined;
  /** The job stays in its group when its pods restart. */
  group: QuietGroup | undefined;
  hasWorked = false;
  longestPause = 0;
  /** The last sign of life. Undefined if there has been none since this exporter started. */
  activeAt: number | undefined;
  /** When the job's pods last changed or it reported progress. No idle period begins before this. */
  #movedAt: number;
  #workingSince: number | undefined;
  /** The first percentage that the job reported after its pods started. */
  #firstPercent: number | undefined;

  constructor(now: number) {
    this.#movedAt = now;
  }

  /** The job has always had idle metrics and an active log. So it did not fall quiet, whatever other jobs did. */
  get onlyEverLogged(): boolean {
    const { idle } = this;
    return !this.hasWorked && idle?.logs !== undefined && idle.since - idle.idleSince > idle.logs.readAt - idle.since;
  }

  /** A new pod or run may have to index and compile all over again. A pause that ends in a restart was not survived. */
  podsChanged(podStarted: boolean, now: number): void {
    this.idle = undefined;
    this.#movedAt = now;
    if (!podStarted) return;
    this.hasWorked = false;
    this.#workingSince = undefined;
    this.#firstPercent = undefined;
  }

  /** @param proof how long work must last to count as the job's first. Loading a model is activity too. */
  worked(proof: number, now: number): void {
    this.#workingSince ??= now;
    this.hasWorked ||= now - this.#workingSince >= proof;
    this.#resume(now);
  }

  /** Any report is a sign of life. Only a rise is work: a trainer posts its starting point before it compiles. */
  reportedProgress(percent: number | undefined, now: number): void {
    this.#firstPercent ??= percent;
    this.hasWorked ||= (percent ?? 0) > (this.#firstPercent ?? 0);
    this.#resume(now);
    this.#movedAt = now;
  }

  prepared(now: number): void {
    this.#workingSince = undefined;
    this.#resume(now);
  }

  /** @param longestGap between two samples that still leaves nothing unseen. */
  idled(seen: Pick<Quiet, "lacks" | "oddPod">, window: number, longestGap: number, now: number): void {
    const from = now - window;
    // A rate is spread over the whole window, so it understates the work of a pod that is younger than that.
    if (from < this.#movedAt) return;
    // The work may have gone on until the window's first scrape, and there are some three in a window.
    const watchedSince = now - (2 * window) / 3;
    this.#workingSince = undefined;
    const idle = this.idle ?? {
      ...seen,
      idleSince: from,
      since: from,
      watchedSince,
      sampledAt: now,
      hangs: false,
    };
    if (now - idle.sampledAt > longestGap) idle.watchedSince = watchedSince;
    this.idle = Object.assign(idle, seen, { sampledAt: now });
  }

  /** A node's clock is trusted only where two reads confirm it. Returns false if a container is missing. */
  logsRead({ lastLines }: Output, now: number): boolean {
    const { idle } = this;
    if (!idle) return false;
    const { logs } = idle;
    let wroteAt = 0;
    for (const { name, containers, clockLag } of this.pods.values()) {
      for (const key of containers.map((container) => `${name}/${container}`)) {
        const stamp = lastLines[key];
        if (stamp === undefined) return false;
        const time = Math.min(now, Date.parse(stamp) + clockLag);
        if (!logs) wroteAt = Math.max(wroteAt, time || 0);
        else if (stamp !== logs.lastLines[key]) wroteAt = Math.max(wroteAt, time >= logs.readAt ? time : now);
      }
    }
    idle.logs = { readAt: now, lastLines };
    if (wroteAt <= idle.since) return true;
    // Only the last line's time is known, so the pause is sure to have lasted only until the read before.
    if (logs) this.#notePause(idle, logs.readAt);
    if (logs) this.activeAt = now;
    Object.assign(idle, { since: wroteAt, watchedSince: Math.max(idle.watchedSince, wroteAt), hangs: false });
    return true;
  }

  /** The job has shown that no shared fault stops it. */
  leaveGroup(): void {
    if (this.group) this.group.resumed++;
    this.group = undefined;
    if (this.idle) this.idle.together = undefined;
  }

  #resume(now: number): void {
    const { idle } = this;
    this.leaveGroup();
    // A gap in the metrics may have hidden the real end of the pause.
    if (idle) this.#notePause(idle, Math.min(now, idle.sampledAt + MINUTE));
    this.idle = undefined;
    this.activeAt = now;
  }

  #notePause({ since }: IdlePeriod, until: number): void {
    this.longestPause = Math.max(this.longestPause, until - since);
  }
}
