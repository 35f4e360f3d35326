import type { QueueEvent } from "../events/change.ts";
import { kindOf } from "../shared/kinds/registry.ts";
import { parseKubeEvent } from "../shared/kubernetes/objects/kube-event.ts";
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
import { type Check, Checks } from "./schedule/checks.ts";
import { Messages } from "./schedule/messages.ts";
import { Jobs } from "./watch/jobs.ts";
import { OwnerIndex } from "./watch/owner-index.ts";
import { Pods } from "./watch/pods.ts";

/**
 * Turns watch notifications into change events that say which job needs a check. It does no I/O and reads no clock,
 * so a live watch and a replay drive the very same code.
 */
export class Exporter {
  /** Only if the policy has `hangs`. Whoever drives the exporter gives it samples and logs. */
  readonly hangs: Hangs | undefined;
  readonly #owners: OwnerIndex;
  readonly #messages: Messages;
  readonly #checks: Checks;
  readonly #pods: Pods;
  readonly #jobs: Jobs;
  readonly #nodes: Nodes;
  readonly #progress: Progress;
  readonly #policy: Policy;
  #tick = 0;

  constructor(cluster: string, policy: Policy, now: number) {
    this.#policy = policy;
    this.#owners = new OwnerIndex(policy);
    this.#messages = new Messages(cluster);
    const statistics = new ClusterStatistics(policy, now);
    this.#checks = new Checks(this.#owners, this.#messages, statistics, now);
    this.#nodes = new Nodes(cluster, policy, this.#checks);
    this.hangs = policy.hangs && new Hangs(policy, this.#messages, this.#checks);
    this.#progress = new Progress(this.#messages, this.#checks, this.hangs);
    this.#pods = new Pods(this.#owners, this.#messages, this.#checks, this.#nodes, statistics, this.#progress);
    this.#jobs = new Jobs(policy, this.#owners, this.#messages, this.#checks, this.#progress);
  }

  /** Throws if the object is malformed, and then has changed nothing. */
  observe(resource: Resource, object: unknown, deleted: boolean, now: number): void {
    const tick = ++this.#tick;
    if (resource === PODS) this.#pods.observe(object, deleted, tick, now);
    else if (resource === INCIDENTS) this.#checks.observe(object, deleted, tick, now);
    else if (resource === NODES) this.#nodes.observe(object, deleted, tick, now);
    else if (resource === NODE_INCIDENTS) this.#nodes.observeIncident(object, deleted, tick, now);
    else if (resource === EVENTS) {
      const event = parseKubeEvent(object);
      if (!deleted) this.#pods.noteAutoscaler(event, now);
      if (!deleted && event.warning && !event.isOurs && !this.#pods.warn(event, now)) this.#jobs.warn(event, now);
    } else {
      const kind = kindOf(resource, this.#policy);
      const late = kind && this.#jobs.observe(kind, object, deleted, tick, now);
      if (late) this.#pods.remind(late, now);
    }
  }

  /** Call this before a list, and what it returns after: whatever the list did not show has gone meanwhile. */
  beginList(resource: Resource, namespace: string | undefined): (now: number) => void {
    const start = this.#tick;
    const missed = (tick: number, where: string) => tick <= start && (namespace ?? where) === where;
    return (now) => {
      if (resource === PODS) {
        for (const pod of this.#pods.all.values())
          if (missed(pod.tick, pod.owner.namespace)) this.#pods.forget(pod, now);
      } else if (resource === NODES || resource === NODE_INCIDENTS) {
        for (const entry of this.#nodes.all.values()) {
          if (resource === NODES && entry.node && entry.ticks.node <= start) this.#nodes.forget(entry, now);
          if (resource === NODE_INCIDENTS && entry.ticks.incident <= start) entry.incident = undefined;
        }
      } else if (resource === INCIDENTS) {
        for (const check of this.#checks.all.values())
          if (missed(check.tick, check.job.namespace)) this.#checks.forget(check, now);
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
      this.#checks.complete(change, now);
      change.data.activity = this.hangs?.activityOf(change.data.job.uid);
    }
    // A node is judged before the jobs on it.
    return [...this.#nodes.takeDue(now), ...changes];
  }

  /** Messages that are still being gathered, for the last send before stopping. They may hold what nobody can read again. */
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
  stats(): { pods: number; unsent: number; incidents: Iterable<Check>; nodes: Iterable<NodeEntry> } {
    return {
      pods: this.#pods.all.size,
      unsent: this.#messages.size,
      incidents: this.#checks.all.values(),
      nodes: this.#nodes.all.values(),
    };
  }
}
