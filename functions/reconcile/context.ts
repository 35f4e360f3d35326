import type { NodeEvent } from "../../events/node.ts";
import type { OutboundEvent } from "../../events/outbound.ts";
import type { CrashPattern } from "../../shared/crashes/crash.ts";
import type { CrashReport } from "../../shared/crashes/read-crash.ts";
import { CHECK_TIMEOUT } from "../../shared/decision/claim.ts";
import { readControlLease } from "../../shared/incident/control-lease.ts";
import { noHome } from "../../shared/incident/no-home.ts";
import { parseNodeIncident } from "../../shared/incident/node-incident.ts";
import { type Cluster, isNamespaceGoing, readObject } from "../../shared/kubernetes/api/cluster.ts";
import { readNamespace } from "../../shared/kubernetes/api/read-snapshot.ts";
import type { Rights } from "../../shared/kubernetes/api/rights.ts";
import { HEARTBEAT_NAMESPACE, parseHeartbeat, parseNode } from "../../shared/kubernetes/objects/node.ts";
import type { Pod } from "../../shared/kubernetes/objects/pod.ts";
import { LEASES, NODE_INCIDENTS, NODES } from "../../shared/kubernetes/objects/resource.ts";
import type { Installation } from "../../shared/policy/effective.ts";
import type { Log } from "../../shared/runtime/log.ts";
import type { Publisher } from "../../shared/runtime/ports.ts";

/** What a host gives the handler. */
export interface Host {
  cluster: Cluster;
  publisher: Publisher;
  /** Node events go only where they were asked for. */
  nodePublisher?: Publisher<NodeEvent>;
  /** The routes that want an event, where the host delivers to them itself. */
  routesOf?(event: OutboundEvent): string[];
  /** The host has neither routes nor a topic. */
  onlyPrints?: boolean;
  installation: Installation;
  /** What the installation may do, for a job in this namespace. The first call makes requests. */
  rights(namespace?: string): Promise<Rights>;
  /** Replay has the kinds of crash that were recorded, and no logs. */
  recordedCrash?(pods: Pod[], patterns: CrashPattern[]): CrashReport;
  now(): number;
  /** Since when the API server has answered this process without a break. */
  contactSince?(): number;
  log: Log;
}

export type Context = ReturnType<typeof contextFor>;

/** The jobs of one batch share the reads that are not about any one of them. Nothing outlives the batch. */
export function contextFor(host: Host) {
  const { installation } = host;
  const cluster = writableUntil(host.now() + CHECK_TIMEOUT, host);
  /** Without the right, the answer is undefined. */
  const ifAllowed = async <T>(right: keyof Rights, read: () => Promise<T>) =>
    (await host.rights())[right] ? read() : undefined;
  return {
    ...host,
    cluster,
    namespace: once((name: string) => readNamespace(cluster, name)),
    node: once((name: string) => ifAllowed("nodes", () => readObject(cluster, { resource: NODES, name }, parseNode))),
    nodeIncident: once((name: string) =>
      ifAllowed("nodeIncidents", () => readObject(cluster, { resource: NODE_INCIDENTS, name }, parseNodeIncident)),
    ),
    allNodes: once(() => ifAllowed("nodes", () => cluster.list(NODES, { cached: true }, parseNode))),
    heartbeat: once((name: string) =>
      ifAllowed("heartbeats", () =>
        readObject(cluster, { resource: LEASES, namespace: HEARTBEAT_NAMESPACE, name }, parseHeartbeat),
      ),
    ),
    control: once(() => ifAllowed("controlLease", () => readControlLease(cluster, installation.home, host.now()))),
  };
}

function writableUntil(deadline: number, { cluster, now, installation }: Host): Cluster {
  return {
    get: (target) => cluster.get(target),
    list: (resource, query, parse) => cluster.list(resource, query, parse),
    logTail: (...request) => cluster.logTail(...request),
    async write(write) {
      if (now() > deadline) throw new Error("what was read is too old to act on");
      return cluster.write(write).catch((error) => {
        // A job goes with its namespace, and that is no error. Without its own, unstick can act on no job.
        throw write.target.resource === LEASES && isNamespaceGoing(error) ? noHome(installation.home, error) : error;
      });
    },
  };
}

function once<Key extends string[], T>(read: (...key: Key) => Promise<T>): (...key: Key) => Promise<T> {
  const results = new Map<string, Promise<T>>();
  return (...key) => {
    const result = results.get(key.join()) ?? read(...key);
    results.set(key.join(), result);
    return result;
  };
}
