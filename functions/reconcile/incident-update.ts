import { createEvent } from "../../events/envelope.ts";
import type { Outcome, Problem, PublishedEvent } from "../../events/published.ts";
import { type Finding, isRetryable } from "../../shared/classifier/finding.ts";
import { hasSomethingToCount } from "../../shared/classifier/memory.ts";
import { deleteIncident, type Incident, incidentName, saveIncident } from "../../shared/incident/incident.ts";
import { closeOverstays } from "../../shared/incident/overstays.ts";
import type { EntryType } from "../../shared/incident/schema.ts";
import { isOpen, type Status } from "../../shared/incident/schema.ts";
import type { Job } from "../../shared/kinds/job.ts";
import { isNamespaceGoing, isStale } from "../../shared/kubernetes/api/cluster.ts";
import { clip, nameProgram } from "../../shared/kubernetes/objects/privacy.ts";
import { DAY, MINUTE, SECOND } from "../../shared/runtime/duration.ts";
import { isoOf } from "../../shared/runtime/instant.ts";
import type { Host } from "./context.ts";
import { keepForRoutes } from "./keep-for-routes.ts";

const MAX_HISTORY = 24;
const MAX_OUTBOX = 4;

/** Jobs fail by themselves all day. Their incidents need only outlast the day in which the exporter tells of them. */
const ORDINARY_RETENTION = 2 * DAY;

/** A check this late means that unstick was away. */
const LONG_GAP = 10 * MINUTE;

/** The scheduler's counts in a message change all day, and are no news. */
const gistOf = ({ state, mode, finding, memory, outbox }: Status) =>
  JSON.stringify([
    state,
    mode,
    finding?.cause,
    finding?.affectedPods,
    memory.tracks.map(({ key }) => key),
    outbox.length,
  ]);

/** One job's incident during one check: what changes in it, and the events to publish for those changes. */
export class IncidentUpdate {
  readonly incident: Incident;
  readonly status: Status;
  readonly now: number;
  /** When the job was checked before. */
  readonly checkedBefore: number;
  /** The CronJob whose run this is. */
  parent: Job | undefined;
  readonly #host: Host;
  /** How many of the outbox's events are safely stored. */
  #saved: number;
  readonly #gist: string;
  readonly #wasDueAt: number;

  constructor(incident: Incident, host: Host) {
    this.incident = incident;
    this.status = incident.status;
    this.#host = host;
    this.#saved = incident.status.outbox.length;
    this.now = host.now();
    this.#gist = gistOf(incident.status);
    this.#wasDueAt = incident.status.nextCheckAt;
    const { state, finding, checkedAt, nextCheckAt } = this.status;
    // Time that nobody watched is not counted.
    const watched = Math.max(0, Math.min(this.now, nextCheckAt + LONG_GAP) - checkedAt);
    if (isOpen(state) && finding) this.status.gpuSeconds += Math.round((finding.gpus * watched) / SECOND);
    this.checkedBefore = checkedAt;
    this.status.checkedAt = this.now;
  }

  setMode(mode: Status["mode"]): void {
    const { state, mode: before, restraints } = this.status;
    if (isOpen(state) && mode === "enforce" && before === "observe") restraints.confirmFrom = this.now;
    this.status.mode = mode;
  }

  record(what: EntryType, { cause, program }: Pick<Finding, "cause" | "program">, note: string): void {
    const { history } = this.status;
    history.push({ at: this.now, what, cause, note: clip(nameProgram(note, program), 240) });
    // Keep the first entries as well as the latest.
    if (history.length > MAX_HISTORY) history.splice(4, 1);
  }

  /** True the first time in an episode that it is called with this key. */
  isFirst(key: string): boolean {
    const { said } = this.status;
    if (said.includes(key)) return false;
    this.status.said = [...said.slice(-40), key];
    return true;
  }

  /** The same for the same fact, however often a retry arrives at it. */
  idOf(fact: string): string {
    return `${this.incident.job.uid}.${this.status.episode}.${fact}`;
  }

