import type { Change } from "../../../events/change.ts";
import { type JobTree, stateOf } from "../../kinds/job-tree.ts";
import { wrapperOf } from "../../kinds/wrapper.ts";
import type { Pod } from "../../kubernetes/objects/pod.ts";
import { CAUSES, isWaitClass } from "../causes.ts";
import type { Facts } from "../facts.ts";
import { type Memory, podUidOf } from "../memory.ts";
import type { Symptom } from "../symptom.ts";
import { LONGEST_SETTLING } from "../tracks.ts";
import { failedChild } from "./child.ts";
import { crashLoops } from "./crash-loops.ts";
import { deadContainers } from "./dead-containers.ts";
import { deadMembers } from "./dead-members.ts";
import type { Detector, Trigger, TriggerContext } from "./detector.ts";
import { hangs } from "./hangs.ts";
import { lingeringPods } from "./lingering.ts";
import { progress } from "./progress.ts";
import { refusals } from "./refusals.ts";
import { rejections } from "./rejections.ts";
import { retryLimit } from "./retry-limit.ts";
import { startDeadline } from "./start-deadline.ts";
import { startErrors } from "./start-errors.ts";
import { missingSuccessors } from "./successors.ts";
import { waits } from "./waits.ts";

/** In order: each sees what those before it have found. */
const DETECTORS: Detector[] = [
  refusals,
  startErrors,
  crashLoops,
  rejections,
  lingeringPods,
  waits,
  deadMembers,
  deadContainers,
  missingSuccessors,
  retryLimit,
  failedChild,
  startDeadline,
  progress,
  hangs,
];

/** Everything that is wrong with a job at this moment. */
export function detect(facts: Facts): Symptom[] {
  // Between two attempts, or once its work is over, a job can only be stalled.
  const detectors = stateOf(facts).is === "active" ? DETECTORS : [progress];
  const found = detectors.reduce<Symptom[]>((earlier, detector) => earlier.concat(detector.detect(facts, earlier)), []);
  return found.filter(worthTracking(facts));
}

/** Every pod waits a little to start and to stop. A wait is a symptom once it lasts, or if it follows another symptom. */
function worthTracking({ job, memory, settings, now }: Facts): (symptom: Symptom) => boolean {
  const unhealthy = new Set(memory.tracks.map(podUidOf));
  const replaced = new Set(memory.replacements.map(({ replica }) => replica));
  const followsProblem = (pod: Pod) => unhealthy.has(pod.meta.uid) || replaced.has(job.kind.replicaOf(pod).replica);
  return (symptom) => {
    if (symptom.type !== "wait" || !isWaitClass(CAUSES[symptom.cause].class)) return true;
    const { cause, pod, onset } = symptom;
    const { action, reportAfter } = settings.respondTo(cause);
    if (cause === "StuckTerminating" && now < onset) return false;
    // The node's clock is ahead, so track the symptom and time it by our own clock.
    if (onset > now + LONGEST_SETTLING) return true;
    // An AppWrapper may end every attempt before the wait is long enough to report.
    if (wrapperOf(job.meta) && now - onset >= LONGEST_SETTLING) return true;
    return action !== "report" || now - onset >= reportAfter || followsProblem(pod);
  };
}

/** Undefined for a healthy pod. */
export function triggerOf(pod: Pod, context: TriggerContext): Trigger | undefined {
  let first: Trigger | undefined;
  for (const detector of DETECTORS) {
    const own = detector.trigger?.(pod, context, first);
    if (first && own) first.key += own.key;
    first ??= own;
  }
  return first;
}

/** Listing Events is expensive, so a check reads those of a few objects only, and acts on no other pod. */
export function eventsNeeded(
  tree: JobTree,
  memory: Memory,
  { suspects, stalledSince, loop = memory.loop }: Pick<Change, "suspects" | "stalledSince" | "loop">,
  due: boolean,
): string[] {
  const owners = stalledSince || memory.stalledSince ? [tree.job, ...tree.parts].slice(0, 3) : [];
  const stalled = [...owners.map(({ meta }) => meta.uid), ...(loop?.pod ? [loop.pod.uid] : [])];
  const focus = { stalled, tracked: memory.tracks.filter(({ step }) => step !== "crash").map(podUidOf), suspects, due };
  return [...new Set(DETECTORS.flatMap((detector) => detector.needs?.(tree, focus) ?? []))];
}
