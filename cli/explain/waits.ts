import type { Cause } from "../../shared/classifier/causes.ts";
import { latest } from "../../shared/classifier/events.ts";
import type { Snapshot } from "../../shared/classifier/facts.ts";
import { isQueuedByKueue } from "../../shared/classifier/tracks.ts";
import { stateOf, suspendedIn } from "../../shared/kinds/job-tree.ts";
import type { KubeEvent } from "../../shared/kubernetes/objects/kube-event.ts";
import type { Pod } from "../../shared/kubernetes/objects/pod.ts";
import { isLive, isRunning, podHasStarted } from "../../shared/kubernetes/objects/pod-facts.ts";
import { scrub } from "../../shared/kubernetes/objects/privacy.ts";
import type { Settings } from "../../shared/policy/settings.ts";
import { groupBy } from "../../shared/runtime/group-by.ts";
import { jobName } from "../job-names.ts";
import { counted } from "../output/text.ts";

/** Something that must happen before a job runs, whether or not the job counts as stuck yet. */
export interface Wait {
  what: string;
  /** The latest message about it from the scheduler, the kubelet or the controller. */
  detail?: string;
  /** For a pending pod: when the wait began, and the cause to report once it has lasted `reportAfter`. */
  clock?: { since: number; cause: Cause; reportAfter: number };
  /** The arguments of a kubectl command that shows more. */
  see: string[];
}

export function waitsOf(snapshot: Snapshot, settings: Settings): Wait[] {
  const { job, parents, parts, pods, events } = snapshot;
  const state = stateOf(snapshot);
  const see = ["describe", jobName(job.ref)];
  if (state.is === "suspended") {
    if (job.requeueMark) return [{ what: "unstick to resume it", see }];
    if (state.between) return [{ what: `its next attempt: it is ${state.between}`, see }];
    return isQueuedByKueue([job, ...parents])
      ? [{ what: "Kueue to admit it", see: ["get", "workloads.kueue.x-k8s.io"] }]
      : [{ what: "whoever suspended it to resume it", see }];
  }
  if (state.is !== "active") return [];
  if (job.expects.waitsFor) return [{ what: job.expects.waitsFor, see }];
  const live = pods.filter(isLive);
  if (live.length > 0) return podWaits(live, events, settings);
  const part = suspendedIn(snapshot);
  if (part) return [{ what: `${jobName(part.ref)} to be resumed`, see: ["describe", jobName(part.ref)] }];
  const own = [job, ...parts].flatMap(({ meta }) => events.get(meta.uid) ?? []);
  const what = job.expects.queued ? "its queue to admit it" : "its controller, since it has no pod that could run";
  return [{ what, detail: lastMessage(own), see }];
}

export function podWaits(live: Pod[], events: Snapshot["events"], settings?: Settings): Wait[] {
  const sinceOf = ({ scheduledAt, meta }: Pod) => scheduledAt ?? meta.createdAt;
  const waiting = live.filter((pod) => !podHasStarted(pod)).sort((a, b) => sinceOf(a) - sinceOf(b));
  return [...groupBy(waiting, obstacleOf)].flatMap(([obstacle, [pod, ...similar]]) => {
    if (!pod) return [];
    const who = live.length > 1 ? `, for ${similar.length + 1} of its ${counted(live.length, "pod")}` : "";
    const detail = pod.unschedulable ? scrub(pod.unschedulable) : lastMessage(events.get(pod.meta.uid) ?? []);
    const cause: Cause = pod.node ? "SlowStart" : "Unschedulable";
    const clock =
      settings && !pod.gated
        ? { since: sinceOf(pod), cause, reportAfter: settings.respondTo(cause).reportAfter }
        : undefined;
    return { what: obstacle + who, detail, clock, see: ["describe", `pod/${pod.meta.name}`] };
  });
}

function obstacleOf({ gated, node, containers }: Pod): string {
  if (gated) return "a scheduling gate to be lifted";
  if (!node) return "a node";
  const init = containers.find((container) => container.role === "init" && isRunning(container));
  if (init) return `init container ${init.name} to finish`;
  const probing = containers.find((container) => container.probing);
  return probing ? `the startup probe of container ${probing.name} to pass` : "its containers to be started";
}

function lastMessage(events: KubeEvent[]): string | undefined {
  const last = latest(events, () => true);
  return last && scrub(`${last.reason}: ${last.message}`);
}
