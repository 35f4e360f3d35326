import { JOBS } from "../../shared/kinds/batch-job.ts";
import { kindOf } from "../../shared/kinds/registry.ts";
import { type KubeEvent, kubeEventSchema } from "../../shared/kubernetes/objects/kube-event.ts";
import { scrub } from "../../shared/kubernetes/objects/privacy.ts";
import type { Policy } from "../../shared/policy/schema.ts";
import { publishedLabels } from "../../shared/policy/settings.ts";
import { MINUTE } from "../../shared/runtime/duration.ts";
import type { Messages } from "../schedule/messages.ts";
import type { Incidents } from "./incidents.ts";
import { OwnerEntry, type OwnerIndex } from "./owner-index.ts";

/** The reasons of the Warning Event with which the Job controller ends a failed Job. */
const FAILED = [
  "BackoffLimitExceeded",
  "DeadlineExceeded",
  "PodFailurePolicy",
  "MaxFailedIndexesExceeded",
  "FailedIndexes",
];

/** Functions may go on working off the queue after the exporter has stopped. */
const QUEUE_BACKLOG = 5 * MINUTE;

/**
 * Finds the batch Jobs that failed and were deleted while no exporter ran, as Jobs with `ttlSecondsAfterFinished: 0` are
 * during an upgrade. Their Events outlive them by an hour.
 */
export class MissedFailures {
  /** From about the last check of the previous process until this one had listed the jobs. */
  readonly #gap: { from: number; until: number };
  /** By namespace/name: the objects that create Jobs, such as JobSets and CronJobs. */
  readonly #creators = new Map<string, OwnerEntry>();
  readonly #policy: Policy;
  readonly #owners: OwnerIndex;
  readonly #incidents: Incidents;
  readonly #messages: Messages;

  /** Construct this after the jobs and the incidents have been listed, and before the Events are. */
  constructor(policy: Policy, owners: OwnerIndex, incidents: Incidents, messages: Messages, now: number) {
    this.#policy = policy;
    this.#owners = owners;
    this.#incidents = incidents;
    this.#messages = messages;
    const lastCheck = [...incidents.values()].reduce((last, { checkedAt }) => Math.max(last, checkedAt), 0);
    this.#gap = { from: lastCheck - QUEUE_BACKLOG, until: now };
    const withIncidents = [...incidents.values()].flatMap(({ job }) => {
      const kind = kindOf(job, policy);
      return kind ? new OwnerEntry(kind, job.namespace, job, policy) : [];
    });
    for (const entry of [...withIncidents, ...owners.entries.values()]) {
      if (entry.kind.level === "parent" || entry.kind.contains.includes(JOBS))
        this.#creators.set(`${entry.namespace}/${entry.name}`, entry);
    }
  }

  /** `object` is the Warning Event as the API server sent it. */
  observe({ about: uid, reason, message, lastAt }: KubeEvent, object: unknown, now: number): void {
    if (!FAILED.includes(reason) || lastAt < this.#gap.from || lastAt > this.#gap.until) return;
    const wasSeen = (this.#owners.entries.get(uid)?.state ?? "unseen") !== "unseen";
    if (wasSeen || this.#incidents.get(uid)?.state === "Failed") return;
    const { apiVersion, kind: kindName, namespace, name } = kubeEventSchema.parse(object).involvedObject;
    const kind = kindOf({ apiVersion: apiVersion ?? "", kind: kindName ?? "" });
    if (kind?.resource !== JOBS || !uid || !namespace || !name) return;

    const job = new OwnerEntry(kind, namespace, { name, uid }, this.#policy);
    job.outer = this.#creatorOf(namespace, name);
    const { mode, maxMode } = job.settings;
    if (job.root !== job || maxMode === "off" || (job.annotation("mode") ?? mode) === "off") return;
    const failure = { reason, message: scrub(message), labels: publishedLabels(this.#policy, job.ownerChain) };
    this.#messages.jobChanged(job, "failed", now, { failure });
  }

  /** An Event has no owner reference of its subject, but controllers begin a Job's name with their own object's name. */
  #creatorOf(namespace: string, name: string): OwnerEntry | undefined {
    return name
      .split("-")
      .map((_, last, words) => this.#creators.get(`${namespace}/${words.slice(0, last + 1).join("-")}`))
      .findLast((entry) => entry !== undefined);
  }
}
