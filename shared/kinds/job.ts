import type { JobRef } from "../../events/envelope.ts";
import type { Meta, Owner, StringMap } from "../kubernetes/objects/meta.ts";
import type { Pod } from "../kubernetes/objects/pod.ts";
import type { Resource, Write } from "../kubernetes/objects/resource.ts";
import type { RequeueMark, Suspension } from "../requeue/mark.ts";
import type { PodTemplate } from "./pod-template.ts";

export type JobState =
  | { is: "active" }
  /** `between` is the job's status between two attempts, which should be brief. */
  | { is: "suspended"; between?: string }
  /** Another controller runs the job, usually in another cluster. */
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

/** What a job should have now, going by its spec and status. Plain data, because the exporter keeps it. */
export interface Expectation {
  /** How many pods the job should own directly. */
  pods?: number;
  /** Whether a pod that has succeeded still fills its place. A batch Job starts another instead. */
  refills?: boolean;
  /** The work is done once this many pods have succeeded and none is live. Defaults to `pods`. */
  completions?: number;
  /** The objects that the job should own now. `role` is the operator's word for one, such as "launcher". */
  parts?: { kind: string; count: number; role?: string }[];
  /** No controller has written a status on the job. */
  untouched?: true;
  /** A wait that the job declares, and so not a problem: a queue, a lock, an approval. */
  waitsFor?: string;
  /** The job counts as queued for as long as it has no pod. */
  queued?: boolean;
  /** The status says that the work has succeeded, although the job has not ended. */
  workDone?: boolean;
  /** A state in the job's status that should be brief, whatever the pods do. */
  standstill?: string;
}

/** What an adapter knows about one object. `parts` are the objects inside it, at any depth. */
export interface JobAdapter {
  state: JobState;
  /** When the job was last admitted. */
  admittedAt: number | undefined;
  /** When the job was last resumed. */
  resumedAt: number | undefined;
  /** Selects the job's pods. If undefined, the labels of the job's parts are used. */
  podLabels: StringMap | undefined;
  /** How many pods the job should own directly by now. */
  expectedPods: number;
  expects: Expectation;
  /** The status says that the API server refuses to create the job's pods. */
  refusal: { message: string; since: number | undefined } | undefined;
  /** The program's latest report of its own progress. */
  progress: { percent: number | undefined; at: string | undefined } | undefined;
  /** For a CronJob. */
  lastSucceededAt: number | undefined;
  /** For a CronJob: it starts no job while an earlier one has not ended. */
  runsOneJobAtATime: boolean;
  /** Whether the job may still be working although the part that should end the job has ended. */
  outlivesPart(pods: Pod[], part: Job): boolean;
  /** The job's pods need one another. */
  gang: boolean;
  inner: Lookup[];
  /** A job that runs on this job's behalf, and is checked separately. */
  child: Omit<Owner, "uid"> | undefined;
  /** The job's retry limit, if the controller loses count of retries. */
  unenforcedLimit: { limit: number; counts(replicaAt: Replica): boolean } | undefined;
  /** A role waits for those of lower rank, and may crash until they are up. */
  rankOf(role: string): number;
  /** After how many crashes of this pod the job fails without our help. Between two attempts there is no pod. */
  retryLimit(pod: Pod | undefined, during: "init" | "main", parts: Job[]): number;
  /** The failed pods that its controller has counted towards that limit, deleted ones included. */
  failedPods: number | undefined;
  /** `lost` is empty when the missing pods do not exist at all. */
  tolerates(lost: Pod[], remaining: Pod[], parts: Job[]): boolean;
  /** `uncounted` deletions may not show in the job's status yet. */
  canDelete(pod: Pod, uncounted: number, parts: Job[]): DeletionSafety;
  /** Why the job cannot be failed. */
  whyNotFailed: string | undefined;
  /** The one write that fails the job, or undefined if there is no way yet. */
  fail(failure: Failure, parts: Job[]): Write | undefined;
  /** Writes that stop what a failed job leaves running, besides pods. Empty once that is done. */
  release(failure: Failure, parts: Job[]): Write[];
  /** How a suspension would harm this object, if it would. `pods` are those that it owns directly. */
  whyNotSuspended(pods: Pod[]): string | undefined;
  /** The templates that can be made to avoid a node. */
  podTemplates: PodTemplate[];
  /** What must be written to the suspended job before it is resumed, or its templates change. */
  beforeResume: Write[];
  /** A resume without those writes fails the job from this time on. */
  oldDeadline: number | undefined;
}

export interface Job extends JobAdapter {
  kind: Kind;
  meta: Meta;
  ref: JobRef;
  requeueMark: RequeueMark | undefined;
  /** Who has set its own `suspendField`. Under Kueue that is Kueue, so ask `suspensionOf`. */
  suspension: Suspension;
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
  /** A pod that one of the job's pods creates belongs to the job too. */
  podsOwnPods: boolean;
  /** A job is checked. A part exists only inside a job. A parent only passes its settings on to jobs. */
  level: "job" | "part" | "parent";
  /** Objects of these kinds that the job owns are its parts, not separate jobs. */
  contains: Resource[];
  /** The part that records the job's failure, where the job's own status cannot. */
  failsThrough: Resource | undefined;
  /** The job should end when this part does, or when a pod of one of these roles succeeds. */
  endsWith: { part?: Resource; roles?: string[] };
  /** What `fail` and `release` need. */
  writes: Permission[];
  /** Failing the job needs permission to edit its spec, which an administrator must grant. */
  editsSpec: boolean;
  /** The path of the boolean that suspends it and frees its pods, where unstick may set that. */
  suspendField: readonly string[] | undefined;
  replicaOf(pod: Pod): Replica;
}

export interface Kind extends KindTraits {
  parse(object: unknown): Job;
  /** The object, cut down to what `parse` reads. */
  project(object: unknown): object;
}
