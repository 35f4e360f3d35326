import type { KubeEvent } from "../../kubernetes/objects/kube-event.ts";
import { latest } from "../events.ts";

/** A node group that cluster-autoscaler did not try may yet take the pod. */
const MAY_PASS =
  /max node group size|backoff|not ready for scale-up|max total nodes|limits? reached|exceed\w* (quota|limits)/i;

export interface AutoscalerWord {
  message: string;
  mayScaleUp: boolean;
}

/** The reasons of their Events that are no Warnings. */
export const AUTOSCALER_REASONS = ["TriggeredScaleUp", "NotTriggerScaleUp", "Nominated"];

/** Karpenter shares one reason with the scheduler. */
export const isFromKarpenter = ({ reason, message }: KubeEvent) =>
  reason === "Nominated" || (reason === "FailedScheduling" && message.startsWith("Failed to schedule pod"));

/**
 * What an autoscaler last said of a pod, and whether a node may yet be made for it. Karpenter's refusal is never final:
 * it leaves out a sold-out NodePool before it looks at the pod, and then finds the pod incompatible with the rest.
 */
export function autoscalerWord(events: KubeEvent[]): AutoscalerWord | undefined {
  const event = latest(
    events,
    (one) => [...AUTOSCALER_REASONS, "FailedScaleUp"].includes(one.reason) || isFromKarpenter(one),
  );
  if (!event) return undefined;
  const { reason, message } = event;
  const refuses = reason === "NotTriggerScaleUp" && /: *\d+ /.test(message);
  return { message, mayScaleUp: !refuses || MAY_PASS.test(message) };
}
