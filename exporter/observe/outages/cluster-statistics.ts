import type { Contrast } from "../../../events/change.ts";
import { CAUSES, isCause } from "../../../shared/classifier/causes.ts";
import { PULL, pullScope } from "../../../shared/classifier/outages/burst.ts";
import type { Timeline } from "../../../shared/classifier/outages/evidence.ts";
import { contrastOf, HISTORY } from "../../../shared/classifier/outages/evidence.ts";
import type { SharedProblem } from "../../../shared/incident/related.ts";
import { scopeLabel } from "../../../shared/incident/related.ts";
import { isOpen } from "../../../shared/incident/schema.ts";
import type { Policy } from "../../../shared/policy/schema.ts";
import { digest } from "../../../shared/runtime/digest.ts";
import { HOUR, MINUTE } from "../../../shared/runtime/duration.ts";
import type { WatchedIncident } from "../../watch/incidents.ts";
import type { Attempt } from "../nodes/node-history.ts";
import { Tally } from "./tally.ts";

const MAX_IMAGES = 100_000;
const NOTHING: Timeline = new Tally();

/**
 * Counts what fails and what starts across the cluster, to tell an outage from everyday mistakes. A restart loses the
 * times of starts whose pods have been deleted, and the failures whose incidents have been.
 */
export class ClusterStatistics {
  /** By cause and scope. */
  readonly #failures = new Map<string, Tally>();
  /** These three are by the scope of a registry. */
  readonly #pulls = new Map<string, Tally>();
  readonly #freshPulls = new Map<string, Tally>();
  readonly #relapses = new Map<string, Tally>();
  readonly #starts = new Tally();
  readonly #imagesOnNodes = new Set<string>();
  /** As the subjects of incidents. */
  readonly #imagesPulled = new Set<string>();
  #latest: { image: string; scope: string; subject: string } | undefined;
  readonly #window: number;
  #watchedSince: number;
  #tidiedAt: number;

  constructor({ outage }: Policy, now: number) {
    this.#window = Math.max(MINUTE, Math.min(HOUR, outage.window));
    this.#watchedSince = now;
    this.#tidiedAt = now;
  }

  /** A job's pod has begun to work. Its image was pulled after `pulledAfter`, if it was pulled at all. */
  started({ job, node, image }: Attempt, pulledAfter: number, at: number): void {
    // A job's pods start together, and both are hashes.
    if (this.#latest?.image !== image)
      this.#latest = { image, scope: scopeLabel(pullScope(image)), subject: digest(image, 16) };
    const { scope, subject } = this.#latest;
    this.#starts.add(job.uid, at);
    tallyIn(this.#pulls, scope).add(job.uid, pulledAfter);
    if (!this.#imagesOnNodes.delete(`${node} ${image}`)) tallyIn(this.#freshPulls, scope).add(job.uid, pulledAfter);
    this.#imagesOnNodes.add(`${node} ${image}`);
    this.#imagesPulled.add(subject);
    this.#tidy(at);
  }

  /** It became unhealthy after it had started. */
  faltered(jobUid: string): void {
    this.#starts.remove(jobUid);
  }

  incidentChanged(before: WatchedIncident | undefined, after: WatchedIncident | undefined): void {
    if (after?.problem) this.#failed(after.problem);
    // Take back the failure of a job that recovers, so that an outage which has ended leaves only everyday mistakes.
    else if (before?.problem && isOpen(before.state) && after?.state !== "Failed")
      this.#failures.get(kindOf(before.problem))?.remove(this.#keyOf(before.problem));
  }

  #failed(problem: SharedProblem): void {
    tallyIn(this.#failures, kindOf(problem)).add(this.#keyOf(problem), problem.since);
    if (this.#imagesPulled.has(problem.subject))
      tallyIn(this.#relapses, problem.scope).add(this.#keyOf(problem), problem.since);
    this.#watchedSince = Math.min(this.#watchedSince, problem.since);
    this.#tidy(problem.since);
  }

  contrastFor(problem: SharedProblem, now: number): Contrast | undefined {
    const { cause, scope, subject, since } = problem;
    const isPull = scope.startsWith(PULL);
    const crowd = {
      failures: this.#failures.get(kindOf(problem)) ?? NOTHING,
      successes: isPull ? (this.#pulls.get(scope) ?? NOTHING) : settled(this.#starts, now),
      proofs: isPull ? (this.#freshPulls.get(scope) ?? NOTHING) : undefined,
      relapses: isPull && this.#imagesPulled.has(subject) ? (this.#relapses.get(scope) ?? NOTHING) : undefined,
      blamesService: !isPull && scope !== "" && isCause(cause) && CAUSES[cause].class === "transient",
      watchedSince: this.#watchedSince,
    };
    const is = contrastOf(crowd, since, this.#window, now);
    return is && { cause, is };
  }

  /** A sweep that shares one image counts once in each window. */
  #keyOf({ subject, since }: SharedProblem): string {
    return `${subject} ${Math.floor(since / this.#window)}`;
  }

  #tidy(now: number): void {
    if (now - this.#tidiedAt < this.#window) return;
    this.#tidiedAt = now;
    const forget = (tallies: Map<string, Tally>, windows: number) => {
      for (const [key, tally] of tallies) {
        tally.forgetBefore(now - windows * this.#window);
        if (tally.isEmpty) tallies.delete(key);
      }
    };
    forget(this.#failures, 2 * HISTORY);
    forget(this.#pulls, 4);
    forget(this.#freshPulls, HISTORY);
    forget(this.#relapses, HISTORY);
    this.#starts.forgetBefore(now - 4 * this.#window);
    for (const images of [this.#imagesOnNodes, this.#imagesPulled])
      for (const key of images) if (images.size > MAX_IMAGES) images.delete(key);
  }
}

const kindOf = ({ cause, scope }: SharedProblem) => `${cause} ${scope}`;

function tallyIn(tallies: Map<string, Tally>, key: string): Tally {
  const tally = tallies.get(key) ?? new Tally();
  tallies.set(key, tally);
  return tally;
}

/** A start counts once it has lasted a minute. */
const settled = (starts: Timeline, now: number): Timeline => ({
  between: (from, to) => starts.between(from, Math.min(to, now - MINUTE)),
  moments: (from, to) => starts.moments(from, Math.min(to, now - MINUTE)),
});
