import type { Pod } from "../kubernetes/objects/pod.ts";
import type { Job, JobState } from "./job.ts";

/** The outermost object that owns a run's retries, with all that belongs to it. */
export interface JobTree {
  job: Job;
  /** The objects inside it, at any depth. */
  parts: Job[];
  /** The objects that it inherits settings from, nearest first. */
  parents: Job[];
  pods: Pod[];
  child: Job | undefined;
}

export function stateOf({ job, parts }: Pick<JobTree, "job" | "parts">): JobState {
  const carrier = parts.find(({ kind }) => kind.resource === job.kind.failsThrough);
  const decided = carrier?.state.is === "failed" || carrier?.state.is === "succeeded";
  return carrier && decided && job.state.is === "active" ? carrier.state : job.state;
}
