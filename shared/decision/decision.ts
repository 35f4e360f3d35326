import type { Finding } from "../classifier/finding.ts";
import type { Plan } from "../classifier/plan/rule.ts";
import type { Status } from "../incident/schema.ts";
import type { Failure } from "../kinds/job.ts";
import type { Pod } from "../kubernetes/objects/pod.ts";
import type { Write } from "../kubernetes/objects/resource.ts";
import type { Requeue } from "../requeue/record.ts";

export interface Decision {
  /** The incident from now on. The events to publish are in its outbox. */
  status: Status;
  nextCheckAt: number;
  /** By default the incident is saved. */
  storage?: "unchanged" | "delete";
  warnings?: Warning[];
  act?: Act;
  /** For the job's most urgent problem, with all its blockers. */
  plan?: Plan;
}

/** A Warning Event on the job. Two with the same id are one. */
export interface Warning {
  id: string;
  reason: string;
  message: string;
}

/** An action that is due, and that no blocker forbids. */
export type DueAct = {
  finding: Finding;
  needsBudget: boolean;
  /** Saved in the incident first, so that a later check can finish what this one began. */
  intent: Partial<Status>;
} & (
  | { type: "replace"; pod: Pod; graceSeconds: 0 | undefined }
  | { type: "requeue"; requeue: Requeue; writes: Write[] }
  | { type: "fail"; failure: Failure; write: Write }
  | { type: "free"; writes: Write[] }
);

/** Writes that finish an earlier action. Neither a blocker nor the budget holds them up. */
export interface OwedAct {
  type: "finish";
  writes: Write[];
  /** Sent instead if the API server refuses those. */
  fallback?: Write[];
}

export type Act = DueAct | OwedAct;

/** What came of a due action. */
export type Result =
  | { is: "done" }
  | { is: "noBudget"; why: string; retryAt: number }
  /** The job changed after it was read. */
  | { is: "noLongerSafe" }
  /** No later try would succeed either. */
  | { is: "impossible"; why: string };
