import * as z from "zod";
import type { StringMap } from "./meta.ts";
import { flag, metadataSchema, text, timeOf } from "./meta.ts";
import { ACCELERATOR } from "./pod.ts";
import type { Amounts } from "./quantity.ts";
import { amountsOf, quantitiesSchema } from "./quantity.ts";
import type { Write } from "./resource.ts";
import { NODES } from "./resource.ts";

const taintSchema = z.object({ key: z.string(), value: text, effect: z.string(), timeAdded: text });
export type Taint = z.infer<typeof taintSchema>;

/** All that unstick reads of a node. Parsing drops the rest, above all the long list of images. */
export const nodeSchema = z.object({
  metadata: metadataSchema.omit({ annotations: true, ownerReferences: true }),
  spec: z.object({ unschedulable: flag, taints: z.array(taintSchema).nullish() }).nullish(),
  status: z
    .object({
      allocatable: quantitiesSchema,
      capacity: quantitiesSchema,
      conditions: z
        .array(z.object({ type: z.string(), status: text, reason: text, lastTransitionTime: text }))
        .nullish(),
    })
    .nullish(),
});

export interface Node {
  name: string;
  uid: string;
  version: string;
  createdAt: number;
  labels: StringMap;
  /** A cordon counts as a taint, as it does for the scheduler. */
  taints: Taint[];
  /** The taints exactly as in the node's spec. */
  specTaints: Taint[];
  allocatable: Amounts;
  gpus: number;
  /** The status of each condition, by its type. */
  conditions: StringMap;
  /** The node controller sets Ready to Unknown once a kubelet has been silent for about 50 seconds. */
  silent: boolean;
  readyChangedAt: number | undefined;
}

const CORDON = { key: "node.kubernetes.io/unschedulable", effect: "NoSchedule" };

export function parseNode(object: unknown): Node {
  const { metadata, spec, status } = nodeSchema.parse(object);
  const conditions = status?.conditions ?? [];
  const ready = conditions.find(({ type }) => type === "Ready");
  const specTaints = spec?.taints ?? [];
  // Allocatable devices dip while their plugin restarts. Their capacity does not.
  const devices = Object.entries(status?.capacity ?? {}).filter(([name]) => name.includes("/"));
  const allocatable = amountsOf({ ...status?.allocatable, ...Object.fromEntries(devices) });
  return {
    name: metadata.name,
    uid: metadata.uid,
    version: metadata.resourceVersion ?? "",
    createdAt: timeOf(metadata.creationTimestamp) ?? 0,
    labels: metadata.labels ?? {},
    taints: spec?.unschedulable ? [...specTaints, CORDON] : specTaints,
    specTaints,
    allocatable,
    gpus: Object.entries(allocatable).reduce((sum, [name, amount]) => sum + (ACCELERATOR.test(name) ? amount : 0), 0),
    conditions: Object.fromEntries(conditions.map(({ type, status }) => [type, status ?? ""])),
    silent: ready?.status === "Unknown",
    readyChangedAt: timeOf(ready?.lastTransitionTime),
  };
}

/** cluster-autoscaler leaves a taint with this prefix out of its node templates, and still counts the node as ready. */
export const QUARANTINE_TAINT = "status-taint.cluster-autoscaler.kubernetes.io/unstick";

export const isQuarantined = ({ taints }: Node) => taints.some(({ key }) => key === QUARANTINE_TAINT);

/** Sets or removes our taint. A patch replaces the list whole, so it is conditional on the version that was read. */
export function quarantineWrite({ name, version, specTaints }: Node, on: boolean): Write {
  const others = specTaints.filter(({ key }) => key !== QUARANTINE_TAINT);
  const taints = on ? [...others, { key: QUARANTINE_TAINT, effect: "NoSchedule" }] : others;
  const body = { metadata: { resourceVersion: version }, spec: { taints } };
  return { verb: "patch", target: { resource: NODES, name }, body };
}

/** Each kubelet renews the Lease of its node's name here, every ten seconds. */
export const HEARTBEAT_NAMESPACE = "kube-node-lease";

const leaseSchema = z.object({ spec: z.object({ renewTime: text }).nullish() });

/** By the node's own clock. */
export const parseHeartbeat = (lease: unknown) => timeOf(leaseSchema.parse(lease).spec?.renewTime);
