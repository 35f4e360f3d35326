import type * as z from "zod";
import type { Cause } from "../classifier/causes.ts";
import type { Snapshot } from "../classifier/facts.ts";
import type { JobTree } from "../kinds/job-tree.ts";
import type { Pod } from "../kubernetes/objects/pod.ts";
import type { Resource } from "../kubernetes/objects/resource.ts";
import { shellWord } from "../runtime/shell.ts";
import type { Reader } from "./reader.ts";

/** A kind of object that holds the reason for a wait. */
export interface Source<T = object> {
  /** The newest first. A cluster may serve only one of them. */
  versions: [Resource, ...Resource[]];
  /** All that unstick reads of such an object, and all that a recording keeps. */
  schema: z.ZodType<T>;
}

/** Queueing is no incident, so it has no cause. Only `explain` asks about it. */
export type WaitCause = Cause | "Queued";

/** A job, with what has been read or heard of it already. */
export type SeenTree = JobTree & Partial<Pick<Snapshot, "events" | "autoscaler">>;

export interface Question {
  tree: SeenTree;
  cause: WaitCause;
  /** The first pod that waits, if the job has one. */
  pod: Pod | undefined;
  /** What the report says so far. Empty for a job that is not reported. */
  message: string;
  /** The detector or pattern that named the cause. */
  rule?: string;
}

/** All text here may leave the cluster, so whatever it quotes has been through `scrub`. */
export interface Answer {
  /** A clause that continues the report's message. */
  reason?: string | undefined;
  remedy?: string | undefined;
  evidence?: string[];
}

/** One step from a job towards whoever knows why it waits. */
export interface Link {
  causes: WaitCause[];
  /** Undefined if the job does not wait for this. */
  follow(question: Question, reader: Reader): Promise<Answer | undefined> | Answer | undefined;
}

/** A pod that no node has taken. */
export const UNSCHEDULED: WaitCause[] = ["Unschedulable", "PartialGang"];

/** Begins a remedy that takes more rights than a job's owner has. */
export const ASK_ADMIN = "Ask a cluster administrator";

export const kubectl = (...words: string[]) => `kubectl ${words.map(shellWord).join(" ")}`;

export const remedyFor = (rows: [says: RegExp, remedy: string][], message: string) =>
  rows.find(([says]) => says.test(message))?.[1];
