import { mergeActivity } from "../../events/signals.ts";
import { classify, type Verdict } from "../classifier/classify.ts";
import { eventsNeeded } from "../classifier/detectors/index.ts";
import { trackProgress } from "../classifier/detectors/progress.ts";
import type { Snapshot } from "../classifier/facts.ts";
import { countRetries } from "../classifier/failures/ledger.ts";
import type { Memory } from "../classifier/memory.ts";
import { mayBeTheNode } from "../classifier/nodes/pod-failure.ts";
import { eventsUnread } from "../classifier/plan/doubts.ts";
import { spendsRetries } from "../classifier/plan/last-chance.ts";
import { reportAtOf } from "../classifier/plan/plan.ts";
import type { Plan } from "../classifier/plan/rule.ts";
import type { Status } from "../incident/schema.ts";
import type { Settings } from "../policy/settings.ts";
import { avoidedNodes } from "../requeue/avoid-nodes.ts";
import { needsQueueWorkload } from "../requeue/queue-workload.ts";
import { isoOf } from "../runtime/instant.ts";
import { crashRead } from "./crash.ts";
import { type JobInputs, type Message, type Needs, unanswered } from "./inputs.ts";

/** Classifies a job. Its nodes and most of its Events are asked for only once it is to be reported or acted on. */
export function verdictOn(status: Status, inputs: JobInputs): Verdict | Needs {
  const { memory: earlier, requeue, restraints, crash } = status;
  const { message, answers, policy, now } = inputs;
  const memory = withNews(earlier, inputs);
  const mayNeverFit = message.mayNeverFit || memory.tracks.some(({ cause }) => cause === "NeverFits");
  // The controller may delete a crashed pod within seconds, so its log is read at once.
  const needs = unanswered(inputs, mayNeverFit && { what: "allNodes" }, crashRead(status, false, inputs));
  if (needs) return needs;

  const { allNodes, queueWorkload, nodes = inputs.snapshot.nodes, events = inputs.snapshot.events } = answers;
  const snapshot = {
    ...{ ...inputs.snapshot, allNodes, nodes, events, queueWorkload, requeue, crash },
    autoscaler: message.autoscaler,
    inOutage: restraints.outageSince !== undefined,
    awaitsLog: answers.crash?.unreadable.some(({ why }) => why === "failed"),
    lacksRequeueRight: answers.mayRequeue === false,
    quarantinesNodes: inputs.installation.quarantineNodes,
  };
  const verdict = classify(snapshot, memory, policy.settings, now);
  if (verdict.is === "healthy") return verdict;

  const { plan, tracked } = verdict;
  const isUrgent =
    Math.min(plan.dueAt, reportAtOf(plan)) <= now ||
    (spendsRetries(plan) && (plan.class === "node" || (plan.symptom.type === "crash" && plan.symptom.lastChance)));
  const names = isUrgent ? [...new Set(tracked.flatMap(nodeThatMatters))] : [];
  const lacksEvents = plan.dueAt <= now && plan.blockers.some(({ rule }) => rule === eventsUnread.name);
  const mayBeRequeued =
    tracked.some(({ response }) => ["requeue", "replace"].includes(response.action)) ||
    avoidedNodes(snapshot.job).length > 0;
  // Nodes come first, since a cordon or a taint can make an action due.
  return (
    unanswered(
      inputs,
      names.length > 0 && { what: "nodes", names },
      plan.dueAt <= now && crashRead(status, true, inputs),
      mayBeRequeued && policy.mode === "enforce" && { what: "mayRequeue" },
      mayBeRequeued && needsQueueWorkload(snapshot) && { what: "queueWorkload" },
    ) ??
    unanswered(
      inputs,
      lacksEvents && { what: "events", uids: eventsNeeded(snapshot, verdict.memory, message, true) },
    ) ??
    verdict
  );
}

const nodeThatMatters = ({ symptom, response }: Plan) =>
  (response.action !== "report" && mayBeTheNode(symptom.cause) && symptom.culprit?.node) || [];

/** Adds what only the exporter could see: deleted pods, stalls and silence. */
function withNews(
  memory: Memory,
  { message, snapshot, incident, answers, policy: { settings }, installation, now }: JobInputs,
): Memory {
  // Clamp the timestamp, so that clock skew cannot hide newer reports.
  const said = message.activity && { ...message.activity, at: isoOf(Math.min(now, Date.parse(message.activity.at))) };
  const activity = installation.policy.hangs && mergeActivity(memory.activity, said);
  const mayHaveRun = memory.mayHaveRun || ranUnwatched(snapshot, message, settings) || undefined;
  const { requeuing, requeue } = incident.status;
  const reported = { ...message, requeuedAt: (requeuing ?? requeue)?.suspendedAt };
  const counted = countRetries({ ...memory, activity, mayHaveRun }, snapshot, reported, settings.countRetries, now);
  return trackProgress(counted, { ...snapshot, queueWorkload: answers.queueWorkload }, message, settings, now);
}

/**
 * Only a watcher knows how long a deleted pod ran. Whether there was time for a stable run between the job's admission
 * and both its oldest pod and the exporter's start.
 */
function ranUnwatched({ job, pods }: Snapshot, { contact }: Message, { crashLoop }: Settings): boolean {
  if (!contact || job.admittedAt === undefined || pods.length === 0) return false;
  const knownFrom = pods.reduce((at, { meta }) => Math.min(at, meta.createdAt), Date.parse(contact.since));
  return knownFrom - Math.max(job.admittedAt, job.resumedAt ?? 0) >= crashLoop.stableAfter;
}
