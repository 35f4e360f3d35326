import type { Facts } from "../classifier/facts.ts";
import { actAtOf, doubtOf } from "../classifier/plan/plan.ts";
import { failAtOf, isFailedRetry } from "../classifier/plan/requeueing.ts";
import type { Plan } from "../classifier/plan/rule.ts";
import { isFarBack, slotOf } from "../incident/budget.ts";
import { budgetSpent, spenderOf } from "../incident/control-lease.ts";
import type { Status } from "../incident/schema.ts";
import type { JobInputs } from "./inputs.ts";

export type StoredPlan = NonNullable<Status["plan"]>;

/** The budget is a blocker that no rule gives: a slot is asked for only once every other blocker is over. */
export const BUDGET = "budget";

/** A job takes a place in the budget for its first requeue. Suspending a retry that has failed costs it nothing more. */
export const needsBudget = (plan: Plan, facts: Facts) => plan.action !== "requeue" || !isFailedRetry(plan, facts);

const knownTime = (time = Number.NaN) => (Number.isFinite(time) ? Math.ceil(time) : undefined);

/** What each rule did to a plan, for `unstick explain`. */
export const effectsOf = ({ reasons, blockers }: Plan): Status["effects"] =>
  [...reasons, ...blockers.toReversed().map((one) => ({ ...one, type: one.until ? "notBefore" : "veto" }))].map(
    ({ rule, type, why, until }) => ({ rule, type, why, until: knownTime(until) }),
  );

/** The plan as the incident, the exporter and the job's owner know it. A doubt counts only once the action is due. */
export function storedPlanOf(plan: Plan, facts: Facts, { policy, now }: JobInputs): StoredPlan {
  const actAt = actAtOf(plan);
  const inForce = plan.blockers.filter(({ until }) => (until === undefined ? actAt <= now : until > now));
  const at = knownTime(actAt);
  return {
    action: plan.action === "forceDelete" ? "replace" : plan.action,
    at,
    failAt: plan.action === "requeue" && at ? Math.max(at, Math.ceil(failAtOf(plan, facts, at))) : undefined,
    heldBy: inForce[0]?.why,
    blockers: inForce.length > 0 ? inForce.map((one) => ({ ...one, until: knownTime(one.until) })) : undefined,
    dueAt: policy.mode === "enforce" && needsBudget(plan, facts) && !(actAt <= now && doubtOf(plan)) ? at : undefined,
  };
}

export function blockedByBudget(plan: StoredPlan, why: string, until: number): StoredPlan {
  const others = plan.blockers?.filter(({ rule }) => rule !== BUDGET) ?? [];
  const failAt = plan.failAt && plan.failAt + until - (plan.at ?? until);
  return { ...plan, at: until, failAt, heldBy: why, blockers: [{ rule: BUDGET, why, until }, ...others] };
}

/**
 * The job's slot in the budget, if that is later than its action is due. What is announced is then what will happen.
 * `mustWait` says that so many jobs are ahead of it that it need not try before.
 */
export function budgetSlot({ dueAt }: StoredPlan, { installation, incident, message, answers, now }: JobInputs) {
  const { jobs, window } = installation.policy.budget;
  if (jobs === "unlimited" || dueAt === undefined) return undefined;
  const from = Math.max(now, dueAt);
  const spender = spenderOf(incident.job);
  const spent = answers.control?.actions ?? [];
  if (spent.some(({ uid, at }) => uid === spender.uid && from - at < window)) return undefined;
  const at = slotOf(spent, spender, { jobs, window }, message.line, from);
  return at > from ? { at, why: budgetSpent(jobs), mustWait: isFarBack({ jobs, window }, message.line) } : undefined;
}
