import { inferredJobOf, ownerOfPod } from "../../shared/kinds/inferred.ts";
import type { Kind } from "../../shared/kinds/job.ts";
import { type Declarations, kindOf } from "../../shared/kinds/registry.ts";
import { parseMeta } from "../../shared/kubernetes/objects/meta.ts";
import { parsePod } from "../../shared/kubernetes/objects/pod.ts";
import { PODS } from "../../shared/kubernetes/objects/resource.ts";
import type { Stored } from "../../simulator/table.ts";

/** How many jobs the input shows: of the known kinds, and those that its other pods make up. */
export class JobCount {
  readonly #policy: Declarations;
  readonly #present = new Set<string>();
  readonly #inferred = new Set<string>();
  readonly #kindsShown = new Set<Kind>();
  readonly #kindsNamed = new Set<Kind>();
  #known = 0;

  constructor(policy: Declarations) {
    this.#policy = policy;
  }

  get total(): number {
    return this.#known + this.#inferred.size;
  }

  /** The declared kinds of which the input has pods or Jobs, and no object. Their jobs cannot be checked. */
  get missingKinds(): string[] {
    return [...this.#kindsNamed]
      .filter((kind) => kind.origin === "declared" && !this.#kindsShown.has(kind))
      .map(({ resource }) => resource.kind);
  }

  add(object: Stored, deleted: boolean): void {
    const kind = object.apiVersion === PODS.apiVersion ? undefined : kindOf(object, this.#policy);
    if (!kind && (object.apiVersion !== PODS.apiVersion || object.kind !== PODS.kind)) return;
    const { uid } = object.metadata;
    const isNew = !this.#present.has(uid);
    if (deleted) this.#present.delete(uid);
    else this.#present.add(uid);
    if (!isNew) return;
    try {
      if (kind) this.#addObject(kind, object);
      else this.#addPod(object);
    } catch {
      // The simulation names the line of a malformed object.
    }
  }

  #addObject(kind: Kind, object: Stored): void {
    const { owner } = parseMeta(object);
    const outer = owner && kindOf(owner, this.#policy);
    this.#kindsShown.add(kind);
    if (outer) this.#kindsNamed.add(outer);
    if (kind.level === "job" && !outer?.contains.includes(kind.resource)) this.#known++;
  }

  #addPod(object: Stored): void {
    const pod = parsePod(object);
    const owner = ownerOfPod(pod);
    const kind = owner && kindOf(owner, this.#policy);
    if (kind) this.#kindsNamed.add(kind);
    const job = inferredJobOf(pod, this.#policy);
    // A Spark driver owns its executors, and is no job itself. Either may come first.
    if (job?.uid !== pod.meta.uid) this.#inferred.delete(pod.meta.uid);
    if (job && (job.uid === pod.meta.uid || !this.#present.has(job.uid))) this.#inferred.add(job.uid);
  }
}
