import { RECENT } from "../../shared/classifier/plan/conditions.ts";
import { decideAfter } from "../../shared/decision/after-action.ts";
import type { Decision, DueAct, Result } from "../../shared/decision/decision.ts";
import type { Inputs, JobInputs } from "../../shared/decision/inputs.ts";
import { reserveBudget } from "../../shared/incident/control-lease.ts";
import { ApiError, isStale } from "../../shared/kubernetes/api/cluster.ts";
import { MINUTE } from "../../shared/runtime/duration.ts";
import { finishAction } from "./actions/finish.ts";
import { actionFor } from "./actions/index.ts";
import type { Context } from "./context.ts";
import { IncidentStore } from "./incident-store.ts";
import { postWarnings } from "./post-warnings.ts";

/** Carries out a decision: warn, take a place in the budget, save, act, publish. The check may die after any step. */
export async function apply(first: Decision, inputs: Inputs | JobInputs, context: Context): Promise<void> {
  const { job } = inputs.incident;
  const store = new IncidentStore(inputs.incident, inputs.now, context);
  let decision = first;

  /** The cluster may refuse a write for ever, and the events in the outbox must not wait for that. */
  async function publishAndThrow(error: unknown): Promise<never> {
    const { status } = decision;
    if (!isStale(error) && status.outbox.length > 0) await store.finish({ status, nextCheckAt: inputs.now + MINUTE });
    throw error;
  }

  async function carryOut(act: DueAct, inputs: JobInputs): Promise<Result> {
    const { cluster, installation } = context;
    const { home, policy } = installation;
    const slot =
      act.needsBudget && (await reserveBudget(cluster, home, policy.budget, job, inputs.message.line, inputs.now));
    if (slot && !slot.granted) return { is: "noBudget", why: slot.why, retryAt: slot.retryAt };
    const action = actionFor(act, inputs, context);
    const objection = await action.lastCheck?.();
    if (objection) return objection;
    decision = { ...decision, status: await store.checkpoint({ ...decision.status, ...act.intent }) };
    // No precondition would stop a check that was frozen: a pod can recover without its job's version changing.
    if (context.now() - inputs.now > RECENT) throw new ApiError(409, "what was read is too old to act on");
    return action.perform();
  }

  await postWarnings(decision.warnings, job, context);
  const { act } = decision;
  if (act && act.type !== "finish" && "snapshot" in inputs) {
    const result = await carryOut(act, inputs).catch(publishAndThrow);
    if (result.is === "done") context.log.info({ job, action: act.type, cause: act.finding.cause }, "acted on a job");
    if (result.is === "impossible") context.log.warn({ job }, result.why);
    decision = decideAfter(decision.status, act, result, inputs);
    await postWarnings(decision.warnings, job, context);
  }
  if (decision.act?.type === "finish") await finishAction(decision.act, context).catch(publishAndThrow);
  await store.finish(decision);
}
