import * as z from "zod";
import { isCause } from "../classifier/causes.ts";
import { isStarting } from "../classifier/detectors/waits.ts";
import type { Finding } from "../classifier/finding.ts";
import { countsOf, stallOf } from "../classifier/stall.ts";
import { type JobTree, stateOf, suspendedIn } from "../kinds/job-tree.ts";
import type { Pod } from "../kubernetes/objects/pod.ts";
import { isLive } from "../kubernetes/objects/pod-facts.ts";
import type { Link, Question, SeenTree, WaitCause } from "./link.ts";
import { autoscaler } from "./links/autoscaler.ts";
import { deviceClaim, deviceDriver } from "./links/device-claim.ts";
import { kueue } from "./links/kueue.ts";
import { operator } from "./links/operator.ts";
import { operatorsObject, workflowsClaim } from "./links/operators-object.ts";
import { coschedulerPodGroup, volcanoPodGroup } from "./links/pod-group.ts";
import { resourceQuota } from "./links/resource-quota.ts";
import { scheduler } from "./links/scheduler.ts";
import { slowStart } from "./links/slow-start.ts";
import { volumeClaim } from "./links/volume-claim.ts";
import { Reader, type ReadOnlyCluster } from "./reader.ts";

/** The most specific first: the first reason and the first remedy are used, and other reasons become evidence. */
const LINKS: Link[] = [
  kueue,
  volumeClaim,
  deviceClaim,
  volcanoPodGroup,
  coschedulerPodGroup,
  autoscaler,
  scheduler,
  slowStart,
  deviceDriver,
  resourceQuota,
  operatorsObject,
  workflowsClaim,
  operator,
];

/** Why a job waits, in the words of whoever knows. All of it is fit to leave the cluster. */
export const waitReasonSchema = z.object({
  reason: z.string().optional(),
  remedy: z.string().optional(),
  /** Also names each link that could not be read, with the command to read it. */
  evidence: z.array(z.string()),
});
export type WaitReason = z.infer<typeof waitReasonSchema>;

type Reported = Pick<Finding, "cause" | "message" | "pods" | "rule">;

/**
 * Follows a job's wait to the object that holds the reason. This costs requests, so call it only for a job that is being
 * reported or explained. It never rejects for a read that fails.
 *
 * @param finding absent for a job that has no problem yet, such as one in a queue.
 */
export async function followWait(cluster: ReadOnlyCluster, tree: SeenTree, finding?: Reported): Promise<WaitReason> {
  const question = questionOf(tree, finding);
  const reader = new Reader(cluster, tree.job.meta.namespace, tree.events);
  const answers = [];
  // One after another, so that links which need the same Events share one read.
  for (const link of LINKS)
    if (question && link.causes.includes(question.cause)) answers.push(await link.follow(question, reader));
  const [reason, ...otherReasons] = answers.flatMap((answer) => answer?.reason ?? []);
  return {
    reason,
    remedy: answers.find((answer) => answer?.remedy)?.remedy,
    evidence: [...otherReasons, ...answers.flatMap((answer) => answer?.evidence ?? []), ...reader.unread],
  };
}

/** Whether `followWait` could add anything to a report of this cause. */
export const hasLinks = (cause: string) =>
  cause === "StartDeadlineExceeded" || LINKS.some(({ causes }) => causes.some((known) => known === cause));

export function withWaitReason(finding: Finding, { reason, remedy, evidence }: WaitReason): Finding {
  return {
    ...finding,
    message: reason ? `${finding.message.replace(/\.$/, "")}; ${reason}` : finding.message,
    hint: remedy ?? finding.hint,
    evidence: [...finding.evidence, ...evidence],
  };
}

function questionOf(tree: SeenTree, finding: Reported | undefined): Question | undefined {
  const message = finding?.message ?? "";
  // A deadline says that the job is late, and not what it waits for.
  if (finding && isCause(finding.cause) && finding.cause !== "StartDeadlineExceeded") {
    const pod = tree.pods.find(({ meta }) => meta.name === finding.pods[0]?.name);
    return { tree, cause: finding.cause, pod, message, rule: finding.rule };
  }
  const pod = tree.pods.find(isStarting) ?? tree.pods.find((one) => isLive(one) && one.gated);
  const cause = waitOf(tree, pod);
  return cause && { tree, cause, pod, message };
}

function waitOf(tree: JobTree, pod: Pod | undefined): WaitCause | undefined {
  const state = stateOf(tree);
  if (state.is === "suspended") return state.between ? undefined : "Queued";
  if (state.is !== "active") return undefined;
  if (pod) return pod.gated ? "Queued" : pod.node ? "SlowStart" : "Unschedulable";
  if (suspendedIn(tree)) return "Queued";
  if (stallOf(countsOf(tree))?.cause === "NotReconciled") return "NotReconciled";
  return tree.job.expects.queued && !tree.pods.some(isLive) ? "Queued" : undefined;
}
