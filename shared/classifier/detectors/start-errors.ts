import type { KubeEvent } from "../../kubernetes/objects/kube-event.ts";
import type { Container, Pod } from "../../kubernetes/objects/pod.ts";
import { hasStarted, isLive, latestRun, neverRan } from "../../kubernetes/objects/pod-facts.ts";
import { programIn, scrub } from "../../kubernetes/objects/privacy.ts";
import type { Settings } from "../../policy/settings.ts";
import { LONGEST_BACK_OFF } from "../back-off.ts";
import { CAUSES, isCause } from "../causes.ts";
import { concerning, lastTime, latest, STALE_EVENT } from "../events.ts";
import type { Facts } from "../facts.ts";
import type { Track } from "../memory.ts";
import { type Diagnosis, diagnose, diagnoseContainer, diagnosePodEvent, isBareBackOff } from "../messages/diagnose.ts";
import { summarize } from "../messages/summarize.ts";
import type { StartError } from "../symptom.ts";
import { aboutPod, objectNamedIn } from "../symptom.ts";
import type { Detector } from "./detector.ts";
import { triggerFor } from "./detector.ts";
import { shouldRun } from "./lingering.ts";

/** What a container's status says went wrong before its process began. */
export function startSignal(container: Container): { reason: string; message: string } | undefined {
  const { state } = container;
  if (state.is === "running") return undefined;
  if (state.is === "waiting" && state.reason !== "CrashLoopBackOff") return state;
  const run = latestRun(container);
  return run && neverRan(run) ? run : undefined;
}

/** Whether a pod is at a step whose failures show only in Events. */
export const awaitsSandbox = (pod: Pod) =>
  pod.node !== undefined &&
  pod.sandboxReadyAt === undefined &&
  pod.containers.every(
    (container) =>
      !hasStarted(container) &&
      /^(|ContainerCreating|PodInitializing)$/.test(startSignal(container)?.reason ?? "other"),
  );

export function diagnoseStatus(container: Container, { patterns }: Settings) {
  const signal = startSignal(container);
  const diagnosis = signal && diagnoseContainer(signal, patterns);
  return signal && diagnosis && { signal, diagnosis };
}

/** A virtual node's provider has failed to make the pod, and leaves it Pending. */
const providerFailed = (pod: Pod) => isLive(pod) && pod.reason === "ProviderFailed";

const MAX_PODS = 6;

/** Errors that keep a pod, or one of its containers, from starting. */
export const startErrors: Detector = {
  name: "start-errors",
  trigger(pod, context) {
    if (providerFailed(pod)) return triggerFor("PodNeedsRecreating", context);
    const errors = pod.containers.flatMap((container) => diagnoseStatus(container, context.settings) ?? []);
    if (!errors[0] || !shouldRun(pod, context.settings)) return undefined;
    return {
      ...triggerFor(errors[0].diagnosis.cause, context),
      key: `error ${errors.map(({ diagnosis }) => diagnosis.cause)}`,
      continues: errors.some(({ signal }) => isBareBackOff(signal)) ? "error" : undefined,
    };
  },

  /** Pods whose status does not say what is wrong. Once an action is due, the culprits too: they may show progress. */
  needs({ pods }, { tracked, suspects, due }) {
    const culprits = tracked.slice(0, MAX_PODS / 2);
    // Leave room for what the exporter has seen since the last check.
    const order = [...culprits, ...suspects.filter((uid) => !tracked.includes(uid)), ...tracked];
    const priority = (uid: string) => (order.includes(uid) ? order.indexOf(uid) : order.length);
    const unexplained = (pod: Pod) =>
      awaitsSandbox(pod) || pod.containers.map(startSignal).some((signal) => signal && isBareBackOff(signal));
    return pods
      .filter((pod) => isLive(pod) && (unexplained(pod) || (due && culprits.includes(pod.meta.uid))))
      .map(({ meta }) => meta.uid)
      .sort((a, b) => priority(a) - priority(b))
      .slice(0, MAX_PODS);
  },

  detect: (facts) =>
    facts.pods
      .filter((pod) => shouldRun(pod, facts.settings))
      .flatMap((pod) =>
        providerFailed(pod)
          ? providerError(facts, pod)
          : awaitsSandbox(pod)
            ? (sandboxError(facts, pod) ?? [])
            : pod.containers.flatMap((container) => containerError(facts, pod, container) ?? []),
      ),
};

