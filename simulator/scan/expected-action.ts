import type { Finding } from "../../shared/classifier/finding.ts";
import { containerRunning, eventsUnread } from "../../shared/classifier/plan/doubts.ts";
import { reportAtOf } from "../../shared/classifier/plan/plan.ts";
import type { Blocker, Plan } from "../../shared/classifier/plan/rule.ts";
import type { JobInputs } from "../../shared/decision/inputs.ts";
import { formatDuration } from "../../shared/runtime/duration.ts";

/** What enforce mode would do. `unknown` is for a job of which only the pods were seen. */
export type ExpectedAction =
  | { action: "requeue" | "fail" | "replace"; grace: number; blocker: Blocker | undefined }
  | { action: "report" | "wait" | "unknown"; why?: string | undefined };

/** A crashing container runs at one check and not at the next, and a scan without Events has a warning of its own. */
const NOT_WORTH_TELLING = [containerRunning.name, eventsUnread.name];

export function expectedActionOf(
  plan: Plan,
  { policy, now }: JobInputs,
  unseenKind: string | undefined,
): ExpectedAction {
  const { action, grace, dueAt, blockers, reasons } = plan;
  if (!Number.isFinite(reportAtOf(plan))) return { action: "wait", why: "too few crashes to tell" };
  if (action === "report" || action === "free")
    return { action: "report", why: reasons.findLast(({ type }) => type === "action")?.why };
  if (unseenKind) return { action: "unknown", why: `its ${unseenKind} was not seen` };
  if (policy.mode !== "enforce") return { action: "report", why: "the job is only observed" };
  const blocker = blockers.find(({ rule, until }) =>
    until ? until > now : dueAt <= now && !NOT_WORTH_TELLING.includes(rule),
  );
  return { action: action === "forceDelete" ? "replace" : action, grace, blocker };
}

export function describeExpected(expected: ExpectedAction, { pods }: Finding): string {
  if ("grace" in expected) {
    const verb = expected.action === "replace" ? `replace pod ${pods[0]?.name}` : expected.action;
    return expected.blocker
      ? `would wait: ${expected.blocker.why}`
      : `would ${verb} after ${formatDuration(expected.grace)}`;
  }
  const words = { report: "report only", wait: "would wait", unknown: "unknown" }[expected.action];
  return expected.why ? `${words}: ${expected.why}` : words;
}
