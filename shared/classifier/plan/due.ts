import { SECOND } from "../../runtime/duration.ts";
import { LONGEST_BACK_OFF } from "../back-off.ts";
import type { Facts } from "../facts.ts";
import { GRACE_RULES } from "./graces.ts";
import { isLastChance } from "./last-chance.ts";
import { answersOf, type Chosen, type Problem, type Reason, type Rule, type Timed } from "./rule.ts";

/** A time that does not count from the problem's beginning. */
type NoticeRule = Rule<Chosen & { grace: number }, { until: number }>;

const NOTICE = 15 * SECOND;

const notice: NoticeRule = {
  name: "notice",
  summary: "unstick warns a job before it acts: `notice` ahead, or by default 15 seconds.",
  check: ({ track, grace }, { settings }) => ({
    until: (track.confirmedAt ?? 0) + (settings.notice ?? Math.min(NOTICE, grace)),
    why: "the job's owner is warned first",
  }),
};

/** When a problem that had a milder plan first got a plan to stop its job. */
export function escalatedAt({ track }: Problem, { tracks, now }: Facts): number | undefined {
  const known = tracks.get(track.key);
  return known?.spared ? now : known?.doomedAt;
}

const noLongerTolerated: NoticeRule = {
  name: "noLongerTolerated",
  summary:
    "Until just now the job could do without this pod, or the pod could be replaced. What changed that, such as another pod's preemption, may pass. The job gets as long again as the problem has lasted, up to 6 minutes.",
  check(problem, facts) {
    // A job that was waiting for a replacement loses nothing by moving at once.
    const applies =
      problem.action === "fail" || (problem.action === "requeue" && problem.response.action !== "replace");
    const since = applies && !isLastChance(problem, facts) ? escalatedAt(problem, facts) : undefined;
    if (since === undefined) return undefined;
    const until = since + Math.min(LONGEST_BACK_OFF, since - (problem.track.confirmedAt ?? since));
    return { until, why: "the job has only just come to need this pod, and that may pass" };
  },
};

const NOTICE_RULES = [notice, noLongerTolerated];

export const DUE_RULES = [...GRACE_RULES, ...NOTICE_RULES];

/** How long must the problem have lasted? The latest of the rules' times wins. */
export function withDueTime(problem: Chosen, facts: Facts): Timed {
  if (problem.action === "report") return { ...problem, grace: 0, dueAt: Number.POSITIVE_INFINITY };
  const graces = answersOf(GRACE_RULES, problem, facts, []);
  const grace = Math.max(0, ...graces.map((answer) => answer.grace));
  const notices = answersOf(NOTICE_RULES, { ...problem, grace }, facts, []);
  const waits: (Reason & { until: number })[] = [
    ...graces.map((answer) => ({ ...answer, type: "grace" as const, until: problem.since + answer.grace })),
    ...notices.flatMap((answer) =>
      answer.until > problem.since + grace ? { ...answer, type: "notBefore" as const } : [],
    ),
  ].sort((a, b) => a.until - b.until);
  return { ...problem, grace, dueAt: waits.at(-1)?.until ?? problem.since, reasons: [...problem.reasons, ...waits] };
}
