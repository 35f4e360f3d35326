import type { Unhealthy } from "../../shared/classifier/classify.ts";
import { decide, vetoOf } from "../../shared/classifier/decide.ts";
import type { Finding } from "../../shared/classifier/finding.ts";
import { outageStart } from "../../shared/classifier/outages/burst.ts";
import { trackRestraints } from "../../shared/classifier/restraints.ts";
import { JOB_RULES } from "../../shared/classifier/rules/index.ts";
import type { Candidate } from "../../shared/classifier/rules/rule.ts";
import type { Status } from "../../shared/incident/schema.ts";
import type { EffectivePolicy } from "../../shared/policy/effective.ts";
import { isHangConfirmed } from "./confirm-hang.ts";
import type { Context } from "./context.ts";
import type { Message } from "./freshness.ts";
import { isCovered } from "./freshness.ts";
import type { IncidentUpdate } from "./incident-update.ts";

/** Reads what goes on around the job, applies the rules for a whole job, and notes the plan in the incident. */
export async function restrain(
  update: IncidentUpdate,
  verdict: Unhealthy,
  effective: EffectivePolicy,
  message: Message,
  context: Context,
): Promise<Candidate> {
  const { status, now } = update;
  const { candidate, plan, finding } = verdict;
  status.plan = undefined;
  status.effects = effectsOf(candidate);
  if (!plan) return candidate;

  // A problem that has not lasted long enough to be reported is not worth these reads.
  const matters = now >= Math.min(verdict.reportAt, plan.at);
  const enforces = effective.mode === "enforce";
  const { maxHold } = context.installation.policy.outage;
  const contrast = maxHold > 0 && message.contrast?.cause === finding.cause ? message.contrast.is : undefined;
  // A job that is held already is not let go for want of news.
  const mayBeOutage = contrast === "tooEarly" ? status.restraints.outageSince !== undefined : contrast !== "ownFault";
  const [control, outageSince, kubelet, isConfirmed] = await Promise.all([
    matters && enforces ? context.control() : undefined,
    matters ? mayBeOutage && outageOf(update, verdict, context) : status.restraints.outageSince,
    plan.at <= now && !vetoOf(candidate) ? kubeletOf(finding, enforces, context) : undefined,
    finding.cause !== "Hang" || plan.at > now || isHangConfirmed(update, effective, context),
  ]);
  const surroundings = {
    hold: effective.annotated.hold,
    paused: control?.paused ?? false,
    resumedAt: control?.resumedAt,
    controlIsUnreadable: matters && enforces && !control,
    outageSince: outageSince || undefined,
    maxOutageHold: maxHold,
    awaitsContrast: contrast === "tooEarly" || contrast === "noTypo",
    messageIsOld: !isCovered(message.sentAt, now, context),
    hangIsUnconfirmed: !isConfirmed,
    kubelet,
  };
  const facts = trackRestraints(status.restraints, surroundings, finding.since, now);
  const [decision = candidate] = decide(JOB_RULES, [candidate], facts, effective.settings);
  const heldBy = decision.at > plan.at ? decision.effects.findLast(({ type }) => type === "notBefore")?.why : undefined;
  if (heldBy && matters && update.isFirst(heldBy)) update.record("held", finding, heldBy);
  status.restraints = facts.restraints;
  status.effects = effectsOf(decision);
  const at = knownTime(decision.at);
  status.plan = {
    action: plan.action,
    at,
    heldBy,
    dueAt: enforces && !(decision.at <= now && vetoOf(decision)) ? at : undefined,
  };
  return decision;
}

const knownTime = (time: number) => (Number.isFinite(time) ? Math.ceil(time) : undefined);

function effectsOf({ effects, since }: Candidate): Status["effects"] {
  return effects.map((effect) => {
    const until = effect.type === "grace" ? since + effect.grace : effect.type === "notBefore" ? effect.at : Number.NaN;
    return { rule: effect.rule, type: effect.type, why: effect.why, until: knownTime(until) };
  });
}

/** These causes need no live kubelet: the pod is over, or the silent node is itself the problem. */
const NEEDS_NO_KUBELET = ["NodeLost", "StuckTerminating", "PodRejected"];

async function kubeletOf({ cause, pods }: Finding, enforces: boolean, context: Context) {
  const name = pods[0]?.node;
  if (!name || NEEDS_NO_KUBELET.includes(cause)) return undefined;
  const [node, renewedAt] = await Promise.all([context.node(name), enforces ? context.heartbeat(name) : undefined]);
  return { name, node, renewedAt };
}

async function outageOf({ incident, status, now }: IncidentUpdate, { finding }: Unhealthy, context: Context) {
  const { outage } = context.installation.policy;
  if (outage.maxHold === 0 || !status.subject) return undefined;
  const { namespace, uid } = incident.job;
  const others = (await context.related(finding.cause, status.scope ?? "", status.subject, namespace)).filter(
    ({ jobUid }) => jobUid !== uid,
  );
  return outageStart({ namespace, subject: status.subject, since: finding.since }, others, outage, now);
}