  problemOf(finding: Finding): Problem {
    const { rule: _rule, setting: _setting, program: _program, since, ...told } = finding;
    const { job } = this.incident;
    const { labels, mode, run } = this.status;
    const about = { cluster: this.#host.installation.cluster, job, labels, incident: incidentName(job), mode };
    return {
      ...about,
      ...told,
      since: isoOf(since),
      retryable: isRetryable(finding),
      repeats: run?.repeats || undefined,
      wrapper: this.status.wrapper?.name,
      engine: finding.engine && { ...finding.engine, repeats: run?.followsTask || undefined },
    };
  }

  /** The first run of a CronJob is reported, and the second says that it repeats. The rest would say nothing new. */
  get isRepeat(): boolean {
    return !this.status.wrapper && (this.status.run?.repeats ?? 0) >= 2;
  }

  enqueueEvent(event: PublishedEvent): void {
    if (!this.status.outbox.some(({ id }) => id === event.id)) this.status.outbox.push(event);
  }

  /** The problem is over. If it was reported, so is its end. */
  close(outcome: Outcome): void {
    const { status } = this;
    const { state, history } = status;
    if (!isOpen(state)) return;
    const finding = status.reported ?? status.finding;
    const mended = outcome === "running" || outcome === "succeeded";
    if (state === "Stuck" && finding) {
      const data = { ...this.problemOf(finding), outcome };
      if (!this.isRepeat)
        this.enqueueEvent(createEvent("dev.unstick.job.recovered.v1", this.idOf("recovered"), this.now, data));
      this.record(mended ? "recovered" : "ended", finding, outcome);
      status.episode++;
    }
    // A problem that passed before it was reported leaves an earlier episode's record as it was.
    const wasEverReported = state === "Stuck" || history.some(({ what }) => what !== "seen");
    status.state = wasEverReported ? (mended ? "Recovered" : "Ended") : "Counting";
    Object.assign(status, {
      finding,
      reported: undefined,
      overstays: closeOverstays(status.overstays, mended, this.now),
      outcome,
      closedAt: this.now,
      plan: undefined,
      effects: undefined,
      said: [],
      restraints: {},
    });
  }

  /** Keeps an incident that is not open until its retention ends, or for as long as it has something to count. */
  async rest(jobGoesOn: boolean): Promise<void> {
    const { status, now } = this;
    const neverStuck =
      status.failedBy === "owner" && status.history.every(({ what }) => what === "seen" || what === "ownerFailed");
    const retention = neverStuck ? ORDINARY_RETENTION : this.#host.installation.policy.retention;
    const counts = (jobGoesOn && hasSomethingToCount(status.memory)) || status.claim !== undefined;
    const expiresAt = status.state === "Counting" ? now : (status.closedAt ?? now) + retention;
    if (counts || expiresAt > now) return this.finish(expiresAt > now ? expiresAt : now + retention);
    await this.#publish();
    if (status.undelivered) return this.finish(now + DAY);
    await deleteIncident(this.#host.cluster, this.incident);
  }

  /** Saves now, and asks for another check soon in case this is the last step that runs. */
  async checkpoint(): Promise<void> {
    // While events cannot be published, nothing more is done that would add to them.
    if (this.status.outbox.length > MAX_OUTBOX) await this.#publish(this.#saved);
    await this.#save(this.now + MINUTE);
  }

  /** Saves, publishes the outbox, and saves again with it empty. */
  async finish(nextCheckAt: number): Promise<void> {
    if (this.status.outbox.length > this.#saved) await this.checkpoint();
    try {
      await this.#publish();
    } finally {
      // Verdicts do not wait for the topic: what this check has learnt is kept, published or not.
      const unsettled = this.status.claim !== undefined || this.status.outbox.length > 0;
      await this.#save(unsettled ? Math.min(nextCheckAt, this.now + MINUTE) : nextCheckAt);
    }
  }

  /** Like `finish`, but writes nothing if this check has learnt nothing and was not due. */
  async sleep(until: number): Promise<void> {
    const isAsleep = this.incident.stored && this.now < this.#wasDueAt && this.#wasDueAt <= until;
    if (!isAsleep || this.status.outbox.length > 0 || gistOf(this.status) !== this.#gist) await this.finish(until);
  }

  /** The cluster may refuse a write for ever, and the outbox must not wait for that. Rejects with the error. */
  readonly failWith = async (error: unknown): Promise<never> => {
    if (!isStale(error) && this.status.outbox.length > 0) await this.finish(this.now + MINUTE);
    throw error;
  };

  async #save(nextCheckAt: number): Promise<void> {
    this.status.nextCheckAt = Math.ceil(nextCheckAt);
    await saveIncident(this.#host.cluster, this.incident).catch(async (error: unknown) => {
      // The namespace is being deleted, so this is the last chance to publish.
      if (isNamespaceGoing(error)) await this.#publish();
      throw error;
    });
    this.#saved = this.status.outbox.length;
  }

  async #publish(count = this.status.outbox.length): Promise<void> {
    if (count > 0) await this.#host.publisher.publish(this.status.outbox.slice(0, count));
    keepForRoutes(this.status, this.status.outbox.splice(0, count), this.#host);
  }
}
