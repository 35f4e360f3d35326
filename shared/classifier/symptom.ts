import type { CrashKind } from "../../events/crash.ts";
import type { Culprit } from "../../events/published.ts";
import type { JobTree } from "../kinds/job-tree.ts";
import type { Container, Pod } from "../kubernetes/objects/pod.ts";
import type { Cause } from "./causes.ts";
import type { Track } from "./memory.ts";
import type { Step } from "./messages/diagnose.ts";

interface Common {
  /** The same from one check to the next. */
  key: string;
  /** The message pattern, or the detector, that named the cause. */
  rule: string;
  cause: Cause;
  /** Scrubbed, so that it may leave the cluster. */
  detail: string;
  /** The program that could not be started, which `detail` leaves out. */
  program?: string;
  /** The image or object at fault. Many jobs that share one are no outage. */
  subject: string;
  culprit?: Culprit;
}

/** An error keeps a pod, or one of its containers, from starting. */
export interface StartError extends Common {
  type: "startError";
  step: Step;
  pod: Pod;
  container: Container | undefined;
  /** For an error that shows only in Events: when it was last seen to happen. */
  lastFailedAt?: number;
  /** For a pull. */
  churn?: Track["churn"];
}

/** The API server refuses to create a pod. */
export interface Refusal extends Common {
  type: "refusal";
  step: Step;
  onset: number;
  /** Absent if the refusal is in the owner's status and not in an Event. */
  lastFailedAt?: number;
}

/** A container, or one pod after another, keeps dying. */
export interface Crash extends Common {
  type: "crash";
  step: "crash";
  /** Both are absent where each crash ends a pod. */
  pod?: Pod;
  container?: Container;
  /** Where each crash ends a pod: the replica, and when the first pod of the streak was created. */
  replica?: string;
  firstPodAt?: number;
  lastPod?: Pod;
  /** Whose fault the logs say it is. */
  kind: CrashKind | undefined;
  /** One pod after another cannot start, all on one node. */
  neverStarts: boolean;
  /** The log does not say whose fault it is, so the job is to try another node. */
  triesOtherNode: boolean;
  /** With one more round of failures, the job's own controller would give up. */
  lastChance: boolean;
  /** How many more rounds of pods may fail, where the controller keeps its count through a suspension. */
  roundsLeft: number | undefined;
  streak: NonNullable<Track["streak"]>;
  /** The streak has begun again, so its track's times no longer hold. */
  anew: boolean;
  crashes: number;
  tooFew: boolean;
  /** The present attempt may be the one that lasts. */
  running: boolean;
}

/** A pod should have started, ended or been replaced, and has not. */
export interface Wait extends Common {
  type: "wait";
  step: Step | "other";
  pod: Pod;
  container: Container | undefined;
  onset: number;
}

/** Something is wrong with the job as a whole. */
export interface JobSymptom extends Common {
  type: "job";
  step: "other";
  onset?: number;
  /** Since when the exporter has seen the symptom. The grace counts from then, so a rule must confirm the time. */
  watchedSince?: number;
}

/**
 * Something that is wrong now. How long it has lasted, and what to do, is decided later. `onset` comes from the
 * objects' own timestamps: it may hasten a report, and never an action.
 */
export type Symptom = StartError | Refusal | Crash | Wait | JobSymptom;

/** The live pod, where there is one to replace. */
export const podOf = (symptom: Symptom) => ("pod" in symptom ? symptom.pod : undefined);
/** The live pod, or else the last of those that have failed. */
export const lastPodOf = (symptom: Symptom) =>
  podOf(symptom) ?? (symptom.type === "crash" ? symptom.lastPod : undefined);
export const containerOf = (symptom: Symptom) => ("container" in symptom ? symptom.container : undefined);
export const onsetOf = (symptom: Symptom) => ("onset" in symptom ? symptom.onset : undefined);

export const ofType = <Type extends Symptom["type"]>(symptoms: Symptom[], type: Type) =>
  symptoms.filter((symptom): symptom is Extract<Symptom, { type: Type }> => symptom.type === type);

export const podsOf = (symptoms: Symptom[]) => new Set(symptoms.flatMap((symptom) => podOf(symptom) ?? []));

export function aboutPod({ job }: JobTree, pod: Pod, container?: Container) {
  const { role } = job.kind.replicaOf(pod);
  const culprit: Culprit = { name: pod.meta.name, node: pod.node, role, container: container?.name };
  const key = container ? `${pod.meta.uid}/${container.name}` : pod.meta.uid;
  return { key, pod, container, culprit, subject: container?.image ?? pod.node ?? job.meta.uid };
}

export const aboutJob = (rule: string, subject: string) =>
  ({ type: "job", key: rule, step: "other", rule, subject }) as const;

/** The object that a message misses, as in `secret "hub" not found`. */
export function objectNamedIn(message: string, namespace: string): string {
  const name = /"([^"\s]{1,253})" (?:not found|is being deleted)|in (?:Secret|ConfigMap) \S+\/(\S+)/.exec(message);
  return `${namespace}/${name?.[1] ?? name?.[2] ?? ""}`;
}
