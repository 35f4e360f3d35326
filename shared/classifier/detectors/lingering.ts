import type { Container, Pod } from "../../kubernetes/objects/pod.ts";
import {
  describeExit,
  failedContainer,
  hasEnded,
  isLive,
  isOperatorSidecar,
  isRunning,
} from "../../kubernetes/objects/pod-facts.ts";
import type { Settings } from "../../policy/settings.ts";
import type { Cause } from "../causes.ts";
import { aboutPod, type Symptom } from "../symptom.ts";
import { LONGEST_SETTLING } from "../tracks.ts";
import { type Detector, triggerFor } from "./detector.ts";

/** Of the pod's main containers, one that only serves the others. */
export const isSidecar = (pod: Pod, { name }: Container, { sidecars }: Settings) =>
  sidecars.includes(name) || isOperatorSidecar(pod, name);

interface Lingering {
  cause: Cause;
  detail: string;
  onset: number;
}

/** A pod that should be over, and is not. */
export function lingering(pod: Pod, settings: Settings): Lingering | undefined {
  if (hasEnded(pod)) return undefined;
  const { deletedAt } = pod.meta;
  if (deletedAt !== undefined) {
    const why = pod.nodeLostAt === undefined ? "" : ", and its node has stopped reporting";
    return { cause: "StuckTerminating", detail: `its deletion is overdue${why}`, onset: deletedAt };
  }
  if (pod.nodeLostAt !== undefined) {
    return { cause: "NodeLost", detail: `node ${pod.node} has stopped reporting`, onset: pod.nodeLostAt };
  }
  if (pod.phase !== "Running" || pod.restartPolicy === "Always" || pod.containers.length < 2) return undefined;

  const mains = pod.containers.filter(({ role }) => role === "main");
  const sidecar = mains.find((container) => isSidecar(pod, container, settings) && isRunning(container));
  const work = mains.filter((container) => !isSidecar(pod, container, settings));
  const runs = work.flatMap(({ state }) => (state.is === "terminated" ? [state.run] : []));
  if (!sidecar || work.length === 0 || runs.length < work.length) return undefined;
  const onset = Math.max(pod.meta.createdAt, ...runs.map(({ finishedAt }) => finishedAt ?? 0));
  const failed = runs.find(({ exitCode }) => exitCode !== 0);
  const alive = `and ${sidecar.name} keeps the pod alive`;
  if (isOperatorSidecar(pod, sidecar.name)) {
    const how = failed ? `its main container ${describeExit(failed)}` : "its work is done";
    return failed && pod.restartPolicy !== "Never"
      ? undefined
      : { cause: "OperatorSidecarLingers", detail: `${how}, ${alive}`, onset };
  }
  if (!failed) return { cause: "SidecarBlocksCompletion", detail: `its work is done, ${alive}`, onset };
  if (pod.restartPolicy !== "Never") return undefined;
  return { cause: "SidecarOutlivedMain", detail: `${describeExit(failed)}, ${alive}`, onset };
}

/** A pod that is meant to start or to run. Time at a scheduling gate is not time stuck. */
export const shouldRun = (pod: Pod, settings: Settings) => isLive(pod) && !pod.gated && !lingering(pod, settings);

export const lingeringPods: Detector = {
  name: "lingering",
  trigger(pod, context) {
    const found = lingering(pod, context.settings);
    if (!found) return undefined;
    const trigger = triggerFor(found.cause, context, found.onset);
    // Only a deletion can lie in the future. Any other future onset is clock skew, so check soon and start our own timer.
    const settledAt = context.now + LONGEST_SETTLING;
    return pod.meta.deletedAt === undefined && found.onset > settledAt ? { ...trigger, at: settledAt } : trigger;
  },
  detect: (facts) =>
    facts.pods.flatMap((pod): Symptom[] => {
      const found = lingering(pod, facts.settings);
      if (!found) return [];
      const failed =
        found.cause === "SidecarOutlivedMain" || found.cause === "OperatorSidecarLingers"
          ? failedContainer(pod)
          : undefined;
      const about = aboutPod(facts, pod, failed?.container);
      const culprit = { ...about.culprit, exitCode: failed?.run.exitCode };
      return [{ type: "wait", ...about, ...found, culprit, step: "other", rule: "lingering" }];
    }),
};
