import type { Action } from "../causes.ts";
import type { Facts } from "../facts.ts";
import { cannotReplace, freshPodFirst } from "./replacing.ts";
import { REPORT_ONLY } from "./report-only.ts";
import { cannotRequeue, leavesNode, noOtherNode, notForRequeue, outOfRetries } from "./requeueing.ts";
import { answersOf, type Blamed, type Chosen, type Rule } from "./rule.ts";
import { finishedWork, refusedByNode, toleratedLoss } from "./sparing.ts";

/** One step of the ladder: a problem that stands on `from` moves to `to` if any of the rules applies. */
interface Step {
  from: Action[];
  to: Action;
  rules: Rule<Chosen>[];
}

/**
 * A problem begins at the policy's action. The ladder is: replace the pod, else requeue the job, else fail it, else only
 * report it.
 */
const LADDER: Step[] = [
  { from: ["report"], to: "requeue", rules: [noOtherNode] },
  { from: ["replace", "requeue", "fail", "forceDelete", "free"], to: "report", rules: REPORT_ONLY },
  { from: ["replace"], to: "requeue", rules: [cannotReplace, leavesNode] },
  { from: ["requeue"], to: "fail", rules: [notForRequeue] },
  { from: ["requeue"], to: "fail", rules: [cannotRequeue, outOfRetries] },
  { from: ["requeue", "fail"], to: "report", rules: [finishedWork, refusedByNode, toleratedLoss] },
  { from: ["requeue", "fail"], to: "replace", rules: [freshPodFirst] },
];

export const ACTION_RULES = LADDER.flatMap(({ rules }) => rules);

/** What is the mildest thing that can work? All problems take each step together, since a job may survive one loss and not two. */
export function chooseActions(problems: Blamed[], facts: Facts): Chosen[] {
  const start = problems.map((problem): Chosen => ({ ...problem, action: problem.response.action }));
  return LADDER.reduce((all, step) => all.map((problem) => take(step, problem, facts, all)), start);
}

function take({ from, to, rules }: Step, problem: Chosen, facts: Facts, all: Chosen[]): Chosen {
  const answers = from.includes(problem.action) ? answersOf(rules, problem, facts, all) : [];
  if (answers.length === 0) return problem;
  const reasons = answers.map((answer) => ({ ...answer, type: "action" as const }));
  return { ...problem, action: to, reasons: [...problem.reasons, ...reasons] };
}
