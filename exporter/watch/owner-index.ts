import type { JobRef } from "../../events/envelope.ts";
import type { JobCounts } from "../../shared/classifier/stall.ts";
import { ANY_NUMBER_OF_PODS, barePod, inferKind, inferredJobOf } from "../../shared/kinds/inferred.ts";
import type { Expectation, JobState, Kind } from "../../shared/kinds/job.ts";
import { kindOf } from "../../shared/kinds/registry.ts";
import { wrapperOf } from "../../shared/kinds/wrapper.ts";
import type { Meta, Owner, StringMap } from "../../shared/kubernetes/objects/meta.ts";
import type { Pod } from "../../shared/kubernetes/objects/pod.ts";
import { annotationsOf, JOB_ANNOTATIONS, type JobAnnotations } from "../../shared/policy/annotations.ts";
import type { Policy } from "../../shared/policy/schema.ts";
import { labelsThatMatter, type OwnerChain, type Settings, settingsFor } from "../../shared/policy/settings.ts";

const NOTHING: Expectation = {};

/**
 * The little that the exporter keeps of a job, a part or a parent. There may be 150,000, so data that few of them have
 * lives in the class that needs it.
 */
export class OwnerEntry implements JobCounts {
  readonly kind: Kind;
  readonly namespace: string;
  readonly name: string;
  readonly uid: string;
  /** Unseen is known only from an owner reference: the watches of different kinds run in no common order. */
  state: JobState["is"] | "unseen" | "gone" = "unseen";
  outer: OwnerEntry | undefined;
  /** Only the labels that the policy reads. Absent if there are none. */
  labels: StringMap | undefined;
  /** Absent if the object has no unstick annotation. */
  annotated: JobAnnotations | undefined;
  /** For an inferred job: the pod label that holds the job's name. */
  podsBy: string | undefined;
  isWrapped = false;
  /** The job has the mark of a requeue. */
  isRequeued = false;
  hasChild = false;
  countsLostPods = false;
  /** The objects that this one owns, and its own pods by stage: the input of `stallOf`. */
  inner: OwnerEntry[] | undefined;
  expects: Expectation = NOTHING;
  gated = 0;
  starting = 0;
  working = 0;
  exited = 0;
  succeeded = 0;
  gang = false;
  between: string | undefined;
  lastPodDone = false;
  isAdmitted = false;
  ranWhileQueued = false;
  /** How many pods the object and its parts have. */
  pods = 0;
  /** How many pods and entries point to this entry, which is kept until none does. */
  dependants = 0;
  longestRunSeconds = 0;
  /** When the object was last seen, by the exporter's count of notifications. */
  tick = 0;
  readonly #policy: Policy;

  constructor(kind: Kind, namespace: string, { name, uid }: Pick<Owner, "name" | "uid">, policy: Policy) {
    this.kind = kind;
    this.namespace = namespace;
    this.name = name;
    this.uid = uid;
    this.#policy = policy;
  }

  get ref(): JobRef {
    const { apiVersion, kind } = this.kind.resource;
    return { apiVersion, kind, namespace: this.namespace, name: this.name, uid: this.uid };
  }

  /** The outermost job that contains this object. No kind contains itself, so the recursion ends. */
  get root(): OwnerEntry {
    return this.outer?.kind.contains.includes(this.kind.resource) ? this.outer.root : this;
  }

  /** This object and the parents whose annotations it inherits. */
  get ownerChain(): OwnerChain {
    return [this, this.outer, this.outer?.outer].flatMap((entry) =>
      entry ? { ref: entry.kind.resource, meta: { namespace: entry.namespace, labels: entry.labels ?? {} } } : [],
    );
  }

  /** Not cached, since the parents may be seen or relabelled at any time. */
  get settings(): Settings {
    return settingsFor(this.#policy, this.#policy.overrides.length > 0 ? this.ownerChain : []);
  }

  get isActive(): boolean {
    return this.kind.level === "job" && (this.state === "active" || this.state === "unseen");
  }

  get optsOut(): boolean {
    return this.annotation("mode") === "off" && this.settings.minMode === "off";
  }

  /** The object's own annotation, or else its parent's or grandparent's. */
  annotation<Name extends "mode" | "startDeadline" | "hangAfter">(name: Name): JobAnnotations[Name] | undefined {
    return this.annotated?.[name] ?? this.outer?.annotated?.[name] ?? this.outer?.outer?.annotated?.[name];
  }
}

/** Who owns whom. */
export class OwnerIndex {
  readonly entries = new Map<string, OwnerEntry>();
  readonly #policy: Policy;

