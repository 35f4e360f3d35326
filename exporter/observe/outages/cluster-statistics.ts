import QuickLRU from "quick-lru";
import type { OutageEvidence } from "../../../events/change.ts";
import { pullIn } from "../../../shared/classifier/events.ts";
import { compareProblems } from "../../../shared/classifier/outages/evidence.ts";
import {
  groupKeyOf,
  isPull,
  pullScopeOf,
  type SharedProblem,
  subjectOf,
} from "../../../shared/classifier/outages/shared-problem.ts";
import type { KubeEvent } from "../../../shared/kubernetes/objects/kube-event.ts";
import type { Pod } from "../../../shared/kubernetes/objects/pod.ts";
import { runningSince } from "../../../shared/kubernetes/objects/pod-facts.ts";
import type { Policy } from "../../../shared/policy/schema.ts";
import { HOUR, MINUTE, SECOND } from "../../../shared/runtime/duration.ts";

/** Successes this close together count as one, as the pods of a gang do. */
const STEP = 10 * SECOND;
const toStep = (time: number) => Math.floor(time / STEP) * STEP;

/** Comparing reads every problem, so the messages of this long share one comparison. */
const COMPARE_EVERY = 2 * SECOND;

/**
 * Follows what fails and what works across the cluster, to tell an outage from everyday mistakes. After a restart the
 * incidents restore the failures, and Events restore the last hour's pulls. The starts of deleted pods are lost.
 */
export class ClusterStatistics {
  /** These three are by the UID of the job. */
  readonly #problems = new QuickLRU<string, SharedProblem>({ maxSize: 20_000 });
  readonly #starts = new QuickLRU<string, number>({ maxSize: 5000 });
  readonly #failingSince = new QuickLRU<string, number>({ maxSize: 5000 });
  /** By the scope of the registry. */
  readonly #pulls = new QuickLRU<string, QuickLRU<number, true>>({ maxSize: 200 });
  /** By subject. */
  readonly #imagesThatRan = new QuickLRU<string, true>({ maxSize: 10_000 });
  /** By group key. */
  readonly #comparisons = new Map<string, (own: SharedProblem) => OutageEvidence>();
  #comparedAt = 0;
  readonly #limits: Policy["outage"];

  constructor({ outage }: Policy) {
    this.#limits = outage;
  }

  problemChanged(jobUid: string, problem: SharedProblem | undefined, now: number): void {
    if (!problem || now - problem.since >= this.#limits.maxHold) {
      if (this.#problems.delete(jobUid)) this.#failingSince.delete(jobUid);
      return;
    }
    // An incident dates its problem by the first check, which is late if the queue was down.
    const since = Math.min(problem.since, this.#failingSince.get(jobUid) ?? now);
    this.#problems.set(jobUid, { ...problem, since });
  }

  podStarted(jobUid: string, pod: Pod, now: number): void {
    this.#failingSince.delete(jobUid);
    for (const { image } of pod.containers) this.#imagesThatRan.set(subjectOf(image), true);
    // A node's clock may be off, so it dates only a pod that started before the exporter saw it.
    const startedAt = runningSince(pod) ?? pod.meta.createdAt;
    if (now - startedAt < HOUR && !this.#starts.has(jobUid))
      this.#starts.set(jobUid, now - startedAt < MINUTE ? now : startedAt);
  }

  /** A job with a failing pod has not started, whatever its other pods do. */
  podFails(jobUid: string, now: number): void {
    if (!this.#failingSince.has(jobUid)) this.#failingSince.set(jobUid, now);
    this.#starts.delete(jobUid);
  }

  /** Only an Event tells a pull from a start with a cached image. Any pod's counts, also a Deployment's. */
  observeEvent(event: KubeEvent, now: number): void {
    const pull = pullIn(event);
    if (!pull || now - pull.beganAt > HOUR) return;
    const scope = pullScopeOf(pull.image);
    const times = this.#pulls.get(scope) ?? new QuickLRU({ maxSize: HOUR / STEP });
    this.#pulls.set(scope, times.set(toStep(Math.min(now, pull.beganAt)), true));
    this.#imagesThatRan.set(subjectOf(pull.image), true);
  }

  evidenceFor(own: SharedProblem, now: number): OutageEvidence {
    if (Math.abs(now - this.#comparedAt) >= COMPARE_EVERY) {
      this.#comparisons.clear();
      this.#comparedAt = now;
    }
    const key = groupKeyOf(own);
    const comparison = this.#comparisons.get(key) ?? this.#compareWith(own, now);
    this.#comparisons.set(key, comparison);
    return comparison(own);
  }

  #compareWith(own: SharedProblem, now: number) {
    const similar = [...this.#problems.values()].filter(
      ({ cause, scope }) => cause === own.cause && scope === own.scope,
    );
    // A start counts once it has lasted a minute.
    const steps = isPull(own)
      ? this.#pulls.peek(own.scope)?.keys()
      : [...this.#starts].flatMap(([uid, at]) => (now - at >= MINUTE && !this.#problems.has(uid) ? toStep(at) : []));
    const times = [...new Set(steps)].sort((a, b) => a - b);
    const imageHasRun = (subject: string) => this.#imagesThatRan.has(subject);
    return compareProblems(similar, { times, imageHasRun }, this.#limits, now);
  }
}
