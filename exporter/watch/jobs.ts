import type { ReportedFailure } from "../../events/change.ts";
import type { Cause } from "../../shared/classifier/causes.ts";
import { diagnose, diagnoseJobEvent } from "../../shared/classifier/messages/diagnose.ts";
import type { Job, Kind } from "../../shared/kinds/job.ts";
import { readSignature } from "../../shared/kinds/signature.ts";
import type { KubeEvent } from "../../shared/kubernetes/objects/kube-event.ts";
import { scrub } from "../../shared/kubernetes/objects/privacy.ts";
import type { Policy } from "../../shared/policy/schema.ts";
import { publishedLabels } from "../../shared/policy/settings.ts";
import { DAY, HOUR, MINUTE, SECOND } from "../../shared/runtime/duration.ts";
import type { Progress } from "../observe/progress/progress.ts";
import { RESEND_AFTER } from "../schedule/checks.ts";
import { DelayQueue } from "../schedule/delay-queue.ts";
import type { Messages } from "../schedule/messages.ts";
import { OwedResumes } from "../schedule/owed-resumes.ts";
import type { Incidents } from "./incidents.ts";
import type { OwnerEntry, OwnerIndex } from "./owner-index.ts";

/** Time for the function to record a failure of its own making, and for a parent to notice its child's. */
const SETTLE = 2 * SECOND;

interface JobFailure {
  reported: ReportedFailure;
  at: number;
  /** How often the failure has been sent. */
  tries: number;
}

/** Follows jobs, and asks for a check when one fails, cannot create its pods, or changes while it has an incident. */
export class Jobs {
  readonly #failures = new WeakMap<OwnerEntry, JobFailure>();
  readonly #delayed = new DelayQueue<OwnerEntry>();
  /** Why the API server last refused each owner's pod. */
  readonly #refusals = new WeakMap<OwnerEntry, Cause>();
  readonly #policy: Policy;
  readonly #owners: OwnerIndex;
  readonly #messages: Messages;
  readonly #resumes: OwedResumes;
  readonly #incidents: Incidents;
  readonly #progress: Progress;

  constructor(policy: Policy, owners: OwnerIndex, messages: Messages, incidents: Incidents, progress: Progress) {
    this.#progress = progress;
    this.#policy = policy;
    this.#owners = owners;
    this.#messages = messages;
    this.#resumes = new OwedResumes(messages);
    this.#incidents = incidents;
  }

  /** Gives the job's entry if its pods were seen before it. */
  observe(kind: Kind, object: unknown, deleted: boolean, tick: number, now: number): OwnerEntry | undefined {
    const job = kind.parse(object);
    const { meta, state } = job;
    const entry = this.#owners.find(kind, meta.namespace, meta);
    const earlier = entry.annotated;
    this.#owners.describe(entry, meta);
    const { annotated } = entry;
    const annotationsChanged = (annotated || earlier) && JSON.stringify(annotated) !== JSON.stringify(earlier);
    const before = entry.state;
    const stateChanged = state.is !== entry.state;
    const hadPodsFirst = entry.state === "unseen" && entry.pods > 0;
    const wasActive = entry.state === "active";
    const switchedOn = earlier?.mode === "off" && annotated?.mode !== "off";

    this.#owners.adopt(entry, this.#owners.ownerIn(meta.namespace, meta.owner));
    entry.state = state.is;
    entry.hasChild = job.child !== undefined;
    entry.countsLostPods = job.unenforcedLimit !== undefined && entry.settings.countRetries;
    entry.tick = tick;
    const wasRequeued = entry.isRequeued;
    entry.isRequeued = job.requeueMark !== undefined;
    this.#resumes.update(entry, job.requeueMark, now);
    if (stateChanged) this.#noteFailure(entry, job, now);

    this.#progress.jobChanged(entry, job, before, now);
    if (job.refusal)
      this.#refused(
        entry,
        diagnose("create", { reason: "FailedCreate", message: job.refusal.message }, entry.settings.patterns).cause,
        now,
      );

