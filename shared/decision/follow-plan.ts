import type { Facts } from "../classifier/facts.ts";
import type { Finding } from "../classifier/finding.ts";
import { actAtOf, doubtOf } from "../classifier/plan/plan.ts";
import { wouldFailAt } from "../classifier/plan/requeueing.ts";
import type { Plan } from "../classifier/plan/rule.ts";
import type { Status } from "../incident/schema.ts";
import { MINUTE, SECOND } from "../runtime/duration.ts";
import { withClusterBlockers } from "./cluster-blockers.ts";
import type { Decision } from "./decision.ts";
import { decideAction, waitForBudget } from "./due-action.ts";
import type { JobInputs, Needs } from "./inputs.ts";
import { withOutput } from "./output.ts";
import { noteBlocker, report, reportWouldHave, warnOfCrashCount } from "./report.ts";
import { blockedByBudget, budgetSlot, effectsOf, storedPlanOf } from "./stored-plan.ts";

/** A job's most urgent problem, with the plan that the classifier has for it. */
export interface Planned {
  finding: Finding;
  plan: Plan;
  /** For all the job's problems. */
  plans: Plan[];
  facts: Facts;
  reportAt: number;
  /** When to check again if the plan asks for nothing sooner. */
  nextCheckAt: number;
  /** False for a job in a long queue, whose Warning Event may expire. */
  renewsWarning: boolean;
}

/** The path of every action: find its blockers, report the problem, warn the owner, and wait or act. */
export function followPlan(before: Status, planned: Planned, inputs: JobInputs): Decision | Needs {
  const { policy, now } = inputs;
  const { finding, reportAt, nextCheckAt } = planned;
  const tell = (status: Status) => (now >= reportAt ? report : warnOfCrashCount)(status, planned, inputs);
  if (planned.plan.action === "report")
    return {
      ...tell({ ...before, plan: undefined, effects: effectsOf(planned.plan) }),
      plan: planned.plan,
      nextCheckAt,
    };

  const matters = now >= Math.min(reportAt, planned.plan.dueAt);
  const blocked = withClusterBlockers(before, planned, matters, inputs);
  if ("needs" in blocked) return blocked;
  const { plan, history } = blocked;
  const actAt = actAtOf(plan);
  const stored = storedPlanOf(plan, planned.facts, inputs);
  const slot = now >= Math.min(reportAt, actAt) ? budgetSlot(stored, inputs) : undefined;
  const noted = {
    ...before,
    plan: slot ? blockedByBudget(stored, slot.why, slot.at) : stored,
    effects: effectsOf(plan),
    restraints: history,
  };
  const told = { ...tell(matters && actAt > now ? noteBlocker(noted, stored.blockers?.[0], finding) : noted), plan };

  if (actAt > now) return { ...told, nextCheckAt: Math.min(nextCheckAt, actAt, blockerMayEndAt(told.status, finding)) };
  if (doubtOf(plan)) return { ...told, nextCheckAt: now + Math.min(MINUTE, Math.max(2 * SECOND, (now - actAt) / 3)) };
  if (policy.mode !== "enforce") {
    const status = reportWouldHave(withOutput(told.status, finding, inputs), stored.action, finding, inputs);
    // In an outage a requeued job is retried for as long as that lasts.
    const failAt = history.outageSince ? Number.POSITIVE_INFINITY : wouldFailAt(plan, actAt, planned.facts);
    if (failAt > now) return { ...told, status, nextCheckAt: Math.min(nextCheckAt, failAt) };
    return { ...told, status: reportWouldHave(status, "fail", finding, inputs), nextCheckAt };
  }
  if (slot?.mustWait) return { ...told, ...waitForBudget(told.status, finding, slot.why, slot.at) };
  const acting = decideAction(told.status, { ...planned, plan }, inputs);
  return "needs" in acting ? acting : { ...told, ...acting };
}

/** No message tells of the end of a pause or an outage. */
function blockerMayEndAt({ restraints, checkedAt: now }: Status, { since }: Finding): number {
  if (restraints.paused) return now + MINUTE;
  return restraints.outageSince ? now + Math.max(30 * SECOND, (now - since) / 4) : Number.POSITIVE_INFINITY;
}
