import type { Status } from "../incident/schema.ts";
import { MINUTE, SECOND } from "../runtime/duration.ts";
import { settleClaim } from "./claim.ts";
import type { Decision, DueAct, Result } from "./decision.ts";
import { waitForBudget } from "./due-action.ts";
import { recordFailure, sweep } from "./failed.ts";
import type { JobInputs } from "./inputs.ts";
import { idOf } from "./journal.ts";
import { noteRequeue } from "./requeue.ts";
import { announce } from "./warnings.ts";

/** The rest of a decision, once it is known what came of its action. */
export function decideAfter(status: Status, act: DueAct, result: Result, inputs: JobInputs): Decision {
  const { now } = inputs;
  switch (result.is) {
    case "done":
      return afterSuccess(status, act, inputs);
    case "noBudget":
      return waitForBudget(status, act.finding, result.why, result.retryAt);
    case "noLongerSafe":
      return { status, nextCheckAt: now + 2 * SECOND };
    case "impossible": {
      if (act.type === "requeue") {
        const memory = { ...status.memory, whyNotRequeued: result.why };
        return { status: { ...status, requeuing: undefined, memory }, nextCheckAt: now + SECOND };
      }
      // A new episode, so that the job is reported once more, with this reason.
      const memory = { ...status.memory, whyNotFailed: result.why };
      return {
        status: { ...status, failing: undefined, memory, episode: status.episode + 1, said: [] },
        nextCheckAt: now + SECOND,
      };
    }
  }
}

function afterSuccess(status: Status, act: DueAct, inputs: JobInputs): Decision {
  const { now } = inputs;
  switch (act.type) {
    case "replace": {
      const warnings = [announce.replaced(`${act.pod.meta.uid}.replaced`, act.finding, status)];
      return { status: settleClaim(status, [], inputs), warnings, nextCheckAt: now + SECOND };
    }
    case "requeue":
      return noteRequeue(status, act.requeue, inputs);
    case "fail":
      return sweep(recordFailure(status, act.finding, act.failure, inputs), act.failure, true, inputs);
    case "free":
      return {
        status,
        warnings: [announce.freed(idOf("freed", status, inputs), act.finding)],
        nextCheckAt: now + MINUTE,
      };
  }
}