  constructor(policy: Policy) {
    this.#policy = policy;
  }

  find(kind: Kind, namespace: string, who: Pick<Owner, "name" | "uid">): OwnerEntry {
    let entry = this.entries.get(who.uid);
    if (!entry) {
      entry = new OwnerEntry(kind, namespace, who, this.#policy);
      this.entries.set(who.uid, entry);
    }
    return entry;
  }

  /** Undefined for an owner of no supported kind. */
  ownerIn(namespace: string, owner: Owner | undefined): OwnerEntry | undefined {
    const kind = owner && kindOf(owner, this.#policy);
    return owner && kind && this.find(kind, namespace, owner);
  }

  /** The job of a pod that no known kind owns, as far as this pod shows it. Undefined for a service's pod. */
  inferFrom(pod: Pod): OwnerEntry | undefined {
    const owner = inferredJobOf(pod, this.#policy);
    if (!owner) return undefined;
    const { namespace, labels, uid } = pod.meta;
    const entry = this.find(inferKind(owner), namespace, owner);
    if (entry.kind.origin !== "inferred") return undefined;
    entry.state = "active";
    entry.expects = ANY_NUMBER_OF_PODS;
    if (owner.uid !== uid) {
      const label = entry.podsBy ?? Object.keys(labels).find((key) => labels[key] === owner.name) ?? "";
      entry.podsBy = labels[label] === owner.name ? label : "";
    }
    if (owner.uid === uid || entry.kind !== barePod) this.describe(entry, pod.meta);
    return entry;
  }

  /** Keeps what matters of the labels and annotations. */
  describe(entry: OwnerEntry, meta: Meta): void {
    entry.annotated = JOB_ANNOTATIONS.some((key) => key in meta.annotations) ? annotationsOf([meta]) : undefined;
    entry.labels = labelsThatMatter(this.#policy, meta.labels);
    entry.isWrapped = wrapperOf(meta) !== undefined;
  }

  adopt(entry: OwnerEntry, outer: OwnerEntry | undefined): void {
    const former = entry.outer;
    if (former === outer) return;
    if (entry.root !== entry) entry.root.pods -= entry.pods;
    entry.outer = outer;
    if (entry.root !== entry) entry.root.pods += entry.pods;
    if (outer) outer.dependants++;
    // A CronJob's or an Experiment's thousands of jobs are never counted.
    if (outer && outer.kind.level !== "parent") outer.inner = [...(outer.inner ?? []), entry];
    if (former) this.#disown(former, entry);
  }

  addPod(owner: OwnerEntry): void {
    owner.dependants++;
    owner.pods++;
    if (owner.root !== owner) owner.root.pods++;
  }

  removePod(owner: OwnerEntry): void {
    owner.pods--;
    if (owner.root !== owner) owner.root.pods--;
    this.#release(owner);
  }

  remove(entry: OwnerEntry): void {
    entry.state = "gone";
    this.#forgetIfUnused(entry);
  }

  #release(entry: OwnerEntry): void {
    entry.dependants--;
    this.#forgetIfUnused(entry);
  }

  #forgetIfUnused(entry: OwnerEntry): void {
    const exists = entry.kind.origin !== "inferred" && entry.state !== "gone" && entry.state !== "unseen";
    if (entry.dependants > 0 || exists) return;
    if (this.entries.delete(entry.uid) && entry.outer) this.#disown(entry.outer, entry);
  }

  #disown(outer: OwnerEntry, entry: OwnerEntry): void {
    outer.inner = outer.inner?.filter((other) => other !== entry);
    this.#release(outer);
  }
}

/** The pods of a job, and of its parts, that have not started. */
export const startingIn = (entry: OwnerEntry): number =>
  (entry.inner ?? []).reduce((sum, part) => sum + startingIn(part), entry.starting + entry.gated);
