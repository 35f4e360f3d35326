import * as z from "zod";
import { count, metadataSchema, text, timeOf } from "./meta.ts";

export const kubeEventSchema = z.object({
  metadata: metadataSchema,
  involvedObject: z.object({ apiVersion: text, kind: text, namespace: text, name: text, uid: text, fieldPath: text }),
  type: text,
  reason: text,
  message: text,
  count,
  firstTimestamp: text,
  lastTimestamp: text,
  eventTime: text,
  series: z.object({ count, lastObservedTime: text }).nullish(),
});

/** A Kubernetes Event, as opposed to a CloudEvent. */
export interface KubeEvent {
  /** The UID of the object that it is about. */
  about: string;
  container: string | undefined;
  warning: boolean;
  /** Whether unstick wrote it. On a bare pod, unstick's Events are mixed with the kubelet's, and quote them. */
  isOurs?: boolean;
  reason: string;
  message: string;
  /** When the API server stored it. The other times are by the clock of whoever sent it. */
  createdAt?: number;
  firstAt: number;
  lastAt: number;
}

export function parseKubeEvent(object: unknown): KubeEvent {
  const event = kubeEventSchema.parse(object);
  // The scheduler leaves firstTimestamp and lastTimestamp null, and uses eventTime and series.
  const firstAt =
    timeOf(event.firstTimestamp) ?? timeOf(event.eventTime) ?? timeOf(event.metadata.creationTimestamp) ?? 0;
  return {
    about: event.involvedObject.uid ?? "",
    container: /\{(.+)\}$/.exec(event.involvedObject.fieldPath ?? "")?.[1],
    warning: event.type === "Warning",
    isOurs: /^unstick\.[\da-f]{24}$/.test(event.metadata.name),
    reason: event.reason ?? "",
    message: event.message ?? "",
    createdAt: timeOf(event.metadata.creationTimestamp),
    firstAt,
    lastAt: timeOf(event.series?.lastObservedTime) ?? timeOf(event.lastTimestamp) ?? firstAt,
  };
}
