import { MINUTE, SECOND } from "../../runtime/duration.ts";
import { LONGEST_BACK_OFF } from "../back-off.ts";
import { stopsJob } from "../causes.ts";
import { type Facts, memoize } from "../facts.ts";
import { mayBeTheNode } from "../nodes/pod-failure.ts";
import { podOf } from "../symptom.ts";
import { nodeOf } from "./blame.ts";
import { type BlockerRule, EVERY_ACTION } from "./blockers.ts";
import { patienceFor } from "./graces.ts";
import { pullUnderWay } from "./pull-progress.ts";
import { isSteeredAway } from "./replacing.ts";
import type { Plan } from "./rule.ts";

export const eventsUnread: BlockerRule<Facts> = {
  name: "eventsUnread",
  summary: "A pod's Events may show progress that its status does not, so unstick reads them before it acts.",
  blocks: EVERY_ACTION,
  check: ({ symptom }, { events }) =>
    symptom.type === "startError" && !events.has(symptom.pod.meta.uid)
      ? { why: "unstick reads the pod's Events before it acts" }
      : undefined,
};

const pullInProgress: BlockerRule<Facts> = {
  name: "pullInProgress",
  summary:
    "The kubelet is pulling the image again: its `Pulling` Event is newer than the last failure, or no failure has come for longer than any back-off. unstick waits for the outcome, however long that takes.",
  blocks: EVERY_ACTION,
  check({ symptom }, facts) {
    const why = symptom.type === "startError" && pullUnderWay(symptom, facts);
    return why ? { why } : undefined;
  },
};

export const containerRunning: BlockerRule<Facts> = {
  name: "containerRunning",
  summary: "The crashing container is running again, or the newest pod has run for longer than those that failed.",
  blocks: EVERY_ACTION,
  check({ symptom }) {
    if (symptom.type !== "crash" || !symptom.running) return undefined;
    return {
      why: symptom.pod ? "the container is running again" : "the newest pod has run longer than the failed ones",
    };
  },
};

const peersStarting: BlockerRule<Facts> = {
  name: "peersStarting",
  summary:
    "Other pods of the same role are still starting with no error. If they start, the node is at fault and not the job. unstick waits for them, for up to `patience`.",
  blocks: ["requeue", "fail"],
  check: (plan, facts) =>
    plan.peers.undecided && facts.now < plan.since + patienceFor(plan, facts)
      ? { why: "the job's pods on other nodes are still starting" }
      : undefined,
};

const staleEvent: BlockerRule<Facts> = {
  name: "staleEvent",
  summary:
    "An Event says that something failed, and never that it has worked since. So an error that shows only in Events must have come again near the end of the grace.",
  blocks: EVERY_ACTION,
  check({ symptom, class: causeClass, since, grace }, { now }) {
    const lastFailedAt = "lastFailedAt" in symptom ? symptom.lastFailedAt : undefined;
    if (lastFailedAt === undefined || causeClass === "invalid") return undefined;
    // A missing object may be created at any moment, and the next try can be minutes away.
    const slack = causeClass === "missing" ? Math.min(30 * SECOND, grace / 6) : Math.min(LONGEST_BACK_OFF, grace / 2);
    // Events are stamped to the second, and throttled to one in five minutes.
    const isFresh = lastFailedAt + SECOND >= Math.max(since + grace - slack, now - 11 * MINUTE);
    return isFresh ? undefined : { why: "unstick acts only once the kubelet has tried again, and met the same error" };
  },
};

const hasPodOnSilentNode = memoize((all: Plan[], facts: Facts) =>
  all.some(
    ({ symptom, action }) =>
      stopsJob(action) && mayBeTheNode(symptom.cause) && podOf(symptom) && nodeOf(symptom, facts)?.node?.silent,
  ),
);

const silentPeer: BlockerRule<Facts> = {
  name: "silentPeer",
  summary: "One of the job's stuck pods is on a node that has stopped reporting, so that pod may be running after all.",
  blocks: ["requeue", "fail"],
  check: (_, facts, all) =>
    hasPodOnSilentNode(all, facts) ? { why: "a node of the job has stopped reporting" } : undefined,
};

const nextPodMoves: BlockerRule<Facts> = {
  name: "nextPodMoves",
  summary:
    "The node on which the job's pods failed is tainted or cordoned, so the controller's next pod goes elsewhere.",
  blocks: ["requeue", "fail"],
  check: ({ symptom, class: causeClass }, facts) =>
    symptom.type === "crash" && causeClass === "node" && symptom.lastPod && isSteeredAway(symptom.lastPod, facts)
      ? { why: "the next pod will go to another node" }
      : undefined,
};

const logUnread: BlockerRule<Facts> = {
  name: "logUnread",
  summary:
    "The log of a crashed pod could not be read, and would be deleted with the pod. unstick tries again for less than a minute.",
  blocks: EVERY_ACTION,
  check: ({ dueAt }, { awaitsLog, now }) =>
    awaitsLog && now < dueAt + 30 * SECOND ? { why: "the log of a crashed pod has not been read yet" } : undefined,
};

/** The blockers that the job's own pods and Events show. Each says that the problem may be over at this moment. */
export const DOUBTS = [
  eventsUnread,
  pullInProgress,
  containerRunning,
  peersStarting,
  staleEvent,
  silentPeer,
  nextPodMoves,
  logUnread,
];
