import { latest } from "../../classifier/events.ts";
import { autoscalerWord } from "../../classifier/nodes/autoscalers.ts";
import type { KubeEvent } from "../../kubernetes/objects/kube-event.ts";
import { DEFAULT_SCHEDULER } from "../../kubernetes/objects/pod-needs.ts";
import { scrub } from "../../kubernetes/objects/privacy.ts";
import { ASK_ADMIN, type Link, remedyFor, UNSCHEDULED } from "../link.ts";
import { findOutage, logCommand, schedulerNamed } from "../operators.ts";

/**
 * By the scheduler's words. kube-scheduler gives each node's first objection, so the objections that it checks last come
 * first here: those nodes came nearest to taking the pod.
 */
const REMEDIES: [RegExp, string][] = [
  [
    /does not fit in queue|user quota|queue quota|over ?quota|quota is/i,
    "Wait for other jobs of the queue to end, or use another queue. If the queue is not really full, ask a cluster administrator to check its limits and its scheduler.",
  ],
  [
    /failed to place application|application rejected|queue .*not (found|exist)/i,
    "Submit the job to a queue that exists and that you may use.",
  ],
  [
    /anti-affinity|pod affinity|topology spread/,
    "Relax the pod's affinity or topology spread rules, or run fewer pods.",
  ],
  [
    /volume node affinity|PersistentVolume's node affinity|no available volume zone/,
    "The pod's volume is tied to a zone or node that has no room for it. Wait for room there, or use a claim that other nodes can reach.",
  ],
  [
    /ReadWriteOncePod/,
    "Another pod uses the same ReadWriteOncePod claim. Wait for that pod to end, or give each pod a claim of its own.",
  ],
  [/didn't find available persistent volumes/, `${ASK_ADMIN} for a PersistentVolume that matches the pod's claim.`],
  [/Insufficient|Too many pods/i, "Wait for other jobs to end, or submit the job with smaller requests."],
  [/free ports/, "Another pod holds the same hostPort. Remove the hostPort, or choose another."],
  [
    /node affinity\/selector/,
    "Correct the pod's nodeSelector or node affinity, or ask a cluster administrator for nodes that match it.",
  ],
  [
    /were unschedulable|not-ready|unreachable|-pressure/,
    `The nodes are cordoned or unhealthy. ${ASK_ADMIN} when they will be back.`,
  ],
  [/untolerated taint/, "Add a toleration for the nodes' taint, if the job is meant to run there."],
  [
    /queued and waiting for allocation/,
    "An earlier application of the same queue may be ahead of the job, even one that fits no node. Wait for it, or ask a cluster administrator to look at the queue in YuniKorn.",
  ],
];

/** Their Events repeat the pod's status, and listing Events is costly for the API server. */
const SAY_ALL_IN_STATUS = [DEFAULT_SCHEDULER, "volcano"];

/** YuniKorn says these of every pod that waits. */
const ROUTINE_REASONS = ["Scheduling", "PodUnschedulable"];

/** kube-scheduler puts its reason in the pod's status. YuniKorn and other batch schedulers put it in Normal Events. */
export const scheduler: Link = {
  causes: UNSCHEDULED,
  async follow({ pod, message }, reader) {
    if (!pod) return undefined;
    const name = pod.needs?.scheduler ?? DEFAULT_SCHEDULER;
    const isAllSaid = Boolean(pod.unschedulable) && SAY_ALL_IN_STATUS.includes(name);
    const events = isAllSaid ? [] : (await reader.eventsOf(pod.meta.uid)).filter((event) => !autoscalerWord([event]));
    const isTelling = ({ reason }: KubeEvent) => !ROUTINE_REASONS.includes(reason);
    const isSaidInStatus = ({ reason }: KubeEvent) => reason === "FailedScheduling" && Boolean(pod.unschedulable);
    const event = latest(events, (one) => isTelling(one) && !isSaidInStatus(one));
    const says = (event ?? (pod.unschedulable ? undefined : latest(events, () => true)))?.message;
    if (says || pod.unschedulable) {
      // YuniKorn may also be installed under the default scheduler's name.
      const speaker = name === DEFAULT_SCHEDULER ? "an Event on the pod" : `scheduler ${name}`;
      return {
        reason: says && !message.includes(scrub(says)) ? `${speaker} says: ${scrub(says)}` : undefined,
        remedy: remedyFor(REMEDIES, `${says} ${pod.unschedulable}`),
      };
    }
    const expected = schedulerNamed(name);
    const correct =
      name === DEFAULT_SCHEDULER ? ASK_ADMIN : "Correct the pod's schedulerName, or ask a cluster administrator";
    return (
      (await findOutage(expected, reader)) ?? {
        reason: `the pod asks for scheduler ${name}, which has said nothing of it`,
        remedy: `${correct} whether ${expected.name} runs.${logCommand(expected)}`,
      }
    );
  },
};
