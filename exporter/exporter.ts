import type { QueueEvent } from "../events/change.ts";
import { recentlyPrinted } from "../shared/incident/printed.ts";
import { kindOf } from "../shared/kinds/registry.ts";
import { parseKubeEvent } from "../shared/kubernetes/objects/kube-event.ts";
import { WORKLOAD_VERSIONS } from "../shared/kubernetes/objects/kueue-workload.ts";
import {
  EVENTS,
  INCIDENTS,
  NODE_INCIDENTS,
  NODES,
  PODS,
  type Resource,
} from "../shared/kubernetes/objects/resource.ts";
import type { Policy } from "../shared/policy/schema.ts";
import { Hangs } from "./observe/hangs/hangs.ts";
import type { NodeEntry } from "./observe/nodes/nodes.ts";
import { Nodes } from "./observe/nodes/nodes.ts";
import { ClusterStatistics } from "./observe/outages/cluster-statistics.ts";
import { Progress } from "./observe/progress/progress.ts";
import { BudgetQueues } from "./schedule/budget-queues.ts";
import { Checks } from "./schedule/checks.ts";
import { Messages } from "./schedule/messages.ts";
import { Incidents, type WatchedIncident } from "./watch/incidents.ts";
import { Jobs } from "./watch/jobs.ts";
import { MissedFailures } from "./watch/missed-failures.ts";
import { OwnerIndex } from "./watch/owner-index.ts";
import { Pods } from "./watch/pods.ts";

/**
 * Turns watch notifications into change events that say which job needs a check. It does no I/O and reads no clock,
 * so a live watch and a replay drive the very same code.
 */
export class Exporter {
  /** Only if the policy has `hangs`. The caller feeds it metrics and log times. */
  readonly hangs: Hangs | undefined;
  readonly #owners: OwnerIndex;
  readonly #messages: Messages;
  readonly #incidents = new Incidents();
  readonly #checks: Checks;
  readonly #budget = new BudgetQueues();
  readonly #statistics: ClusterStatistics;
  readonly #pods: Pods;
  readonly #jobs: Jobs;
  readonly #nodes: Nodes;
  readonly #progress: Progress;
  readonly #policy: Policy;
  readonly #startedAt: number;
  readonly #hasSubscribers: boolean;
  #missed: MissedFailures | undefined;
  #tick = 0;

