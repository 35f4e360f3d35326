import { createEvent } from "../../events/envelope.ts";
import { isCause } from "../classifier/causes.ts";
import { type Finding, plainFinding } from "../classifier/finding.ts";
import { retriesToSpread } from "../classifier/plan/last-chance.ts";
import { isSteeredAway } from "../classifier/plan/replacing.ts";
import { earlierRequeue, failAtOf, liftsAvoidance, nodeToAvoid } from "../classifier/plan/requeueing.ts";
import { lastPodOf } from "../classifier/symptom.ts";
import { endAdmission } from "../classifier/tracks.ts";
import type { Status } from "../incident/schema.ts";
import { transition } from "../incident/transition.ts";
import { clockOf } from "../kubernetes/objects/meta.ts";
import { avoidedNodes } from "../requeue/avoid-nodes.ts";
import type { RequeueMark } from "../requeue/mark.ts";
import type { Requeue } from "../requeue/record.ts";
import { SECOND } from "../runtime/duration.ts";
import { isoOf } from "../runtime/instant.ts";
import type { Decision } from "./decision.ts";
import type { Planned } from "./follow-plan.ts";
import type { JobInputs } from "./inputs.ts";
import { eventData, idOf, markSaid, publish, record } from "./journal.ts";
import { announce } from "./warnings.ts";

/** The oldest go first, so that a job which fails everywhere does not run out of nodes. */
const MAX_AVOIDED = 8;

/** The requeue that a plan asks for now. */
export function nextRequeue({ plan, plans, finding, facts }: Planned): Requeue {
  const { job, settings, now } = facts;
  const earlier = earlierRequeue(plan, facts);
  const count = (earlier?.count ?? 0) + 1;
  const avoided = avoidedNodes(job);
  const left = plans.flatMap((other) => nodeToAvoid(other, facts) ?? []).filter((node) => !avoided.includes(node));
  const pod = lastPodOf(plan.symptom);
  const leavesNode = left.length > 0 || (plan.class === "node" && pod !== undefined && isSteeredAway(pod, facts));
  const { firstWait, longestWait } = settings.requeue;
  const atOnce = leavesNode || liftsAvoidance(plan) || finding.cause === "Hang";
  const giveUpAt = Math.ceil(failAtOf(plan, facts, now));
  const retriesLeft = retriesToSpread(plan, facts);
  // Each wait is then about three times the last, and the job's own last retry comes at the time to give up.
  const spread = retriesLeft === undefined ? 0 : Math.ceil((giveUpAt - now) / 3 ** retriesLeft);
  const wait = atOnce ? 0 : Math.max(spread, Math.min(longestWait, firstWait * 2 ** (count - 1)));
  // The last attempt is at the time to give up. In an outage the job is retried past that time.
  const retryAt = giveUpAt > now ? Math.min(now + wait, giveUpAt) : now + wait;
  return {
    count,
    cause: finding.cause,
    since: finding.since,
    firstAt: earlier?.firstAt ?? now,
    failAt: Math.max(giveUpAt, retryAt),
    suspendedAt: now,
    retryAt,
    gpus: finding.gpus,
    avoidNodes: liftsAvoidance(plan) ? [] : [...new Set([...avoided, ...left])].slice(-MAX_AVOIDED),
  };
}

/** For a job whose incident has been lost. The job's owner can edit a mark, so its times are not taken on trust. */
export function requeueFromMark(mark: RequeueMark, { snapshot, policy: { settings }, now }: JobInputs): Requeue {
  return {
    ...mark,
    ...{ since: now, firstAt: now, suspendedAt: now, gpus: 0, avoidNodes: avoidedNodes(snapshot.job) },
    retryAt: Math.min(mark.retryAt, now + settings.requeue.longestWait),
    failAt: Math.min(mark.failAt || now + settings.patience, now + settings.requeue.giveUpAfter),
  };
}

const MAX_LEFT_NODES = 10;

/** Records and announces a suspension that has been written. */
export function noteRequeue(before: Status, requeue: Requeue, inputs: JobInputs): Decision {
  const { now, snapshot } = inputs;
  const { count, cause, retryAt, failAt, suspendedAt, avoidNodes } = requeue;
  const finding: Finding =
    before.finding?.cause === cause
      ? before.finding
      : plainFinding(isCause(cause) ? cause : "NoProgress", "unstick has requeued the job", now);
  const totals = before.requeues ?? { count: 0, freedGpuSeconds: 0, leftNodes: [] };
  const left = avoidNodes
    .filter((node) => !avoidedNodes(snapshot.job).includes(node))
    .map((node) => ({ node, cause, at: now }));
  const requeues = {
    ...totals,
    count: totals.count + 1,
    leftNodes: [...totals.leftNodes, ...left].slice(-MAX_LEFT_NODES),
  };
  const stuck = transition(transition(before, { is: "problemSeen" }, now), { is: "reported" }, now);

  const id = idOf(`requeued.${requeues.count}.${suspendedAt}`, stuck, inputs);
  const plan = { action: "fail" as const, at: isoOf(failAt), requeueAt: isoOf(suspendedAt) };
  const data = { ...eventData(finding, stuck, inputs), plan, requeued: { count, retryAt: isoOf(retryAt) } };
  const told = publish(markSaid(stuck, `stuck.${cause}`), createEvent("dev.unstick.job.stuck.v1", id, now, data));
  const status = {
    ...record(told, "requeued", finding, `attempt ${count + 1} is at ${clockOf(retryAt)}`),
    ...{ requeue, requeues, requeuing: undefined, reported: undefined },
    finding: { ...finding, gpus: 0 },
    plan: { action: "resume", at: retryAt },
    memory: { ...endAdmission(before.memory, false, () => now), crashReads: undefined },
  };
  return {
    status,
    warnings: [announce.requeued(id, finding, status, requeue, inputs)],
    nextCheckAt: Math.max(retryAt, now + SECOND),
  };
}
