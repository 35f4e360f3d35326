import { isWaitClass } from "../causes.ts";
import type { Facts } from "../facts.ts";
import { ACTION_RULES, chooseActions } from "./action.ts";
import { BLAME_RULES, blame } from "./blame.ts";
import { CLUSTER_BLOCKERS, withBlockers } from "./blockers.ts";
import { DOUBTS } from "./doubts.ts";
import { DUE_RULES, withDueTime } from "./due.ts";
import type { Blamed, Plan, Problem } from "./rule.ts";

/** Every rule by its stage, for the docs and the tests. */
export const STAGES = {
  Blame: BLAME_RULES,
  Action: ACTION_RULES,
  "Due time": DUE_RULES,
  Blockers: [...DOUBTS, ...CLUSTER_BLOCKERS],
};

/**
 * Takes a job's problems through the four stages. The blockers that depend on the rest of the cluster take further
 * reads, so the decision adds those to the most urgent plan alone.
 */
export function plansFor(problems: Problem[], facts: Facts): Plan[] {
  const blamed = problems.map((problem) => blame(problem, facts));
  const timed = chooseActions(blamed, facts).map((problem) => withDueTime(problem, facts));
  const plans = timed.map((problem): Plan => ({ ...problem, blockers: [] }));
  return plans.map((plan) => withBlockers(plan, DOUBTS, facts, plans));
}

/** When the job counts as stuck. Infinite while there is too little evidence. */
export function reportAtOf({ track, class: causeClass, since, response }: Blamed): number {
  if (track.confirmedAt === undefined) return Number.POSITIVE_INFINITY;
  return (isWaitClass(causeClass) ? Math.min(since, track.onset ?? since) : since) + response.reportAfter;
}

/** When the action is due and every blocker that has an end is over. */
export const actAtOf = ({ dueAt, blockers }: Plan) => Math.ceil(Math.max(dueAt, blockers[0]?.until ?? 0));

export const doubtOf = ({ blockers }: Plan) => blockers.find(({ until }) => until === undefined);
