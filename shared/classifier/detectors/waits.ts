import type { Placement } from "../../kubernetes/objects/placement.ts";
import type { Pod } from "../../kubernetes/objects/pod.ts";
import { gpusHeldBy, isLive, isRunning, podHasStarted } from "../../kubernetes/objects/pod-facts.ts";
import { scrub } from "../../kubernetes/objects/privacy.ts";
import type { Settings } from "../../policy/settings.ts";
import type { Cause } from "../causes.ts";
import { latest } from "../events.ts";
import type { Facts } from "../facts.ts";
import { diagnose } from "../messages/diagnose.ts";
import { autoscalerWord } from "../nodes/autoscalers.ts";
import { nearestMiss } from "../nodes/fit.ts";
import { aboutPod, objectNamedIn, podsOf, type Symptom } from "../symptom.ts";
import { LONGEST_SETTLING } from "../tracks.ts";
import type { Detector } from "./detector.ts";
import { timeFor, triggerFor } from "./detector.ts";

/** Time at a scheduling gate is not time stuck. */
export const isStarting = (pod: Pod) => isLive(pod) && !pod.gated && !podHasStarted(pod);

/** Pods that have not started and show no error of their own. */
export const waits: Detector = {
  name: "waits",
  trigger(pod, context, earlier) {
    if (earlier || !isStarting(pod)) return undefined;
    const { settings, startDeadline, waitingSince, now } = context;
    const refusal = pod.unschedulable ? diagnoseScheduling(pod.unschedulable, settings).cause : "Unschedulable";
    if (refusal !== "Unschedulable") return triggerFor(refusal, context, waitingSince);
    if (context.fitsNoNode) return triggerFor("NeverFits", context, waitingSince);
    const causes: Cause[] = pod.node ? ["SlowStart"] : ["SlowStart", "Unschedulable", "PartialGang"];
    const times = causes.map((cause) => timeFor(cause, context, waitingSince));
    if (startDeadline) times.push(now + Math.min(LONGEST_SETTLING, startDeadline / 20));
    return { key: WAITING, at: Math.min(...times), lasting: true };
  },
  detect,
};

/** The trigger key of a waiting pod with no error in its status. Its Events may show one. */
export const WAITING = "waiting";

const diagnoseScheduling = (message: string, { patterns }: Settings) =>
  diagnose("schedule", { reason: "Unschedulable", message }, patterns);

function detect(facts: Facts, found: Symptom[]): Symptom[] {
  const { job, parts, pods, settings, events } = facts;
  const explained = podsOf(found);
  const waiting = pods.filter((pod) => isStarting(pod) && !explained.has(pod));
  const unscheduled = new Set(waiting.filter(({ node }) => !node));
  const placed = pods.filter((pod) => isLive(pod) && pod.node);
  const gpus = gpusHeldBy(placed);
  const partial = job.gang && gpus > 0 && unscheduled.size > 0 && !job.tolerates([...unscheduled], placed, parts);

  // An autoscaler gives the same reason for every pod that it cannot place.
  const autoscaler = facts.autoscaler ?? autoscalerWord(waiting.flatMap(({ meta }) => events.get(meta.uid) ?? []));
  const misses = new Map<string, string | undefined>();
  const missOf = (placement: Placement) => {
    const key = facts.allNodes ? JSON.stringify(placement) : "";
    if (!misses.has(key)) misses.set(key, nearestMiss(placement, facts.allNodes ?? []));
    return misses.get(key);
  };

  return waiting.map((pod) => {
    const about = { type: "wait" as const, ...aboutPod(facts, pod), onset: pod.scheduledAt ?? pod.meta.createdAt };
    if (pod.node)
      return { ...about, step: "other", rule: "slow-start", cause: "SlowStart", detail: slowness(pod, facts) };

    const message = pod.unschedulable || "the scheduler has not placed it";
    const diagnosis = diagnoseScheduling(message, settings);
    const detail = scrub(autoscaler ? `${message} (${autoscaler.message})` : message);
    if (diagnosis.cause !== "Unschedulable") {
      return { ...about, ...diagnosis, detail, subject: objectNamedIn(message, pod.meta.namespace) };
    }
    const miss = pod.placement && pod.unschedulable && !autoscaler?.mayScaleUp && missOf(pod.placement);
    if (miss) {
      const why = scrub(autoscaler ? `${miss} (${autoscaler.message})` : miss);
      return { ...about, step: "schedule", rule: "never-fits", cause: "NeverFits", detail: why };
    }
    if (!partial) return { ...about, ...diagnosis, detail };
    return {
      ...about,
      ...diagnosis,
      cause: "PartialGang",
      detail: `waits while its peers hold ${gpus} GPUs: ${detail}`,
    };
  });
}

function slowness(pod: Pod, { events }: Facts): string {
  const init = pod.containers.find((container) => container.role !== "main" && isRunning(container));
  if (init) return `init container ${init.name} is still running`;
  const probing = pod.containers.find((container) => container.probing);
  if (probing) return `the startup probe of container ${probing.name} has not passed`;
  const last = latest(events.get(pod.meta.uid) ?? [], () => true);
  return last ? `not started; its last Event says: ${scrub(last.message)}` : "not started";
}
