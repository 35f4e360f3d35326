import { clip } from "../../kubernetes/objects/privacy.ts";
import type { Pattern } from "../../policy/schema.ts";
import { fitsWildcard } from "../../policy/wildcard.ts";
import type { Cause } from "../causes.ts";
import { CREATE_PATTERNS, SCHEDULE_PATTERNS } from "./admission.ts";
import { CONTAINER_PATTERNS, SANDBOX_PATTERNS } from "./container.ts";
import { LONGEST_MESSAGE, mask } from "./mask.ts";
import { PULL_PATTERNS } from "./pull.ts";
import { MOUNT_PATTERNS } from "./volume.ts";

/** The steps between a job's admission and its running container, each with the wordings of its failures. */
export const PATTERNS = {
  create: CREATE_PATTERNS,
  schedule: SCHEDULE_PATTERNS,
  mount: MOUNT_PATTERNS,
  sandbox: SANDBOX_PATTERNS,
  pull: PULL_PATTERNS,
  container: CONTAINER_PATTERNS,
};
export type Step = keyof typeof PATTERNS;

export interface Diagnosis {
  step: Step;
  rule: string;
  cause: Cause;
}

interface Signal {
  reason: string;
  message: string;
}

const CONTAINER_STEPS: [RegExp, Step][] = [
  [/^(ErrImage\w+|Image\w+|InvalidImageName|RegistryUnavailable|SignatureValidationFailed)$/, "pull"],
  [/^((Create|Run)Container\w*Error|Pre(Create|Start)HookError|StartError|ContainerCannotRun)$/, "container"],
];

const POD_EVENT_STEPS: [RegExp, Step][] = [
  [/^Failed(Mount|AttachVolume|MapVolume)$/, "mount"],
  [/^(Failed(CreatePodSandBox|CreatePodContainer|PrepareDynamicResources)|NetworkNotReady)$/, "sandbox"],
];

const stepOf = (table: [RegExp, Step][], reason: string) => table.find(([reasons]) => reasons.test(reason))?.[1];

export function diagnose(step: Step, signal: Signal, patterns: Pattern[]): Diagnosis {
  const site = bySitePattern(step, signal, patterns);
  if (site) return site;
  const text = mask(signal.message);
  for (const { id, cause, reason = signal.reason, says, quotes } of PATTERNS[step]) {
    if (
      reason === signal.reason &&
      (says?.test(text) ?? true) &&
      (quotes?.test(clip(signal.message, LONGEST_MESSAGE)) ?? true)
    )
      return { step, rule: id, cause };
  }
  throw new Error(`The rules for ${step} must end with one that fits any message`);
}

/** A container's waiting reason, or the runtime's error from a run that never began. */
export function diagnoseContainer(signal: Signal, patterns: Pattern[]): Diagnosis | undefined {
  if (/^(|ContainerCreating|PodInitializing|CrashLoopBackOff)$/.test(signal.reason)) return undefined;
  const step = stepOf(CONTAINER_STEPS, signal.reason);
  return step ? diagnose(step, signal, patterns) : bySitePattern("container", signal, patterns);
}

/** A Warning Event about problem that shows in no status. */
export function diagnosePodEvent(signal: Signal, patterns: Pattern[]): Diagnosis | undefined {
  const step = stepOf(POD_EVENT_STEPS, signal.reason);
  return step ? diagnose(step, signal, patterns) : bySitePattern("sandbox", signal, patterns);
}

export function diagnoseJobEvent(signal: Signal, patterns: Pattern[]): Diagnosis | undefined {
  // MPIJob v1 pairs each refusal with this FailedCreatePod, which says nothing and would hide it.
  if (signal.message.startsWith("Created worker pod:")) return undefined;
  const refused =
    /^(Failed(To)?Create(\w*(Pods?|Job|Cluster))?|JobCreationFailed)$/.test(signal.reason) ||
    /^(worker|launcher) pod created failed/.test(signal.message);
  return refused ? diagnose("create", signal, patterns) : undefined;
}

/** Before Kubernetes 1.32 a back-off names the image and not the error. */
export const isBareBackOff = ({ reason, message }: Signal) =>
  reason === "ImagePullBackOff" && /^(Back-off pulling image "[^"]*")?$/.test(message);

function bySitePattern(step: Step, signal: Signal, patterns: Pattern[]): Diagnosis | undefined {
  if (patterns.length === 0) return undefined;
  const text = clip(signal.message, LONGEST_MESSAGE).toLowerCase();
  const found = patterns.find(
    ({ reason = signal.reason, message = "" }) =>
      // The kubelet flips between these two reasons for one and the same failure.
      reason.replace("ImagePullBackOff", "ErrImagePull") ===
        signal.reason.replace("ImagePullBackOff", "ErrImagePull") && fitsWildcard(`*${message.toLowerCase()}*`, text),
  );
  return found && { step, rule: `the site's pattern "${found.message ?? found.reason}"`, cause: found.cause };
}
