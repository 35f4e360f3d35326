// A function cannot read metrics for itself, and anybody who may send to the queue can write a message. So the exporter
// puts the hangs that are due in a Lease, which only the API server's RBAC lets it write, and the function reads that.

import { type Activity, activitySchema } from "../../events/signals.ts";
import { type Cluster, hasStatus } from "../kubernetes/api/cluster.ts";
import { HANG_LEASE_NAME } from "../kubernetes/api/permissions.ts";
import { parseMeta } from "../kubernetes/objects/meta.ts";
import { LEASES, type Target } from "../kubernetes/objects/resource.ts";
import { digest } from "../runtime/digest.ts";

const PREFIX = "hangs.unstick.dev/";
/** With some 500 bytes for each, and 256 KiB for all annotations, this leaves room for several shards. */
const MAX_HANGS = 50;

const targetIn = (namespace: string): Target => ({ resource: LEASES, namespace, name: HANG_LEASE_NAME });
const keyOf = (jobUid: string) => PREFIX + digest(jobUid, 32);

function activityIn(annotation: string | undefined): Activity | undefined {
  try {
    return activitySchema.parse(JSON.parse(annotation ?? ""));
  } catch {
    return undefined;
  }
}

export async function readConfirmedHang(cluster: Cluster, home: string, jobUid: string): Promise<Activity | undefined> {
  const lease = await cluster.get(targetIn(home));
  return lease ? activityIn(parseMeta(lease).annotations[keyOf(jobUid)]) : undefined;
}

/** One annotation for each job, so that shards need not agree on anything. */
export class HangLease {
  /** The annotations that this exporter wrote, and expired ones that a stopped exporter left behind. */
  #toRemove: string[] = [];
  readonly #cluster: Cluster;
  readonly #target: Target;

  constructor(cluster: Cluster, home: string) {
    this.#cluster = cluster;
    this.#target = targetIn(home);
  }

  /** Replaces what this exporter wrote before. Makes no request if there is nothing to add or remove. */
  async save(hangs: [jobUid: string, Activity][], now: number): Promise<void> {
    const own = Object.fromEntries(
      hangs.slice(0, MAX_HANGS).map(([uid, activity]) => [keyOf(uid), JSON.stringify(activity)]),
    );
    if (hangs.length + this.#toRemove.length === 0) return;
    const target = this.#target;
    const annotations = { ...Object.fromEntries(this.#toRemove.map((key) => [key, null])), ...own };
    const lease = await this.#cluster
      .write({ verb: "patch", target, body: { metadata: { annotations } } })
      .catch((error) => {
        if (!hasStatus(error, 404)) throw error;
        const metadata = { name: target.name, namespace: target.namespace, annotations: own };
        return this.#cluster.write({
          verb: "create",
          target,
          body: { apiVersion: LEASES.apiVersion, kind: LEASES.kind, metadata },
        });
      });
    const hasExpired = (text: string) => !(now < Date.parse(activityIn(text)?.quiet?.until ?? ""));
    this.#toRemove = Object.entries(parseMeta(lease).annotations).flatMap(([key, text]) =>
      key in own || (key.startsWith(PREFIX) && hasExpired(text)) ? key : [],
    );
  }
}
