import * as z from "zod";
import { type CrashKind, crashKindSchema } from "../../events/crash.ts";
import { type Culprit, culpritSchema, engineSchema } from "../../events/published.ts";
import type { Crash } from "../crashes/crash.ts";
import { describeEngine, engineOf } from "../kinds/engines.ts";
import type { JobTree } from "../kinds/job-tree.ts";
import { nameProgram } from "../kubernetes/objects/privacy.ts";
import { formatDuration } from "../runtime/duration.ts";
import { groupBy } from "../runtime/group-by.ts";
import { instant } from "../runtime/instant.ts";
import { CAUSES, type Cause, isWaitClass } from "./causes.ts";
import type { Facts } from "./facts.ts";
import { causeSchema } from "./memory.ts";
import { crashKindOf, nodeOf, peersStarted } from "./plan/blame.ts";
import type { Plan } from "./plan/rule.ts";
import type { Symptom } from "./symptom.ts";

/** A job's most urgent problem, in words for people. All of it but `program` is fit to leave the cluster. */
export const findingSchema = z.object({
  cause: causeSchema,
  class: z.string(),
  message: z.string(),
  /** The program that could not be started, which `message` leaves out. */
  program: z.string().optional(),
  hint: z.string(),
  since: instant,
  evidence: z.array(z.string()),
  pods: z.array(culpritSchema),
  affectedPods: z.int(),
  gpus: z.number(),
  suspectNode: z.string().optional(),
  engine: engineSchema.optional(),
  crash: z.object({ kind: crashKindSchema }).optional(),
  /** The rule that named the cause, and the setting that chose the response. */
  rule: z.string(),
  setting: z.string(),
});
export type Finding = z.infer<typeof findingSchema>;

/** The message for the job's owner. It must stay in the cluster. */
export const ownMessage = ({ message, program }: Finding) => nameProgram(message, program);

const MAX_CULPRITS = 10;

export function nameCulprit({ name, role, container }: Culprit): string {
  return `pod ${name}${role && role !== "pod" ? ` (${role})` : ""}${container ? `, container ${container}` : ""}`;
}

const isTooFew = (symptom: Symptom) => symptom.type === "crash" && symptom.tooFew;

/** `all` begins with the symptom of the primary plan. */
export function findingOf(primary: Plan, all: Symptom[], gpus: number, facts: Facts): Finding {
  const { symptom, track, peers, response, reasons } = primary;
  const { cause, culprit, detail, rule } = symptom;
  const alike = all.flatMap(
    (other) => (other.cause === cause && isTooFew(other) === isTooFew(symptom) && other.culprit) || [],
  );
  const affected = [...groupBy(alike, ({ name }) => name).values()].flatMap((containers) => containers.slice(0, 1));
  // A pod that fails beside healthy peers is replaced like one on a bad node, and says nothing against its own.
  const causeClass = peers.onSameNode && reasons[0]?.rule === peersStarted.name ? CAUSES[cause].class : primary.class;
  const isSuspect = causeClass === "node" && nodeOf(symptom, facts)?.suspicion !== undefined;
  const kind = crashKindOf(symptom, facts);
  const { hint } = CAUSES[cause];
  const blamesNode = causeClass === "node" && CAUSES[cause].class !== "node";
  return {
    cause,
    class: causeClass,
    message: culprit ? `${nameCulprit(culprit)}: ${detail}` : detail,
    program: symptom.program,
    hint:
      remedyForCrash(kind, facts.crash) ??
      (blamesNode
        ? `${peers.started > 0 ? "Its peers started" : "The pod fails on one node"}, so check node ${culprit?.node} first. ${hint}`
        : hint),
    since: isWaitClass(primary.class) ? Math.min(track.since, track.onset ?? track.since) : track.since,
    evidence: [
      ...(peers.started > 0 ? [`the same image works in ${peers.started} of the other pods of its role`] : []),
      ...reasons.filter(({ isEvidence }) => isEvidence).map(({ why }) => why),
    ],
    pods: affected.slice(0, MAX_CULPRITS),
    affectedPods: affected.length,
    gpus,
    suspectNode: isSuspect ? culprit?.node : undefined,
    crash: kind && { kind },
    rule,
    setting: `${response.setting}: ${response.action}${response.action === "report" ? "" : ` after ${formatDuration(response.grace)}`}`,
  };
}

const CRASH_REMEDIES: Partial<Record<CrashKind, string>> = {
  program: "Fix the error in the program or its settings. unstick explain shows the traceback.",
  memory: "Use a smaller batch or model, or ask for more GPU or host memory. unstick explain shows which ran out.",
  node: "Ask an administrator to check the GPUs and the driver of the pod's node. unstick explain shows the error.",
  service: "Check the storage, hub or network that the error names. unstick explain shows the error.",
  peer: "Look for a pod of the job that was deleted, evicted or killed. The pods that left a log only lost that peer.",
};

/** Undefined where the output says no more than the pod's status. */
export const remedyForCrash = (kind: CrashKind | undefined, crash: Crash | undefined) =>
  kind && crash?.source !== "status" ? CRASH_REMEDIES[kind] : undefined;

/** People know a task by its engine's names for it, and not by its pod's. */
export function withEngine(finding: Finding, { job, pods }: JobTree): Finding {
  const pod = pods.find(({ meta }) => meta.name === finding.pods[0]?.name) ?? pods[0];
  const engine = engineOf({ ...job.meta.labels, ...pod?.meta.labels });
  return engine ? { ...finding, engine, message: `${describeEngine(engine)}: ${finding.message}` } : finding;
}

/** For a failure that no symptom of ours led to. */
export function plainFinding(cause: Cause, message: string, since: number, culprit?: Culprit): Finding {
  const pods = culprit ? [culprit] : [];
  const { hint, class: causeClass } = CAUSES[cause];
  const decided = { rule: "status", setting: "the job's own status" };
  return {
    cause,
    class: causeClass,
    message,
    hint,
    since,
    evidence: [],
    pods,
    affectedPods: pods.length,
    gpus: 0,
    ...decided,
  };
}

/** Whether the same job, submitted again unchanged, may succeed. */
export const isRetryable = (finding: Finding) =>
  ["node", "transient", "waiting", "stalled"].includes(finding.class) || finding.cause === "RetryLimitExceeded";
