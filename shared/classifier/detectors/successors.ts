import type { JobTree } from "../../kinds/job-tree.ts";
import { HOUR, SECOND } from "../../runtime/duration.ts";
import type { Replacement } from "../memory.ts";
import { aboutJob } from "../symptom.ts";
import type { Detector } from "./detector.ts";

export function lacksSuccessor({ job, pods }: JobTree, { uid, replica, at }: Replacement): boolean {
  return !pods.some(
    (pod) =>
      pod.meta.uid !== uid && job.kind.replicaOf(pod).replica === replica && pod.meta.createdAt > at - 10 * SECOND,
  );
}

/** A replacement is over only once the successor exists. */
export const missingSuccessors: Detector = {
  name: "successor",
  detect(facts) {
    const recent = facts.memory.replacements.filter(({ at }) => facts.now - at < HOUR);
    return [...new Map(recent.map((replacement) => [replacement.replica, replacement])).values()]
      .filter((replacement) => lacksSuccessor(facts, replacement))
      .map(({ uid, name, node, replica }) => ({
        ...aboutJob("successor", uid),
        key: `successor/${replica}`,
        cause: "PodNotRecreated",
        detail: "was deleted, and its controller has not made another yet",
        culprit: { name, node },
      }));
  },
};
