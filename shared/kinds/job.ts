import type { JobRef } from "../../events/envelope.ts";
import type { Meta, Owner, StringMap } from "../kubernetes/objects/meta.ts";
import type { Pod } from "../kubernetes/objects/pod.ts";
import type { Resource, Write } from "../kubernetes/objects/resource.ts";

export type JobState =
  | { is: "active" }
  /** `between` is its status while it is between two attempts, which should not last. */
  | { is: "suspended"; between?: string }
  /** Another controller runs it, usually in another cluster. */
  | { is: "elsewhere" }
  /** Being deleted, or stopped by its owner. */
  | { is: "ending" }
  | { is: "succeeded" }
  | { is: "failed"; reason: string; message: string; at: number | undefined };

/** A pod's place in its job. Pods that share a replica succeed one another. */
export interface Replica {
  role: string;
  /** Equal to the role where pods have no index. */
  replica: string;
}

export interface Failure {
  reason: string;
  message: string;
  at: number;
}

/** Whether the job survives the deletion of one pod, and makes another. */
export type DeletionSafety = { safe: true; graceSeconds?: 0 } | { safe: false; why: string };

export type Lookup = { resource: Resource; name: string } | { resource: Resource; labels: StringMap };

/** What a job should have at this moment, by its own account. The exporter keeps this, so it is plain data. */
export interface Expectation {
  /** Pods of its own that it needs now. */
  pods?: number;
  /** Whether a pod that has succeeded still fills its place. A batch Job starts another instead. */
  refills?: boolean;
  /** With this many succeeded pods and no live one, its work is done. By default, all that it needs. */
  completions?: number;
  /** Objects that should be inside it now. */
  parts?: number;
  /** A wait that it declares: a queue, a lock, an approval. That is no problem. */
  waitsFor?: string;
  /** Its queue holds it for as long as it has no pod. */
  queued?: boolean;
  /** Its status says that its work has succeeded, although the job has not ended. */
  workDone?: boolean;
  /** What its status shows that should not last, whatever its pods do. */
  standstill?: string;
}

/** What an adapter knows about one object. `parts` are the objects inside it, at any depth. */
export interface JobAdapter {
  state: JobState;
  /** When it was last admitted. */
  admittedAt: number | undefined;
  /** When its last suspension ended. */
  resumedAt: number | undefined;
  /** Narrows the search for its pods. Without it, those of its parts do. */
  podLabels: StringMap | undefined;
  /** How many pods it should own directly by now. */
  expectedPods: number;
  expects: Expectation;
  /** Its status says that the API server refuses its pods. */
  refusal: { message: string; since: number | undefined } | undefined;
  /** Changes whenever its program reports progress. */
  progress: string | undefined;
  /** For a CronJob. */
  lastSucceededAt: number | undefined;
  /** Whether it can still be at work although the part that should end it has ended. */
  outlivesPart(pods: Pod[], part: Job): boolean;
  /** Its pods need one another. */
  gang: boolean;
  inner: Lookup[];
  /** A job that runs on its behalf, and is judged by itself. */
  child: Omit<Owner, "uid"> | undefined;
  /** Its limit on retries, if its controller loses count of them. */
  unenforcedLimit: { limit: number; counts(replicaAt: Replica): boolean } | undefined;
  /** A role waits for those of lower rank, and may crash until they are up. */
  rankOf(role: string): number;
  /** After how many crashes of this pod the job fails without our help. Between two attempts there is no pod. */
  retryLimit(pod: Pod | undefined, during: "init" | "main", parts: Job[]): number;
  /** `lost` is empty when the missing pods do not exist at all. */
  tolerates(lost: Pod[], remaining: Pod[], parts: Job[]): boolean;
  /** `uncounted` deletions may not show in its status yet. */
  canDelete(pod: Pod, uncounted: number, parts: Job[]): DeletionSafety;
  /** Why nothing at all can be done to it. */
  whyNotFailed: string | undefined;
  /** The one write that fails it, or undefined if there is no way yet. */
  fail(failure: Failure, parts: Job[]): Write | undefined;
  /** What else must stop once it has failed, besides its pods. Empty once that is done. */
  release(failure: Failure, parts: Job[]): Write[];
}

export interface Job extends JobAdapter {
  kind: Kind;
  meta: Meta;
  ref: JobRef;
}

export interface Permission {
  resource: Resource;
  subresource?: string;
  /** For one object alone. */
  name?: string;
  verbs: string[];
}

export interface KindTraits {
  resource: Resource;
  /** The policy declares a kind. An inferred one is known only from its pods, and never read itself. */
  origin: "builtIn" | "declared" | "inferred";
  /** A pod that one of its pods makes belongs to it too. */
  podsOwnPods: boolean;
  /** A job is judged. A part only lives inside one. A parent only hands its settings down. */
  level: "job" | "part" | "parent";
  /** Objects of these kinds, when it owns them, are its parts and not jobs of their own. */
  contains: Resource[];
  /** The part that carries its failure, where its own status cannot. */
  failsThrough: Resource | undefined;
  /** The job should end when this part does, or when a pod of one of these roles succeeds. */
  endsWith: { part?: Resource; roles?: string[] };
  /** What `fail` and `release` need. */
  writes: Permission[];
  /** Failing it takes permission to edit its spec, which an administrator must grant. */
  editsSpec: boolean;
  replicaOf(pod: Pod): Replica;
}

export interface Kind extends KindTraits {
  parse(object: unknown): Job;
  /** The object, cut down to what `parse` reads. */
  project(object: unknown): object;
}
