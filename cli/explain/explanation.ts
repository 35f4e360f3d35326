import type { Crash } from "../../shared/crashes/crash.ts";
import type { Incident } from "../../shared/incident/incident.ts";
import type { WaitReason } from "../../shared/waits/follow-wait.ts";
import type { Assessment } from "../../simulator/scan/assess.ts";
import type { SuspectNode } from "../../simulator/scan/suspect-node.ts";
import type { Check } from "./needs/check.ts";
import type { Notice } from "./notices.ts";
import type { Wait } from "./waits.ts";

/** What is known about one job: from its incident, or else from its current state. */
export type Explanation = {
  others: Incident[];
  unseen: string[];
  suspectNodes?: SuspectNode[];
  /** How the pod or CronJob that was asked about led to this job. */
  via?: string;
  waits?: Wait[];
  /** From the pods as they are now. */
  crash?: Crash;
  /** For a job that waits and is not reported. */
  waitReason?: WaitReason | undefined;
  /** For a job that has no pod yet. */
  needs?: Check[] | undefined;
  /** Read from the Lease, which may be newer than the incident. Undefined if the Lease was not read. */
  paused?: boolean;
} & (
  | { is: "recorded"; incident: Incident; deleted: boolean }
  | {
      is: "judged";
      assessment: Assessment;
      deleted?: boolean;
      notices?: Notice[];
      incidentsHidden?: boolean;
      hangsUnchecked?: boolean;
    }
);

export const jobOf = (explanation: Explanation) =>
  explanation.is === "recorded" ? explanation.incident.job : explanation.assessment.job;
