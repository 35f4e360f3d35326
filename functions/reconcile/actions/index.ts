import type { DueAct } from "../../../shared/decision/decision.ts";
import type { JobInputs } from "../../../shared/decision/inputs.ts";
import type { Context } from "../context.ts";
import { type ActionSteps, DONE } from "./action.ts";
import { failJob } from "./fail.ts";
import { replacePod } from "./replace.ts";
import { requeueJob } from "./requeue.ts";
import { sendWrites } from "./send-writes.ts";

export function actionFor(act: DueAct, { snapshot }: JobInputs, context: Context): ActionSteps {
  switch (act.type) {
    case "replace":
      return replacePod(act, snapshot, context);
    case "requeue":
      return requeueJob(act, context);
    case "fail":
      return failJob(act, snapshot, context);
    case "free":
      return { perform: () => sendWrites(context.cluster, act.writes).then(() => DONE) };
  }
}
