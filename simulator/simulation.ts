import type { JobRef } from "../events/envelope.ts";
import type { NodeEvent } from "../events/node.ts";
import type { PublishedEvent } from "../events/published.ts";
import type { Output, Sample } from "../events/signals.ts";
import { Exporter } from "../exporter/exporter.ts";
import type { Host } from "../functions/reconcile/context.ts";
import { batchOf, handleBatch } from "../functions/reconcile/handler.ts";
import { crashFromRecords } from "../shared/crashes/recorded.ts";
import { HangLease } from "../shared/incident/hang-lease.ts";
import { kindOf } from "../shared/kinds/registry.ts";
import type { Cluster } from "../shared/kubernetes/api/cluster.ts";
import { ALL_RIGHTS } from "../shared/kubernetes/api/rights.ts";
import { isQuarantined, parseNode, quarantineWrite } from "../shared/kubernetes/objects/node.ts";
import {
  EVENTS,
  INCIDENTS,
  LEASES,
  NAMESPACES,
  NODE_INCIDENTS,
  NODES,
  PODS,
  type Resource,
  type Write,
} from "../shared/kubernetes/objects/resource.ts";
import type { Policy } from "../shared/policy/schema.ts";
import { HOUR } from "../shared/runtime/duration.ts";
import { silentLog } from "../shared/runtime/log.ts";
import { sourceOf } from "../shared/waits/sources.ts";
import { MemoryCluster } from "./memory-cluster.ts";
import { mergePatch } from "./merge-patch.ts";
import { awaitsSimulatedWrite } from "./simulated-writes.ts";
import { Suspensions } from "./suspensions.ts";
import type { Stored } from "./table.ts";
import { storedSchema } from "./table.ts";

export interface SimulationOptions {
  policy: Policy;
  enforce: boolean;
  quarantineNodes?: boolean;
  /** The caller runs controllers of its own, which answer a suspension. */
  hasControllers?: boolean;
  /** The caller has the pods' logs. A recording has only the kinds of its crashes. */
  logTail?: Cluster["logTail"];
  onEvent(event: PublishedEvent): void;
  onNodeEvent?(event: NodeEvent): void;
  /** Each write that the in-memory cluster accepted, those to incidents included. */
  onWrite?(write: Write, now: number, result: unknown): void;
  /** Each change to an object, whether recorded or of our making. */
  onChange?(resource: Resource, object: Stored, deleted: boolean, now: number): void;
  /** Each recorded change to an object that we have written: what became of it with nobody acting. */
  onRecordedAfterWrite?(resource: Resource, object: Stored, now: number): void;
}

const CORE = new Map([PODS, EVENTS, NAMESPACES, NODES].map((resource) => [resource.kind, resource]));

export function resourceOf(object: { apiVersion: string; kind: string }, policy?: Policy): Resource | undefined {
  const own = object.apiVersion === "v1" ? CORE.get(object.kind) : kindOf(object, policy)?.resource;
  return own ?? sourceOf(object)?.resource;
}

export const isBookkeeping = (resource: Resource) => [INCIDENTS, NODE_INCIDENTS, LEASES].includes(resource);

/** The real exporter logic and the real handler, around an in-memory cluster, on a virtual clock. */
export class Simulation {
  readonly cluster: MemoryCluster;
  exporter: Exporter;
  readonly host: Host;
  #now: number;
  /** The recording knows nothing of what we did, so it has no further say about these. */
  readonly #written = new Set<string>();
  #expiry: { at: number; mark: number };
  #problem = "";
  readonly #hangLease: HangLease;
  readonly #suspensions: Suspensions | undefined;
  readonly #onRecordedAfterWrite: SimulationOptions["onRecordedAfterWrite"];
  readonly #isWatched: (job: JobRef) => boolean;

