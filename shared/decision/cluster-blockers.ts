import type { Facts } from "../classifier/facts.ts";
import type { Finding } from "../classifier/finding.ts";
import { hangLimit } from "../classifier/hangs/times.ts";
import { CLUSTER_BLOCKERS, withBlockers } from "../classifier/plan/blockers.ts";
import { conditionsOf, RECENT } from "../classifier/plan/conditions.ts";
import { isLastChance } from "../classifier/plan/last-chance.ts";
import type { Plan } from "../classifier/plan/rule.ts";
import type { Status } from "../incident/schema.ts";
import { timeOf } from "../kubernetes/objects/meta.ts";
import { SECOND } from "../runtime/duration.ts";
import { type JobInputs, type Needs, unanswered } from "./inputs.ts";

/** These causes need no live kubelet: the pod is over, or the silent node is itself the problem. */
const NEEDS_NO_KUBELET = ["NodeLost", "StuckTerminating", "PodRejected"];

/**
 * Adds the blockers that depend on the pause, other jobs, the node or the exporter.
 *
 * @param matters false for a problem that is too young to be reported, and so is not worth these reads.
 */
export function withClusterBlockers(
  status: Status,
  { plan, finding, facts: ofJob }: { plan: Plan; finding: Finding; facts: Facts },
  matters: boolean,
  inputs: JobInputs,
): { plan: Plan; history: Status["restraints"] } | Needs {
  const { policy, installation, message, answers, contactSince, now } = inputs;
  const { outage } = installation.policy;
  const { subject, restraints: earlier } = status;
  const enforces = policy.mode === "enforce";
  const isDue = plan.dueAt <= now;
  const node =
    isDue && plan.blockers.length === 0 && !NEEDS_NO_KUBELET.includes(finding.cause) && finding.pods[0]?.node;
  const hangIsDue = isDue && finding.cause === "Hang";
  const needs = unanswered(
    inputs,
    matters && enforces && { what: "control" },
    node ? { what: "kubelet", node } : undefined,
    hangIsDue && enforces && { what: "confirmedHang" },
  );
  if (needs) return needs;

  const { control, kubelet } = answers;
  const comparable = outage.maxHold > 0 && plan.action !== "free" && subject !== undefined;
  const evidence = message.outage?.cause === finding.cause ? message.outage : undefined;
  // A hold or a wait is not dropped for want of news: the exporter may have restarted.
  const outageSince = matters && evidence ? timeOf(evidence.since) : earlier.outageSince;
  const waitUntil = Math.max(earlier.firstOfManyUntil ?? 0, timeOf(evidence?.waitUntil) ?? 0);
  const facts = {
    hold: policy.annotated.hold,
    maxHold: policy.settings.maxHold,
    patience: policy.settings.patience,
    cannotWait: status.requeue !== undefined || isLastChance(plan, ofJob),
    paused: control?.paused ?? false,
    resumedAt: control?.resumedAt,
    controlIsUnreadable: matters && enforces && !control,
    outageSince: comparable ? outageSince : undefined,
    similarJobsStart: evidence?.similarJobsStart ?? false,
    maxOutageHold: outage.maxHold,
    firstOfManyUntil: comparable && !evidence?.similarJobsStart && now < waitUntil ? waitUntil : undefined,
    messageIsOld: contactSince - message.sentAt > RECENT,
    hangIsUnconfirmed: hangIsDue && !isHangConfirmed(status, inputs),
    kubelet,
  };
  const conditions = conditionsOf(earlier, facts, finding.since, now);
  return { plan: withBlockers(plan, CLUSTER_BLOCKERS, conditions), history: conditions.history };
}

/** A message is enough for a report. For an action, the exporter's Lease must show by itself that the time has come. */
function isHangConfirmed({ memory: { activity: told } }: Status, { policy, answers, now }: JobInputs): boolean {
  const confirmed = policy.mode === "enforce" ? answers.confirmedHang : told;
  // The pods that the message spoke of have just been read.
  if (!told?.quiet || confirmed?.quiet?.pods !== told.quiet.pods) return false;
  const { quiet } = confirmed;
  const longestPause = Math.max(told.longestPauseSeconds, confirmed.longestPauseSeconds) * SECOND;
  const { limit } = hangLimit(policy.settings, quiet, longestPause);
  // The signals themselves must reach to the end of the limit.
  const coversLimit = Date.parse(quiet.watchedSince) + limit <= Date.parse(confirmed.at);
  return !quiet.together && now < Date.parse(quiet.until) && coversLimit;
}