function described(pod: Pod, diagnosis: Diagnosis, message: string, image?: string) {
  const missesObject = CAUSES[diagnosis.cause].class === "missing" && diagnosis.step !== "pull";
  return {
    type: "startError" as const,
    ...diagnosis,
    detail: scrub(summarize(message, diagnosis.step === "pull" ? image : undefined)),
    ...(diagnosis.cause === "CommandNotFound" && { program: programIn(message) }),
    ...(missesObject && { subject: objectNamedIn(message, pod.meta.namespace) }),
  };
}

function providerError(facts: Facts, pod: Pod): StartError {
  const diagnosis = { step: "sandbox", rule: "provider-failed", cause: "PodNeedsRecreating" } as const;
  return { ...aboutPod(facts, pod), ...described(pod, diagnosis, `${pod.reason}: ${pod.message}`) };
}

function containerError(facts: Facts, pod: Pod, container: Container): StartError | undefined {
  const { signal, diagnosis } = diagnoseStatus(container, facts.settings) ?? {};
  if (!signal || !diagnosis) return undefined;
  // A pod that does not restart its containers is about to fail, and its owner will then retry.
  if (container.state.is === "terminated" && pod.restartPolicy === "Never" && container.role !== "sidecar")
    return undefined;

  const about = aboutPod(facts, pod, container);
  const events = facts.events.get(pod.meta.uid);
  const symptom = { ...about, ...described(pod, diagnosis, signal.message || signal.reason, container.image) };
  if (diagnosis.step !== "pull") return symptom;

  const track = facts.tracks.get(about.key);
  const pulling = { ...symptom, churn: lastPodChange(pod, track, facts.now) };
  if (!isBareBackOff(signal)) return pulling;

  // The cause persists through the back-off: take it from the last failure that we saw, in a status or an Event.
  const failure = lastPullFailure(events ?? [], container);
  const known = track?.step === "pull" && track.rule !== "pull-other" ? track : undefined;
  if (known && isCause(known.cause) && known.since >= (failure?.lastAt ?? 0))
    return { ...pulling, rule: known.rule, cause: known.cause, detail: known.detail };
  if (!failure) return pulling;
  const message = failure.message.replace(/^Failed to pull image "[^"]*": /, "");
  const earlier = diagnose("pull", { reason: "ErrImagePull", message }, facts.settings.patterns);
  return { ...pulling, ...described(pod, earlier, message, container.image) };
}

/** The kubelet writes no status during a pull, so a pod that changed between two checks has ended one. */
function lastPodChange(pod: Pod, track: Track | undefined, now: number): NonNullable<Track["churn"]> {
  const { version } = pod.meta;
  return track?.churn?.version === version ? track.churn : { version, after: track?.seenAt, by: now };
}

function lastPullFailure(events: KubeEvent[], container: Container): KubeEvent | undefined {
  return latest(concerning(events, container), ({ message }) =>
    message.startsWith(`Failed to pull image "${container.image}"`),
  );
}

function sandboxError(facts: Facts, pod: Pod): StartError | undefined {
  const about = aboutPod(facts, pod);
  const events = facts.events.get(pod.meta.uid);
  if (!events) {
    const track = facts.tracks.get(about.key);
    if (track?.step !== "mount" && track?.step !== "sandbox") return undefined;
    const { step, rule, cause, detail } = track;
    return isCause(cause) ? { type: "startError", ...about, step, rule, cause, detail } : undefined;
  }

  const progressAt = Math.max(lastTime(events, /^(Pulling|Pulled|Created|Started)$/), facts.now - STALE_EVENT);
  const attachedAt = lastTime(events, /^SuccessfulAttachVolume$/);
  const failures = events
    .filter(({ warning, reason, lastAt }) => warning && lastAt > (reason === "FailedAttachVolume" ? attachedAt : 0))
    .filter(({ lastAt }) => lastAt > progressAt)
    .flatMap((event) => {
      const diagnosis = diagnosePodEvent(event, facts.settings.patterns);
      return diagnosis ? [{ event, diagnosis }] : [];
    })
    .sort((a, b) => b.event.lastAt - a.event.lastAt);
  const [newest] = failures;
  if (!newest) return undefined;
  // Older kubelets follow each specific failure with a summary that only says "timed out".
  const { event, diagnosis } =
    failures.find(
      (other) =>
        other.diagnosis.step === newest.diagnosis.step &&
        other.event.lastAt > newest.event.lastAt - LONGEST_BACK_OFF &&
        !/^Unable to (attach or )?mount volumes.*(timed out|deadline exceeded|timeout expired)/s.test(
          other.event.message,
        ),
    ) ?? newest;
  return { ...about, ...described(pod, diagnosis, event.message), lastFailedAt: event.lastAt };
}
