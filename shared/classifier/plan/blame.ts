import type { CrashKind } from "../../../events/crash.ts";
import type { SourcedResponse } from "../../policy/settings.ts";
import { CAUSES, type CauseClass, stopsJob } from "../causes.ts";
import type { Facts } from "../facts.ts";
import { hangResponse } from "../hangs/times.ts";
import { mayBeTheNode } from "../nodes/pod-failure.ts";
import type { Symptom } from "../symptom.ts";
import { cameBack } from "./replacing.ts";
import { answersOf, type Blamed, type Problem, type Rule } from "./rule.ts";

type BlameRule = Rule<Problem, { class: CauseClass }>;

export const nodeOf = ({ culprit }: Symptom, { nodes }: Facts) => nodes.get(culprit?.node ?? "");

/** Whose fault the logs say that this symptom is. */
export function crashKindOf(symptom: Symptom, { crash }: Facts): CrashKind | undefined {
  if (symptom.type === "crash") return symptom.kind;
  return symptom.culprit?.exitCode && symptom.culprit.name === crash?.pod ? crash.kind : undefined;
}

/** Undefined for a crash that is the job's own. */
export const classOfCrash = (kind: CrashKind) =>
  kind === "node" ? "node" : kind === "service" ? "transient" : undefined;

const LOG_SAYS = {
  program: "the log shows an error of the program's own",
  memory: "the job ran out of memory",
  node: "the log shows a fault of a machine's hardware or driver",
  service: "the log shows an error of storage, a hub or the network",
  peer: "each log shows only a lost connection to another rank, and the first failure was not found",
};

const crashLog: BlameRule = {
  name: "crashLog",
  summary:
    "The job's [first real error](../concepts/decisions.md#crashes) says whose fault a crash is. A hardware error has the class `node`, and an error of storage or the network the class `transient`. A bug, a lack of memory or a lost peer is never blamed on a node.",
  isEvidence: true,
  check({ symptom }, facts) {
    const kind = crashKindOf(symptom, facts);
    if (!kind || kind === "unclear") return undefined;
    return { class: classOfCrash(kind) ?? CAUSES[symptom.cause].class, why: LOG_SAYS[kind] };
  },
};

/** The job's controller has made one pod after another, or unstick has, and none could start on this node. */
export function neverStarts({ symptom, peers }: Problem, facts: Facts): boolean {
  if (symptom.type === "crash") return symptom.neverStarts;
  return (
    symptom.type === "startError" && mayBeTheNode(symptom.cause) && !peers.onSameNode && cameBack(symptom.pod, facts)
  );
}

const neverStartsThere: BlameRule = {
  name: "neverStartsThere",
  summary:
    "One pod after another cannot start on the same node, or one cannot and the job has no retry to spare. The class becomes `node`, whether or not that node is suspect.",
  isEvidence: true,
  check: (problem, facts) =>
    neverStarts(problem, facts)
      ? { class: "node", why: `the job cannot start on node ${problem.symptom.culprit?.node}` }
      : undefined,
};

const triesOtherNode: BlameRule = {
  name: "triesOtherNode",
  summary:
    "A program keeps dying on one node, and its log does not say why. It ran stably before, or its peers on other nodes have no error of their own. Before the job is failed, or when a replacement has landed there again, the class becomes `node`, so that the job tries another node, once.",
  isEvidence: true,
  check: ({ symptom }) =>
    symptom.type === "crash" && symptom.triesOtherNode
      ? { class: "node", why: `the program has died only on node ${symptom.culprit?.node}, and has tried no other` }
      : undefined,
};

const onSuspectNode: BlameRule = {
  name: "onSuspectNode",
  summary:
    "The pod is on a [suspect node](../concepts/decisions.md#bad-nodes). The class becomes `node`, so unstick moves the pod.",
  isEvidence: true,
  check: ({ symptom }, facts) =>
    mayBeTheNode(symptom.cause) && nodeOf(symptom, facts)?.suspicion
      ? { class: "node", why: `node ${symptom.culprit?.node} is suspect` }
      : undefined,
};

export const peersStarted: BlameRule = {
  name: "peersStarted",
  summary:
    "Other pods of the same role started from the same image, and they are at least twice as many as the nodes that fail. The class becomes `node`, so unstick moves the pod.",
  check({ symptom, peers }, facts) {
    // A Secret that one pod has found is there for all, at their kubelets' next try.
    const lacksObject = CAUSES[symptom.cause].class === "missing" && symptom.step !== "pull";
    return peers.blameNode && !lacksObject && stopsJob(ownResponse(symptom, facts).action)
      ? { class: "node", why: "other pods of the same role started" }
      : undefined;
  },
};

/** The first that applies decides. */
export const BLAME_RULES = [crashLog, onSuspectNode, neverStartsThere, triesOtherNode, peersStarted];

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
