import type { Output, Quiet } from "../../../events/signals.ts";
import type { RunningPod } from "../../../shared/classifier/hangs/work.ts";
import { MINUTE } from "../../../shared/runtime/duration.ts";

/** One spell in which a job has shown no sign of work. */
export interface Spell extends Pick<Quiet, "lacks" | "oddPod" | "together"> {
  /** Since when its metrics have been idle, whatever its logs did. */
  idleSince: number;
  /** The last sign of work in either. */
  since: number;
  /** The end of the last gap in its metrics, or of the last crowd that it was part of. */
  watchedSince: number;
  sampledAt: number;
  logs?: { readAt: number; lastLines: Output["lastLines"] };
  /** Two reads have found its logs unchanged, and it has been quiet for long enough to be reported. */
  hangs: boolean;
}

/** Jobs that fell quiet at about the same time. One that fails or is deleted has not resumed. */
export interface Crowd {
  size: number;
  resumed: number;
}

/** One job's signs of work over time. */
export class JobActivity {
  /** By UID. */
  readonly pods = new Map<string, RunningPod>();
  spell: Spell | undefined;
  /** It outlasts a spell that ends in a restart. */
  crowd: Crowd | undefined;
  hasWorked = false;
  longestPause = 0;
  /** The last sign of life. Undefined if there has been none since this exporter started. */
  activeAt: number | undefined;
  /** No spell begins before this: when its pods last changed, or it reported progress. */
  #movedAt: number;
  #workingSince: number | undefined;

  constructor(now: number) {
    this.#movedAt = now;
  }

  /** It idles and logs, as it always has. So it did not fall quiet, whatever other jobs did when it began. */
  get onlyEverLogged(): boolean {
    const { spell } = this;
    return (
      !this.hasWorked && spell?.logs !== undefined && spell.since - spell.idleSince > spell.logs.readAt - spell.since
    );
  }

  /** A new pod or run may have to index and compile all over again. A pause that ends in a restart was not survived. */
  podsChanged(oneBegan: boolean, now: number): void {
    this.spell = undefined;
    this.#movedAt = now;
    if (!oneBegan) return;
    this.hasWorked = false;
    this.#workingSince = undefined;
  }

  /** @param proof how long work must last to count as the job's first. Loading a model is activity too. */
  worked(proof: number, now: number): void {
    this.#workingSince ??= now;
    this.hasWorked ||= now - this.#workingSince >= proof;
    this.#resume(now);
  }

  reportedProgress(now: number): void {
    this.worked(0, now);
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
    const spell = this.spell ?? {
      ...seen,
      idleSince: from,
      since: from,
      watchedSince,
      sampledAt: now,
      hangs: false,
    };
    if (now - spell.sampledAt > longestGap) spell.watchedSince = watchedSince;
    this.spell = Object.assign(spell, seen, { sampledAt: now });
  }

  /** A node's clock is trusted only where two reads bear it out. Returns false if a container is missing. */
  logsRead({ lastLines }: Output, now: number): boolean {
    const { spell } = this;
    if (!spell) return false;
    const { logs } = spell;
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
    spell.logs = { readAt: now, lastLines };
    if (wroteAt <= spell.since) return true;
    // Only the last line's time is known, so the pause is sure to have lasted only until the read before.
    if (logs) this.#notePause(spell, logs.readAt);
    if (logs) this.activeAt = now;
    Object.assign(spell, { since: wroteAt, watchedSince: Math.max(spell.watchedSince, wroteAt), hangs: false });
    return true;
  }

  /** It has shown that nothing which it shares with the others keeps it from going on. */
  leaveCrowd(): void {
    if (this.crowd) this.crowd.resumed++;
    this.crowd = undefined;
    if (this.spell) this.spell.together = undefined;
  }

  #resume(now: number): void {
    const { spell } = this;
    this.leaveCrowd();
    // A gap in the metrics may have hidden the real end of the pause.
    if (spell) this.#notePause(spell, Math.min(now, spell.sampledAt + MINUTE));
    this.spell = undefined;
    this.activeAt = now;
  }

  #notePause({ since }: Spell, until: number): void {
    this.longestPause = Math.max(this.longestPause, until - since);
  }
}
