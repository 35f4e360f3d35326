import { kindOf } from "../shared/kinds/registry.ts";
import { metadataSchema, metaOf } from "../shared/kubernetes/objects/meta.ts";
import { PODS, type Resource } from "../shared/kubernetes/objects/resource.ts";
import type { Policy } from "../shared/policy/schema.ts";
import { REQUEUED } from "../shared/requeue/mark.ts";
import type { MemoryCluster } from "./memory-cluster.ts";
import { OWNER_UID, type Stored } from "./table.ts";

/** Deeper than any real chain of owners. */
const MAX_DEPTH = 6;

type Recorded = Map<string, { resource: Resource; object: Stored }>;

/**
 * Stands in for the controller of a job that the replay has requeued. While the job is suspended its pods are gone. When
 * it is resumed, the job and its pods are as the recording shows them at that time.
 */
export class Suspensions {
  /** By the job's UID: the latest recorded version of the job and of each object that it owns. */
  readonly #held = new Map<string, Recorded>();
  readonly #cluster: MemoryCluster;
  readonly #policy: Policy;

  constructor(cluster: MemoryCluster, policy: Policy) {
    this.#cluster = cluster;
    this.#policy = policy;
  }

  /** Call this after each of unstick's writes. True if the write was part of a requeue. */
  written(resource: Resource, before: Stored): boolean {
    const { namespace, name, uid } = before.metadata;
    const after = this.#cluster.table(resource).get(namespace, name);
    const isMarked = after !== undefined && REQUEUED in metaOf(metadataSchema.parse(after.metadata)).annotations;
    const held = this.#heldFor(before);
    if (!held && isMarked) this.#suspend(resource, before);
    else if (this.#held.has(uid) && !isMarked) this.#resume(uid);
    return held !== undefined || isMarked;
  }

  /** True if a recorded change has to wait for a resume. */
  holdsBack(resource: Resource, object: Stored, deleted: boolean): boolean {
    const held = this.#heldFor(object);
    if (!held) return false;
    const { uid } = object.metadata;
    if (deleted) held.delete(uid);
    else held.set(uid, { resource, object });
    if (deleted && this.#held.has(uid)) this.#held.delete(uid);
    // An object that is new is stored at once, so that the pods which it owns can be traced to the job.
    const isStored = this.#cluster.table(resource).get(object.metadata.namespace, object.metadata.name) !== undefined;
    return resource === PODS || (!deleted && isStored);
  }

  #suspend(resource: Resource, job: Stored): void {
    const held: Recorded = new Map([[job.metadata.uid, { resource, object: job }]]);
    this.#held.set(job.metadata.uid, held);
    for (const pod of this.#podsOf(job)) {
      held.set(pod.metadata.uid, { resource: PODS, object: pod });
      this.#cluster.remove(PODS, pod);
    }
  }

  #podsOf(owner: Stored): Stored[] {
    const ownedBy = (resource: Resource) =>
      this.#cluster.table(resource).select({ fields: { [OWNER_UID]: owner.metadata.uid } });
    return [
      ...ownedBy(PODS),
      ...(kindOf(owner, this.#policy)?.contains ?? []).flatMap(ownedBy).flatMap((part) => this.#podsOf(part)),
    ];
  }

  #resume(uid: string): void {
    const held = this.#held.get(uid);
    this.#held.delete(uid);
    for (const { resource, object } of held?.values() ?? []) this.#cluster.put(resource, object);
  }

  #heldFor(object: Stored | undefined, depth = 0): Recorded | undefined {
    if (!object || this.#held.size === 0 || depth > MAX_DEPTH) return undefined;
    const { uid, namespace, owner } = metaOf(metadataSchema.parse(object.metadata));
    const resource = owner && kindOf(owner, this.#policy)?.resource;
    return (
      this.#held.get(uid) ??
      this.#heldFor(resource && this.#cluster.table(resource).get(namespace, owner.name), depth + 1)
    );
  }
}