    const { root } = entry;
    // The job's pods were timed without this deadline.
    const newDeadline = (wasActive || hadPodsFirst) && annotationsChanged && annotated?.startDeadline;
    const settingsChanged =
      entry === root &&
      root.isActive &&
      (newDeadline || switchedOn || (annotationsChanged && annotated?.problems.length));
    const hasIncident = this.#incidents.has(root.uid) && state.is !== "failed";
    // The function need not be told of its own suspension, nor of a resume that was due.
    const isOurs = root.isRequeued
      ? state.is === "suspended"
      : wasRequeued && state.is === "active" && (this.#incidents.get(root.uid)?.nextCheckAt ?? now) <= now;
    const isKeptSuspended = wasRequeued && !entry.isRequeued && state.is === "suspended";
    if (settingsChanged || (hasIncident && ((stateChanged && !isOurs) || annotationsChanged || isKeptSuspended)))
      this.#messages.jobChanged(root, meta.version, now);
    if (deleted) this.forget(entry, now);
    return hadPodsFirst && !deleted ? root : undefined;
  }

  warn(event: KubeEvent, now: number): void {
    const entry = this.#owners.entries.get(event.about);
    const cause = entry && diagnoseJobEvent(event, entry.root.settings.patterns)?.cause;
    if (entry && cause) this.#refused(entry, cause, now);
  }

  #refused(entry: OwnerEntry, cause: Cause, now: number): void {
    const { root } = entry;
    if (!root.isActive || root.optsOut) return;
    if (cause === this.#refusals.get(entry) && this.#incidents.isOpen(root.uid)) return;
    this.#refusals.set(entry, cause);
    this.#messages.podChanged(root, `${entry.uid} ${cause} ${Math.floor(now / MINUTE)}`, now + SECOND);
  }

  forget(entry: OwnerEntry, now: number): void {
    const state = this.#incidents.get(entry.uid)?.state;
    if (!this.#announceFailure(entry, now) && (this.#incidents.isOpen(entry.uid) || state === "Counting")) {
      this.#messages.jobChanged(entry, "gone", now);
    }
    this.#delayed.cancel(entry);
    this.#owners.remove(entry);
    this.#progress.changed(entry, now);
  }

  nextAt(): number {
    return Math.min(this.#delayed.nextAt(), this.#resumes.nextAt());
  }

  fire(now: number): void {
    this.#resumes.fire(now);
    for (const entry of this.#delayed.takeDue(now)) {
      const failure = this.#failures.get(entry);
      if (!failure) continue;
      const parent = entry.outer;
      const stale = parent?.hasChild && parent.isActive;
      if (stale && !this.#incidents.isOpen(parent.uid)) this.#messages.jobChanged(parent, `${entry.uid} failed`, now);
      if (this.#announceFailure(entry, now) || stale || (parent?.state === "unseen" && failure.tries < 3)) {
        this.#delayed.set(entry, now + Math.min(HOUR, RESEND_AFTER * 2 ** failure.tries++));
      }
    }
  }

  #noteFailure(entry: OwnerEntry, job: Job, now: number): void {
    const { state } = job;
    if (state.is !== "failed") {
      this.#failures.delete(entry);
      this.#delayed.cancel(entry);
      return;
    }
    const labels = publishedLabels(this.#policy, entry.ownerChain);
    const reported = { reason: scrub(state.reason, 200), message: scrub(state.message), labels };
    this.#failures.set(entry, { reported, at: state.at ?? now, tries: 0 });
    // The controller is deleting the pods that still run, and one of them may hold the real error in its log.
    const isUrgent = !readSignature(state.message) && !entry.outer?.hasChild;
    this.#delayed.set(entry, isUrgent ? now : now + SETTLE);
  }

  /** Skips a failure that is published already or over a day old, such as those found on the day of installing. */
  #announceFailure(entry: OwnerEntry, now: number): boolean {
    const { root, settings, uid } = entry;
    const failure = this.#failures.get(entry);
    if (!failure || root !== entry || now - failure.at > DAY || this.#incidents.get(uid)?.state === "Failed")
      return false;
    if (entry.optsOut) return false;
    // If the job is gone by then, the function cannot see what would have switched it off.
    const mayBeOff = settings.maxMode === "off" || (settings.mode === "off" && !entry.annotation("mode"));
    this.#messages.jobChanged(entry, "failed", now, { failure: mayBeOff ? undefined : failure.reported });
    return true;
  }
}
