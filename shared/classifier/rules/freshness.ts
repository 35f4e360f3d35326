// Even when it is read afresh, a pod's status is only as new as its kubelet's last write.

import { MINUTE } from "../../runtime/duration.ts";
import { LONGEST_BACK_OFF } from "../back-off.ts";
import type { JobFacts } from "../restraints.ts";
import type { Rule } from "./rule.ts";

/** However short the grace: a kubelet drops a dead connection within 45 s, and writes statuses again every 10 s. */
const CATCH_UP = MINUTE;

export const staleStatus: Rule<JobFacts> = {
  name: "staleStatus",
  summary:
    "The job's statuses [may have been out of date](guarantees.md#stale-statuses). The problem must last another grace: 1 to 6 minutes.",
  apply: ({ grace }, { restraints: { outOfTouchAt } }) =>
    outOfTouchAt
      ? {
          type: "notBefore",
          at: outOfTouchAt + Math.max(CATCH_UP, Math.min(grace, LONGEST_BACK_OFF)),
          why: "its status may be out of date, so the problem is being confirmed again",
        }
      : undefined,
};

export const oldMessage: Rule<JobFacts> = {
  name: "oldMessage",
  summary: "The message is too old to say whether the API server has been there since.",
  apply: (_, { messageIsOld }) =>
    messageIsOld ? { type: "veto", why: "the exporter has not been heard from lately" } : undefined,
};

export const silentNode: Rule<JobFacts> = {
  name: "silentNode",
  summary: "The pod's node has stopped reporting.",
  apply: (_, { nodeIsSilent }) => (nodeIsSilent ? { type: "veto", why: "its node has stopped reporting" } : undefined),
};
