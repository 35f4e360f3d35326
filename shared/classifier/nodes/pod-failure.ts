import type { FailedWork } from "../../../events/node.ts";
import type { KubeEvent } from "../../kubernetes/objects/kube-event.ts";
import type { Pod } from "../../kubernetes/objects/pod.ts";
import { describeExit, isRunning, latestRun, neverRan } from "../../kubernetes/objects/pod-facts.ts";
import { scrub } from "../../kubernetes/objects/privacy.ts";
import type { Settings } from "../../policy/settings.ts";
import { formatDuration } from "../../runtime/duration.ts";
import { CAUSES, type Cause, isCause } from "../causes.ts";
import { diagnoseStatus } from "../detectors/start-errors.ts";
import { diagnosePodEvent } from "../messages/diagnose.ts";
import { summarize } from "../messages/summarize.ts";
import { registryOf } from "../outages/shared-problem.ts";

/** A way in which a pod failed that its node could be to blame for. */
export type PodFailure = Pick<FailedWork, "step" | "cause" | "detail" | "image" | "ranMs" | "restarts">;

/** No node makes a Secret missing, a name invalid or a memory limit too low. One may lack credentials, or a mirror. */
export const mayBeTheNode = (cause: Cause) =>
  ["node", "transient"].includes(CAUSES[cause].class) ||
  ["ImagePullDenied", "ImageNotFound", "CrashLoop"].includes(cause);

export const namesNode = ({ cause }: PodFailure) => isCause(cause) && CAUSES[cause].class === "node";

/** No service that nodes share could cause this error. A whole subnet can run out of addresses. */
export const isLocal = (failure: PodFailure) => namesNode(failure) && failure.cause !== "PodNetworkFailed";

/** What a failed pull puts in doubt besides the node: one image, or its whole registry. */
export function pullSource(failure: PodFailure, image: string): string {
  if (failure.step !== "pull" || isLocal(failure)) return "";
  return failure.cause === "ImagePullFailed" ? registryOf(image) : image;
}

export const kindOf = (failure: PodFailure) => `${failure.step} ${failure.cause} ${pullSource(failure, failure.image)}`;

export function failureOf(pod: Pod, settings: Settings): PodFailure | undefined {
  // The kubelet's other refusals, such as OutOfcpu, are races that the scheduler lost.
  if (pod.phase === "Failed" && pod.reason === "UnexpectedAdmissionError") {
    const [detail, image = ""] = [scrub(`${pod.reason}: ${pod.message}`, 300), pod.containers.at(-1)?.image];
    return { step: "container", cause: "NodeFault", detail, image, ranMs: 0, restarts: 0 };
  }
  if (pod.disrupted || pod.meta.deletedAt !== undefined || pod.phase === "Succeeded") return undefined;
  for (const container of pod.containers) {
    const { image, restarts } = container;
    const run = isRunning(container) ? undefined : latestRun(container);
    const { signal, diagnosis } = diagnoseStatus(container, settings) ?? {};
    if (signal && diagnosis) {
      const { step, cause } = diagnosis;
      const detail = scrub(summarize(signal.message || signal.reason, step === "pull" ? image : undefined), 300);
      const ranMs = step === "container" && run && neverRan(run) ? 0 : undefined;
      return mayBeTheNode(cause) ? { step, cause, detail, image, ranMs, restarts } : undefined;
    }
    const isQuick = run?.exitCode && run.reason !== "OOMKilled" && run.ranMs < settings.crashLoop.stableAfter;
    if (!isQuick || container.role === "sidecar") continue;
    const detail = `${describeExit(run)} after ${formatDuration(run.ranMs)}`;
    return { step: "crash", cause: "CrashLoop", detail, image, ranMs: run.ranMs, restarts };
  }
  return undefined;
}

/** A controller attaches volumes, another node may hold one, and the kubelet's summary of its wait names no error. */
const NOT_THE_NODES =
  /^FailedAttachVolume|Unable to (attach or )?mount volumes|in use|being used|already (attach|exist)/i;

/** The same for a Warning Event about a pod that waits for its volumes or its sandbox. */
export function failureIn(event: KubeEvent, image: string, { patterns }: Settings): PodFailure | undefined {
  const { step, cause } = (event.warning && diagnosePodEvent(event, patterns)) || {};
  if (!step || !cause || (step === "mount" && NOT_THE_NODES.test(`${event.reason} ${event.message}`))) return undefined;
  const detail = scrub(summarize(event.message, undefined), 300);
  return mayBeTheNode(cause) ? { step, cause, detail, image, restarts: 0 } : undefined;
}

/** What a job's logs say of its crash on one node. If they blame one machine, the pods on the others are victims. */
export function crashKindOn(on: { step: string; node: string }, crash?: { kind: string; node?: string }) {
  if (on.step !== "crash" || !crash) return undefined;
  if (crash.node === on.node || !["node", "peer"].includes(crash.kind)) return crash.kind;
  return crash.kind === "node" && crash.node ? "peer" : "unclear";
}

/** Whether a pod has done its work, or is at it. */
export const works = (pod: Pod) =>
  pod.phase === "Succeeded" ||
  (pod.phase === "Running" &&
    pod.containers.every(
      ({ role, state }) =>
        role !== "main" || state.is === "running" || (state.is === "terminated" && !state.run.exitCode),
    ));

/** Why a pod's node ended it, if it did: it refused the pod, shut down or went away. */
export function endedByNode(pod: Pod): string | undefined {
  const byNode =
    /^(UnexpectedAdmissionError|Shutdown|NodeShutdown|Terminated|NodeLost|NodeAffinity|OutOf.+)$/.test(pod.reason) ||
    (pod.reason === "Evicted" && /^(The node|Pod was rejected)/.test(pod.message));
  return pod.phase === "Failed" && byNode ? scrub(`${pod.reason}: ${pod.message}`) : undefined;
}
