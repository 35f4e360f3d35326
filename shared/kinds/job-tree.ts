import type { KueueWorkload } from "../kubernetes/objects/kueue-workload.ts";
import type { Pod } from "../kubernetes/objects/pod.ts";
import type { Job, JobState } from "./job.ts";

/** The outermost object that owns a run's retries, with all that belongs to it. */
export interface JobTree {
  job: Job;
  /** The objects inside the job, at any depth. */
  parts: Job[];
  /** The objects that the job inherits settings from, nearest first. */
  parents: Job[];
  pods: Pod[];
  child: Job | undefined;
  /** Read only for a job that is reported or requeued, by `readQueueWorkload`. */
  queueWorkload?: KueueWorkload;
}

export function stateOf({ job, parts }: Pick<JobTree, "job" | "parts">): JobState {
  const part = parts.find(({ kind }) => kind.resource === job.kind.failsThrough);
  const decided = part?.state.is === "failed" || part?.state.is === "succeeded";
  return part && decided && job.state.is === "active" ? part.state : job.state;
}

/** The job if it is suspended, or else the first of its parts that is. Neither a requeue by unstick nor the time between two attempts counts. */
export const suspendedIn = ({ job, parts }: Pick<JobTree, "job" | "parts">): Job | undefined =>
  job.requeueMark ? undefined : [job, ...parts].find(({ state }) => state.is === "suspended" && !state.between);
