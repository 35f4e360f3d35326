import { classify, type Verdict } from "../classifier/classify.ts";
import { mergeActivity } from "../classifier/detectors/hangs.ts";
import { eventsNeeded } from "../classifier/detectors/index.ts";
import { trackProgress } from "../classifier/detectors/progress.ts";
import type { Memory } from "../classifier/memory.ts";
import { mayBeTheNode } from "../classifier/nodes/pod-failure.ts";
import { eventsUnread } from "../classifier/plan/doubts.ts";
import { spendsRetries } from "../classifier/plan/graces.ts";
import { reportAtOf } from "../classifier/plan/plan.ts";
import type { Plan } from "../classifier/plan/rule.ts";
import { countRetries } from "../classifier/retries.ts";
import { isoOf } from "../runtime/instant.ts";
import { type JobInputs, type Needs, unanswered } from "./inputs.ts";

/** Classifies a job. Its nodes and most of its Events are asked for only once it is to be reported or acted on. */
export function verdictOn(earlier: Memory, inputs: JobInputs): Verdict | Needs {
  const { message, answers, policy, now } = inputs;
  const memory = withNews(earlier, inputs);
  const mayNeverFit = message.mayNeverFit || memory.tracks.some(({ cause }) => cause === "NeverFits");
  const needsAllNodes = unanswered(inputs, mayNeverFit && { what: "allNodes" });
  if (needsAllNodes) return needsAllNodes;

  const { allNodes, nodes = inputs.snapshot.nodes, events = inputs.snapshot.events } = answers;
  const snapshot = { ...inputs.snapshot, allNodes, nodes, events, autoscaler: message.autoscaler };
  const verdict = classify(snapshot, memory, policy.settings, now);
  if (verdict.is === "healthy") return verdict;

  const { plan, tracked } = verdict;
  const isUrgent = Math.min(plan.dueAt, reportAtOf(plan)) <= now || spendsRetries(plan);
  const names = isUrgent ? [...new Set(tracked.flatMap(nodeThatMatters))] : [];
  const lacksEvents = plan.dueAt <= now && plan.blockers.some(({ rule }) => rule === eventsUnread.name);
  // Nodes come first, since a cordon or a taint can make an action due.
  return (
    unanswered(inputs, names.length > 0 && { what: "nodes", names }) ??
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
function withNews(memory: Memory, { message, snapshot, policy: { settings }, installation, now }: JobInputs): Memory {
  // Clamp the timestamp, so that clock skew cannot hide newer reports.
  const said = message.activity && { ...message.activity, at: isoOf(Math.min(now, Date.parse(message.activity.at))) };
  const activity = installation.policy.hangs && mergeActivity(memory.activity, said);
  const counted = countRetries({ ...memory, activity }, snapshot, message, settings.countRetries, now);
  return trackProgress(counted, snapshot, message, settings, now);
}
