import type { Pod } from "../../kubernetes/objects/pod.ts";
import { describeExit, isRunning } from "../../kubernetes/objects/pod-facts.ts";
import type { Settings } from "../../policy/settings.ts";
import { aboutPod, podsOf, type Symptom } from "../symptom.ts";
import { type Detector, triggerFor } from "./detector.ts";
import { isSidecar, shouldRun } from "./lingering.ts";

function findDeadContainer(pod: Pod, settings: Settings) {
  if (pod.restartPolicy !== "Never" || pod.containers.length < 2 || !shouldRun(pod, settings)) return undefined;
  const work = pod.containers.filter((one) => one.role === "main" && !isSidecar(pod, one, settings));
  const alive = work.find(isRunning);
  const [dead] = work.flatMap((container) =>
    container.state.is === "terminated" && container.state.run.exitCode !== 0
      ? { container, run: container.state.run }
      : [],
  );
  return alive && dead && { ...dead, alive, onset: Math.max(pod.meta.createdAt, dead.run.finishedAt ?? 0) };
}

/** One of several containers has failed for good. The pod stays Running, so the job's controller sees nothing wrong. */
export const deadContainers: Detector = {
  name: "dead-container",
  trigger(pod, context) {
    const found = findDeadContainer(pod, context.settings);
    return found && triggerFor("ContainerFailed", context, found.onset);
  },
  detect(facts, earlier) {
    const explained = podsOf(earlier);
    return facts.pods.flatMap((pod): Symptom[] => {
      const found = !explained.has(pod) && findDeadContainer(pod, facts.settings);
      if (!found) return [];
      const { container, run, alive, onset } = found;
      const about = aboutPod(facts, pod, container);
      const culprit = { ...about.culprit, exitCode: run.exitCode };
      const detail = `${describeExit(run)} and is not restarted, while container ${alive.name} keeps the pod Running`;
      const named = { step: "other", rule: "dead-container", cause: "ContainerFailed" } as const;
      return [{ type: "wait", ...about, ...named, culprit, detail, onset }];
    });
  },
};