  /** @param isWatched whether the input still follows a job. If not, its silence proves nothing. */
  constructor(options: SimulationOptions, start: number, isWatched: (job: JobRef) => boolean = () => true) {
    const { policy, enforce, quarantineNodes, onEvent, onNodeEvent, onWrite, onChange } = options;
    const name = "replay";
    this.#isWatched = isWatched;
    this.#onRecordedAfterWrite = options.onRecordedAfterWrite;
    this.#now = start;
    this.#expiry = { at: start + HOUR, mark: 0 };
    this.exporter = new Exporter(name, policy, start);
    this.cluster = new MemoryCluster((resource, object, deleted) => {
      this.exporter.observe(resource, object, deleted, this.#now);
      onChange?.(resource, object, deleted, this.#now);
    });
    this.#suspensions = options.hasControllers ? undefined : new Suspensions(this.cluster, policy);
    const cluster: Cluster = {
      get: (target) => this.cluster.get(target),
      list: (resource, query, parse) => this.cluster.list(resource, query, parse),
      logTail: options.logTail ?? ((pod, name, lines, previous) => this.cluster.logTail(pod, name, lines, previous)),
      write: async (write) => {
        const { resource, namespace, name } = write.target;
        const before = this.cluster.table(resource).get(namespace, name);
        const result = await this.cluster.write(write);
        onWrite?.(write, this.#now, result);
        const isOfJob = before && !isBookkeeping(resource) && resource !== NODES;
        if (isOfJob && !this.#suspensions?.written(resource, before)) this.#written.add(before.metadata.uid);
        return result;
      },
    };
    this.host = {
      cluster,
      publisher: { publish: async (events) => events.forEach(onEvent) },
      nodePublisher: onNodeEvent && { publish: async (events) => events.forEach(onNodeEvent) },
      installation: { cluster: name, policy, enforce, quarantineNodes, home: "default" },
      recordedCrash: options.logTail
        ? undefined
        : (pods, patterns) => crashFromRecords(this.cluster.crashes, pods, patterns),
      rights: async () => ALL_RIGHTS,
      now: () => this.#now,
      log: { ...silentLog, error: (fields) => (this.#problem = JSON.stringify(fields)) },
    };
    this.#hangLease = new HangLease(this.cluster, this.host.installation.home);
  }

  get now(): number {
    return this.#now;
  }

  /** Moves the clock on. False if something falls due first, and `runUntil` is needed: most records need no await. */
  skipTo(time: number): boolean {
    if (this.exporter.nextAt() < time) return false;
    this.#now = Math.max(this.#now, time);
    if (this.#now >= this.#expiry.at)
      this.#expiry = { at: this.#now + HOUR, mark: this.cluster.expireEvents(this.#expiry.mark) };
    return true;
  }

  /** Handles all that falls due before `time`. */
  async runUntil(time: number): Promise<void> {
    while (!this.skipTo(time)) {
      this.#now = Math.max(this.#now, Math.ceil(this.exporter.nextAt()));
      await this.#hangLease.save(this.exporter.hangs?.toConfirm(this.#now) ?? [], this.#now);
      // One job at a time, so that the order of the output owes nothing to the scheduling of promises.
      for (const event of this.exporter.takeDue(this.#now, Number.POSITIVE_INFINITY)) {
        const { data } = event;
        if (
          "job" in data &&
          (!this.#isWatched(data.job) || (await awaitsSimulatedWrite(data, this.host, this.#written)))
        )
          continue;
        const { batchItemFailures } = await handleBatch(batchOf([event]), this.host);
        if (batchItemFailures.length > 0) throw new Error(`The handler failed during replay: ${this.#problem}`);
      }
    }
  }

  /** The exporter forgets all that it has seen, and lists the cluster again, in the order of a live one. */
  restart(): void {
    const { cluster, policy } = this.host.installation;
    const last = [NODE_INCIDENTS, NODES, INCIDENTS, PODS, EVENTS];
    this.exporter = new Exporter(cluster, policy, this.#now);
    for (const resource of [...this.cluster.resources().filter((other) => kindOf(other, policy)), ...last]) {
      const endList = this.exporter.beginList(resource, undefined);
      for (const object of this.cluster.table(resource).select({}))
        this.exporter.observe(resource, object, false, this.#now);
      endList(this.#now);
    }
  }

  /** One recorded notification, at the present time. Throws if the object is malformed. */
  apply(object: Stored, deleted: boolean): void {
    const resource = resourceOf(object, this.host.installation.policy);
    if (!resource) return;
    const { namespace, name, uid } = object.metadata;
    if (!this.#written.has(uid) && this.#suspensions?.holdsBack(resource, object, deleted)) return;
    if (this.#written.has(uid)) {
      this.#onRecordedAfterWrite?.(resource, object, this.#now);
      const ours = deleted && this.cluster.table(resource).get(namespace, name);
      if (ours && ours.metadata.uid === uid) this.cluster.remove(resource, ours);
      if (deleted) this.#written.delete(uid);
    } else if (deleted) this.cluster.remove(resource, object);
    else this.cluster.put(resource, resource === NODES ? this.#keepingTaint(object) : object);
  }

  applySignal(signal: Sample | Output): void {
    if ("jobUid" in signal) this.exporter.hangs?.observeOutput(signal, this.#now);
    else this.exporter.hangs?.observeSample(signal, this.#now);
  }

  /** A node's kubelet goes on writing its status after we have tainted it. */
  #keepingTaint(recorded: Stored): Stored {
    const present = this.cluster.table(NODES).get(undefined, recorded.metadata.name);
    const write = present && isQuarantined(parseNode(present)) && quarantineWrite(parseNode(recorded), true);
    return write && "body" in write ? storedSchema.parse(mergePatch(recorded, write.body)) : recorded;
  }
}
