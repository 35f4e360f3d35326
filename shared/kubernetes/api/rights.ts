import { JOBS } from "../../kinds/batch-job.ts";
import type { Permission } from "../../kinds/job.ts";
import type { Installation } from "../../policy/effective.ts";
import { MINUTE } from "../../runtime/duration.ts";
import type { Log } from "../../runtime/log.ts";
import { WORKLOAD_VERSIONS } from "../objects/kueue-workload.ts";
import { HEARTBEAT_NAMESPACE } from "../objects/node.ts";
import { LEASES, NODE_INCIDENTS, NODES, qualifiedName, type Resource } from "../objects/resource.ts";
import type { ApiCluster } from "./api-cluster.ts";
import { served } from "./discovery.ts";
import {
  HEARTBEAT_PERMISSIONS,
  missingPermissions,
  NODE_PERMISSIONS,
  NODE_WATCH_PERMISSIONS,
  WORKLOAD_WATCH_PERMISSIONS,
} from "./permissions.ts";

/** What an installation can work without. An upgrade that needs a new permission or CRD must not stop unstick. */
export const ALL_RIGHTS = { controlLease: true, nodes: true, nodeIncidents: true, heartbeats: true, requeue: true };
export type Rights = typeof ALL_RIGHTS;

export interface Requirement {
  permissions: Permission[];
  /** Absent for the whole cluster. */
  namespace?: string;
  crd?: Resource;
}

const KEEP_FOR = 5 * MINUTE;

/** Tells whether requirements are met. It keeps each answer for a few minutes, and warns once of what is missing. */
export class RightsCache {
  readonly #answers = new Map<string, { until: number; isMet: Promise<boolean> }>();
  readonly #warned = new Set<string>();
  readonly #cluster: ApiCluster;
  readonly #log: Log;

  constructor(cluster: ApiCluster, log: Log) {
    this.#cluster = cluster;
    this.#log = log;
  }

  /** The function's rights for a job in `namespace`. A right that the installation has no use for is false. */
  async of({ enforce, home }: Installation, namespace?: string): Promise<Rights> {
    const on = (wanted: Resource) => NODE_PERMISSIONS.filter(({ resource }) => resource === wanted);
    const enforces = namespace !== undefined && (Array.isArray(enforce) ? enforce.includes(namespace) : enforce);
    const [controlLease, nodes, nodeIncidents, heartbeats, requeue] = await Promise.all([
      enforce !== false && this.isMet({ permissions: [{ resource: LEASES, verbs: ["get"] }], namespace: home }),
      this.isMet({ permissions: on(NODES) }),
      this.isMet({ permissions: on(NODE_INCIDENTS), crd: NODE_INCIDENTS }),
      enforce !== false && this.isMet({ permissions: HEARTBEAT_PERMISSIONS, namespace: HEARTBEAT_NAMESPACE }),
      // One role grants every kind, so one question stands for all. A write that is refused all the same must be survived.
      enforces && this.isMet({ permissions: [{ resource: JOBS, verbs: ["patch"] }], namespace }),
    ]);
    return { controlLease, nodes, nodeIncidents, heartbeats, requeue };
  }

  /** Nodes, NodeIncidents and Workloads are optional. The preflight check demands the right to watch everything else. */
  readonly mayWatch = async (resource: Resource, namespaces?: string[]): Promise<boolean> => {
    if (WORKLOAD_VERSIONS.includes(resource)) {
      const asked = (namespaces ?? [undefined]).map((namespace) =>
        this.isMet({ permissions: WORKLOAD_WATCH_PERMISSIONS, namespace }),
      );
      return (await Promise.all(asked)).every(Boolean);
    }
    const permissions = NODE_WATCH_PERMISSIONS.filter((permission) => permission.resource === resource);
    return this.isMet({ permissions, ...(resource === NODE_INCIDENTS && { crd: resource }) });
  };

  isMet(requirement: Requirement): Promise<boolean> {
    const key = JSON.stringify(requirement);
    const kept = this.#answers.get(key);
    if (kept && Date.now() < kept.until) return kept.isMet;
    const isMet = this.#ask(requirement);
    this.#answers.set(key, { until: Date.now() + KEEP_FOR, isMet });
    isMet.catch(() => this.#answers.delete(key));
    return isMet;
  }

  /** Call this when the API server refuses a request: a right may have been taken away. */
  forget(): void {
    this.#answers.clear();
  }

  async #ask({ permissions, namespace, crd }: Requirement): Promise<boolean> {
    const missing = await missingPermissions(this.#cluster, permissions, namespace);
    if (crd && (await served(this.#cluster, [crd])).length === 0) missing.push(`the CRD ${qualifiedName(crd)}`);
    if (missing.length === 0) return true;
    if (!this.#warned.has(missing.join())) this.#log.warn({ missing }, "going on without a permission or a CRD");
    this.#warned.add(missing.join());
    return false;
  }
}
