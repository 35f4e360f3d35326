import type { JobTree } from "../../kinds/job-tree.ts";
import type { Pod } from "../../kubernetes/objects/pod.ts";
import type { Settings } from "../../policy/settings.ts";
import { SECOND } from "../../runtime/duration.ts";
import { CAUSES, type Cause, isWaitClass } from "../causes.ts";
import type { Facts } from "../facts.ts";
import type { Symptom } from "../symptom.ts";
import { LONGEST_SETTLING } from "../tracks.ts";

/** Finds one family of symptoms, and tells the exporter which pods may have one. */
export interface Detector {
  name: string;
  /** The exporter calls this with each change of a pod. `earlier` is from the detectors before this one. */
  trigger?(pod: Pod, context: TriggerContext, earlier: Trigger | undefined): Trigger | undefined;
  /** The UIDs of the few objects whose Events the detector needs. */
  needs?(tree: JobTree, focus: Focus): string[];
  /** `found` is from the detectors before this one. */
  detect(facts: Facts, found: Symptom[]): Symptom[];
}

/** What the exporter knows besides the pod. */
export interface TriggerContext {
  settings: Settings;
  startDeadline: number | undefined;
  /** When the pod became free to start. */
  waitingSince: number;
  /** The pod is unschedulable, and none of the nodes could take it. */
  fitsNoNode?: boolean;
  /** An AppWrapper may delete and recreate the pod's job before any wait is long enough to report. */
  isWrapped?: boolean;
  now: number;
}

/** Why a pod deserves a check, and from when. Most triggers pass before then, and cost nothing. */
export interface Trigger {
  /** Changes when the problem does, but not between the phases of one problem, such as an error and its back-off. */
  key: string;
  at: number;
  /** Send the trigger again if the check opens no incident. */
  lasting: boolean;
  /** The trigger only repeats an earlier one whose key has this prefix. */
  continues?: string;
}

/** Which pods matter most, where only some can have their Events read. */
export interface Focus {
  /** The UIDs of the pods that have a track, the most urgent first. */
  tracked: string[];
  /** The UIDs of the pods that the exporter has named. */
  suspects: string[];
  /** If the job is stalled: the UIDs of the job, its parts, and any pod in a restart loop. */
  stalled: string[];
  /** Whether an action is due. */
  due: boolean;
}

/** When to ask for a check of a cause that is seen at `now`, and has been so since `onset`. */
export function timeFor(
  cause: Cause,
  { settings, isWrapped, now }: Pick<TriggerContext, "settings" | "isWrapped" | "now">,
  onset = now,
): number {
  const { action, grace, reportAfter } = settings.respondTo(cause);
  if (!isWaitClass(CAUSES[cause].class)) return now + Math.min(8 * SECOND, Math.max(SECOND / 2, reportAfter / 30));
  if (isWrapped && action === "report") return onset + Math.min(reportAfter, LONGEST_SETTLING + SECOND);
  return action === "report" ? onset + reportAfter : Math.max(now, onset) + Math.min(LONGEST_SETTLING, grace / 20);
}

export function triggerFor(cause: Cause, context: TriggerContext, onset?: number): Trigger {
  return { key: cause, at: timeFor(cause, context, onset), lasting: true };
}
