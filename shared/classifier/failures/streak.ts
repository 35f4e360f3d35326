import type { Culprit } from "../../../events/published.ts";
import type { Container, Pod, Run } from "../../kubernetes/objects/pod.ts";
import type { Track } from "../memory.ts";

export type FailedRun = Pick<Run, "exitCode" | "reason" | "ranMs"> & Partial<Run>;

/**
 * Runs that have failed one after another, with no stable run between them. It makes no difference whether the kubelet
 * restarts one container or a controller makes one pod after another.
 */
export interface Streak {
  key: string;
  /** How many times the run has been tried again, and has failed again. */
  retries: number;
  /** Undefined if the kubelet has lost it. */
  last: FailedRun | undefined;
  culprit: Culprit;
  subject: string;
  /** The UIDs of the pods whose runs these were. */
  podUids: string[];
  /** Where the streak began. The job's incident keeps this. */
  start: NonNullable<Track["streak"]>;
  anew: boolean;
  /** The runs fail only because another pod of the job is not up. */
  isExcused: boolean;
  /** The present run may be the one that lasts. */
  running: boolean;
  of:
    | { is: "container"; pod: Pod; container: Container }
    /** `pods` are those that still exist, the oldest first. `live` are the replica's pods that have not ended. */
    | {
        is: "replica";
        replica: string;
        count: number;
        firstPodAt: number | undefined;
        pods: Pod[];
        live: Pod[];
        sample: Pod | undefined;
      };
}
