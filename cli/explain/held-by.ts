import type { Finding } from "../../shared/classifier/finding.ts";
import { PAUSED, RECONFIRMING } from "../../shared/classifier/plan/blockers.ts";
import { isOpen, type Status } from "../../shared/incident/schema.ts";
import { isSuspended } from "../../shared/requeue/record.ts";
import { formatDuration } from "../../shared/runtime/duration.ts";
import type { Problem } from "../../simulator/scan/assess.ts";
import type { Explanation } from "./explanation.ts";

/** The one rule or setting that keeps unstick from its next step. */
export interface HeldBy {
  rule: string;
  why: string;
  until?: number | undefined;
}

export function heldBy(explanation: Explanation, now: number): HeldBy | undefined {
  const clock = explanation.waits?.find((wait) => wait.clock)?.clock;
  const tooEarly = clock && clock.since + clock.reportAfter > now ? notYet(clock) : undefined;
  if (explanation.is === "recorded")
    return isOpen(explanation.incident.status.state) ? ofIncident(statusNow(explanation), now) : tooEarly;
  const { problem, optedOut } = explanation.assessment;
  if (!problem) return optedOut ? undefined : tooEarly;
  return explanation.paused && "grace" in problem.expected ? PAUSED : ofProblem(problem);
}

/** An incident learns of a pause, and of its end, only at its next check. */
export function statusNow({ incident: { status }, paused }: Extract<Explanation, { is: "recorded" }>): Status {
  const { plan, mode, restraints, effects = [] } = status;
  if (
    !plan ||
    isSuspended(status.requeue) ||
    mode !== "enforce" ||
    paused === undefined ||
    paused === Boolean(restraints.paused)
  )
    return status;
  const blocker = paused ? PAUSED : RECONFIRMING;
  return {
    ...status,
    plan: { action: plan.action, heldBy: blocker.why, blockers: [blocker] },
    effects: [...effects.filter(({ rule }) => rule !== PAUSED.rule), { ...blocker, type: "notBefore" }],
  };
}

function ofIncident({ mode, plan, finding, requeue, effects = [] }: Status, now: number): HeldBy | undefined {
  if (!finding || (requeue && !plan) || isSuspended(requeue)) return undefined;
  if (!plan) return onlyReported(effects, finding);
  const [blocker] = plan.blockers ?? [];
  if (blocker) return blocker;
  // The effects are in the order of their times.
  const wait = effects.findLast(({ until = 0 }) => until > now);
  if (wait) return { rule: wait.rule, why: wait.why, until: wait.until };
  return mode === "observe" ? { rule: "mode", why: "the job is only observed" } : undefined;
}

function ofProblem({ state, reportAt, finding, effects, expected }: Problem): HeldBy | undefined {
  if (state === "Suspect" && Number.isFinite(reportAt))
    return notYet({ ...finding, reportAfter: reportAt - finding.since });
  if (!("grace" in expected)) return expected.action === "unknown" ? undefined : onlyReported(effects, finding);
  const { blocker } = expected;
  return blocker && { rule: blocker.rule, why: blocker.why };
}

function onlyReported(effects: { rule: string; type: string; why: string }[], { setting }: Finding): HeldBy {
  const effect = effects.findLast(({ type }) => type === "action");
  return effect ? { rule: effect.rule, why: effect.why } : { rule: "policy", why: setting };
}

function notYet({ cause, since, reportAfter }: { cause: string; since: number; reportAfter: number }): HeldBy {
  const why = `${cause} counts as stuck once it has lasted ${formatDuration(reportAfter)}`;
  return { rule: "reportAfter", why, until: since + reportAfter };
}