  constructor(cluster: string, policy: Policy, now: number, hasSubscribers = false) {
    this.#hasSubscribers = hasSubscribers;
    this.#policy = policy;
    this.#owners = new OwnerIndex(policy);
    this.#startedAt = now;
    this.#messages = new Messages(cluster, this.#incidents);
    this.#statistics = new ClusterStatistics(policy);
    this.#checks = new Checks(this.#incidents, this.#owners, this.#messages);
    this.#nodes = new Nodes(cluster, policy, this.#checks);
    this.hangs = policy.hangs && new Hangs(policy, this.#messages, this.#incidents);
    this.#progress = new Progress(this.#owners, this.#messages, this.#incidents, this.hangs);
    this.#pods = new Pods(this.#owners, this.#messages, this.#incidents, this.#nodes, this.#statistics, this.#progress);
    this.#jobs = new Jobs(policy, this.#owners, this.#messages, this.#incidents, this.#progress);
  }

  /** Throws if the object is malformed, and then has changed nothing. */
  observe(resource: Resource, object: unknown, deleted: boolean, now: number): void {
    const tick = ++this.#tick;
    if (resource === PODS) this.#pods.observe(object, deleted, tick, now);
    else if (resource === INCIDENTS)
      this.#observeIncident(this.#incidents.parse(object, tick, this.#startedAt), deleted, now);
    else if (resource === NODES) this.#nodes.observe(object, deleted, tick, now);
    else if (resource === NODE_INCIDENTS) this.#nodes.observeIncident(object, deleted, tick, now, this.#hasSubscribers);
    else if (WORKLOAD_VERSIONS.includes(resource))
      this.#progress.admissions.observe(resource, object, deleted, tick, now);
    else if (resource === EVENTS) {
      const event = parseKubeEvent(object);
      if (!deleted && event.reason === "Pulled") this.#pods.notePulled(event, now);
      if (!deleted) this.#statistics.observeEvent(event, now);
      if (!deleted && event.warning) this.#missed?.observe(event, object, now);
      if (!deleted) this.#pods.noteAutoscaler(event, now);
      if (!deleted && event.warning && !event.isOurs && !this.#pods.warn(event, now)) this.#jobs.warn(event, now);
    } else {
      const kind = kindOf(resource, this.#policy);
      const late = kind && this.#jobs.observe(kind, object, deleted, tick, now);
      if (late) this.#pods.remind(late, now);
    }
  }

  /** For an object in another shard's namespaces. An outage is recognised across all shards. */
  observeOtherShard(resource: Resource, object: unknown, deleted: boolean, now: number): void {
    if (resource === EVENTS && !deleted) this.#statistics.observeEvent(parseKubeEvent(object), now);
    if (resource !== INCIDENTS) return;
    const { job, problem } = this.#incidents.parse(object, this.#tick, this.#startedAt);
    this.#statistics.problemChanged(job.uid, deleted ? undefined : problem, now);
  }

  #observeIncident(incident: WatchedIncident, deleted: boolean, now: number): void {
    const { uid } = incident.job;
    const before = this.#incidents.get(uid);
    this.#nodes.history.crashExplained(uid, incident.crash);
    const after = deleted ? undefined : incident;
    if (deleted) {
      this.#incidents.delete(uid);
      this.#checks.cancel(uid);
    } else {
      this.#incidents.set(uid, incident);
      if (this.#hasSubscribers && recentlyPrinted(incident.printed, now).length > 0) incident.nextCheckAt = now;
      this.#checks.schedule(incident, !before, now);
    }
    this.#statistics.problemChanged(uid, after?.problem, now);
    const first = this.#budget.update(incident, before?.dueAt, after?.dueAt);
    if (first) this.#checks.checkBy(first.uid, Math.max(now, first.dueAt));
  }

  /** Call this before a list, and call the result after the list. Objects that the list did not show are then forgotten. */
  beginList(resource: Resource, namespace: string | undefined): (now: number) => void {
    const start = this.#tick;
    const missed = (tick: number, where: string) => tick <= start && (namespace ?? where) === where;
    return (now) => {
      if (resource === PODS) {
        for (const pod of this.#pods.all.values())
          if (missed(pod.tick, pod.owner.namespace)) this.#pods.forget(pod, now);
        // The pods are the last to be listed before the Events.
        this.#missed ??= new MissedFailures(this.#policy, this.#owners, this.#incidents, this.#messages, now);
      } else if (resource === NODES || resource === NODE_INCIDENTS) {
        for (const entry of this.#nodes.all.values()) {
          if (resource === NODES && entry.node && entry.ticks.node <= start) this.#nodes.forget(entry, now);
          if (resource === NODE_INCIDENTS && entry.ticks.incident <= start) entry.incident = undefined;
        }
      } else if (WORKLOAD_VERSIONS.includes(resource)) {
        const { admissions } = this.#progress;
        for (const [uid, one] of admissions.all) if (missed(one.tick, one.namespace)) admissions.forget(uid, now);
      } else if (resource === INCIDENTS) {
        for (const incident of this.#incidents.values())
          if (missed(incident.tick, incident.job.namespace)) this.#observeIncident(incident, true, now);
      } else {
        for (const entry of this.#owners.entries.values()) {
          const seen = entry.kind.resource === resource && entry.state !== "unseen" && entry.state !== "gone";
          if (seen && missed(entry.tick, entry.namespace)) this.#jobs.forget(entry, now);
        }
      }
    };
  }

  /** No event is due before this. */
  nextAt(): number {
    return Math.min(
      this.#pods.nextAt(),
      this.#jobs.nextAt(),
      this.#checks.nextAt(),
      this.#messages.nextAt(),
      this.#nodes.nextAt(),
      this.#progress.nextAt(),
    );
  }

  takeDue(now: number, limit: number): QueueEvent[] {
    this.#pods.fire(now);
    this.#jobs.fire(now);
    this.#progress.fire(now);
    this.#checks.fire(now);
    const changes = this.#messages.take(now, now, limit);
    for (const change of changes) {
      const { data } = change;
      const incident = this.#incidents.isOpen(data.job.uid) ? this.#incidents.get(data.job.uid) : undefined;
      data.outage = incident?.problem && this.#statistics.evidenceFor(incident.problem, now);
      data.line = incident && this.#budget.positionOf(incident, now);
      data.activity = this.hangs?.activityOf(data.job.uid);
      this.#checks.messageSent(change, now);
    }
    // Nodes go first, since a job's verdict depends on its node's.
    return [...this.#nodes.takeDue(now), ...changes];
  }

  /** Messages that are still being gathered, for the last send before stopping. They may describe deleted pods. */
  takeUnsent(now: number, limit: number): QueueEvent[] {
    return this.#messages.take(Number.MAX_SAFE_INTEGER, now, limit);
  }

  requeue(events: QueueEvent[], now: number): void {
    for (const event of events) {
      if (event.type === "dev.unstick.node.changed.v1") this.#nodes.requeue(event, now);
      else this.#messages.requeue([event], now);
    }
  }

  /** For metrics. */
  stats(): { pods: number; unsent: number; incidents: Iterable<WatchedIncident>; nodes: Iterable<NodeEntry> } {
    return {
      pods: this.#pods.all.size,
      unsent: this.#messages.size,
      incidents: this.#incidents.values(),
      nodes: this.#nodes.all.values(),
    };
  }
}
