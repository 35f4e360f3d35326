import type { SourcedResponse } from "../../policy/settings.ts";
import { CAUSES, type CauseClass, stopsJob } from "../causes.ts";
import type { Facts } from "../facts.ts";
import { hangResponse } from "../hangs/times.ts";
import { mayBeTheNode } from "../nodes/pod-failure.ts";
import type { Symptom } from "../symptom.ts";
import { answersOf, type Blamed, type Problem, type Rule } from "./rule.ts";

type BlameRule = Rule<Problem, { class: CauseClass }>;

export const nodeOf = ({ culprit }: Symptom, { nodes }: Facts) => nodes.get(culprit?.node ?? "");

export const onSuspectNode: BlameRule = {
  name: "onSuspectNode",
  summary: "The pod is on a [suspect node](nodes.md). The class becomes `node`, so unstick moves the pod.",
  isEvidence: true,
  check: ({ symptom }, facts) =>
    mayBeTheNode(symptom.cause) && nodeOf(symptom, facts)?.suspicion
      ? { class: "node", why: `node ${symptom.culprit?.node} is suspect` }
      : undefined,
};

const peersStarted: BlameRule = {
  name: "peersStarted",
  summary:
    "Other pods of the same role started from the same image, and at most one node fails for every two of those pods. The class becomes `node`, so unstick moves the pod.",
  check: ({ symptom, peers }, facts) =>
    peers.blameNode && stopsJob(ownResponse(symptom, facts).action)
      ? { class: "node", why: "other pods of the same role started" }
      : undefined,
};

/** The first that applies decides. */
export const BLAME_RULES = [onSuspectNode, peersStarted];

/** Whose fault is the problem? By default, the class of its cause says. */
export function blame(problem: Problem, facts: Facts): Blamed {
  const { symptom, track } = problem;
  const own = ownResponse(symptom, facts);
  const [match] = own.action === "report" ? [] : answersOf(BLAME_RULES, problem, facts, []);
  const causeClass = match?.class ?? CAUSES[symptom.cause].class;
  return {
    ...problem,
    class: causeClass,
    response: match ? facts.settings.respondTo(symptom.cause, match.class) : own,
    // A 429 that turns into a 503 keeps its clock. A 503 that turns into a 404 starts a new one.
    since: causeClass === "transient" || causeClass === "node" ? track.stepSince : track.since,
    reasons: match ? [{ ...match, type: "reclassify" }] : [],
  };
}

/** What the policy says for a symptom before any blame has moved it to another class. */
export function ownResponse({ cause }: Symptom, { settings }: Facts): SourcedResponse {
  if (cause === "Hang") return hangResponse(settings);
  const grace = settings.startDeadline;
  if (cause !== "StartDeadlineExceeded" || !grace) return settings.respondTo(cause);
  return { action: "fail", grace, reportAfter: grace * 0.75, setting: "the job's start deadline" };
}
