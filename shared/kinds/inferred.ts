// Every pod that is meant to end belongs to a job. Where no kind is known for it, the job is its owner or the pod itself.

import QuickLRU from "quick-lru";
import * as z from "zod";
import { metadataSchema, type Owner } from "../kubernetes/objects/meta.ts";
import type { Pod } from "../kubernetes/objects/pod.ts";
import { hasEnded } from "../kubernetes/objects/pod-facts.ts";
import { PODS, type Write } from "../kubernetes/objects/resource.ts";
import { defineKind, unknownLimit } from "./define.ts";
import type { Expectation, Failure, Job, JobState, Kind } from "./job.ts";
import { type Declarations, kindOf } from "./registry.ts";
import { readSignature } from "./signature.ts";

/** A pod's own status has no room for our signature. */
export const FAILED = "unstick.dev/failed";

export const SERVICE_KINDS = new Set(["ReplicaSet", "DaemonSet", "StatefulSet", "Node"]);

export const isPod = ({ apiVersion, kind }: Pick<Owner, "apiVersion" | "kind">) =>
  kind === PODS.kind && apiVersion === PODS.apiVersion;

/** Home-made operators often leave out `controller: true`. The built-in kinds never do. */
export const ownerOfPod = ({ meta: { owner, firstOwner } }: Pod) =>
  owner ?? (firstOwner && !kindOf(firstOwner) ? firstOwner : undefined);

function isService({ restartPolicy, probed, gpus }: Pod, owner: Owner | undefined): boolean {
  if (restartPolicy === "Always") return true;
  if (!owner || isPod(owner)) return false;
  // Some operators, such as Longhorn's, restart their daemons themselves. Probes tell a server from a task.
  return SERVICE_KINDS.has(owner.kind) || (probed && gpus === 0);
}

/** Undefined for a service's pod, and for one of a known kind. */
export function inferredJobOf(pod: Pod, policy: Declarations): Owner | undefined {
  const owner = ownerOfPod(pod);
  if (isService(pod, owner) || (owner && kindOf(owner, policy))) return undefined;
  return owner ?? { apiVersion: PODS.apiVersion, kind: PODS.kind, name: pod.meta.name, uid: pod.meta.uid };
}

export const ANY_NUMBER_OF_PODS: Expectation = { queued: true };

const define = (resource: Kind["resource"], traits: Pick<Kind, "writes" | "editsSpec">) =>
  defineKind({
    resource,
    origin: "inferred",
    ...traits,
    schema: z.object({ metadata: metadataSchema }),
    read: () => ({ state: { is: "active" }, expects: ANY_NUMBER_OF_PODS, retryLimit: unknownLimit }),
  });

export const barePod = define(PODS, { editsSpec: true, writes: [{ resource: PODS, verbs: ["patch"] }] });

/** Bounded, because an owner reference can name any kind at all. */
const inferred = new QuickLRU<string, Kind>({ maxSize: 1000 });

export function inferKind({ apiVersion, kind }: Pick<Owner, "apiVersion" | "kind">): Kind {
  if (isPod({ apiVersion, kind })) return barePod;
  const key = `${apiVersion}/${kind}`;
  const known = inferred.get(key) ?? define({ apiVersion, kind, plural: "" }, { editsSpec: false, writes: [] });
  inferred.set(key, known);
  return known;
}

/** The job that these pods make up. Its labels and annotations are those of its primary pod. Undefined if there is none. */
export function inferJob(owner: Owner, pods: Pod[]): Job | undefined {
  const itself = pods.find(({ meta }) => meta.uid === owner.uid);
  const newest = pods.toSorted((a, b) => b.meta.createdAt - a.meta.createdAt);
  const pod = itself ?? newest.find((one) => !hasEnded(one)) ?? newest[0];
  if (!pod) return undefined;
  const { namespace, labels, annotations } = pod.meta;
  const job = inferKind(owner).parse({
    metadata: { name: owner.name, uid: owner.uid, namespace, labels, annotations },
  });
  const whyNotFailed = whyNotEnded(owner, pod, pods);
  const state = itself?.meta.deletedAt !== undefined && !hasEnded(itself) ? ({ is: "ending" } as const) : stateOf(pod);
  return { ...job, state, whyNotFailed, fail: (failure) => (whyNotFailed ? undefined : deadlineFor(pod, failure)) };
}

function stateOf(pod: Pod): JobState {
  if (pod.phase === "Succeeded") return { is: "succeeded" };
  const message = pod.meta.annotations[FAILED] ?? "";
  const ours = readSignature(message);
  if (ours) return { is: "failed", reason: "DeadlineExceeded", message, at: undefined };
  if (pod.phase !== "Failed") return { is: "active" };
  return { is: "failed", reason: pod.reason || "PodFailed", message: pod.message, at: undefined };
}

function whyNotEnded(owner: Owner, pod: Pod, pods: Pod[]): string | undefined {
  if (!isPod(owner)) return `the policy's kinds do not say how to fail this ${owner.kind}`;
  if (pod.meta.uid !== owner.uid || pods.length > 1) return "its pods are another pod's to manage";
  if (pod.meta.firstOwner) return `it belongs to a ${pod.meta.firstOwner.kind}`;
  return pod.node ? undefined : "no kubelet has the pod, so a deadline would not end it";
}

/**
 * The kubelet fails a pod that is past its deadline, and engines take that as an ordinary failure. A deleted pod they
 * may make again, or wait for without end.
 */
function deadlineFor({ meta: { namespace, name, version } }: Pod, { message }: Failure): Write {
  const metadata = { resourceVersion: version, annotations: { [FAILED]: message } };
  return {
    verb: "patch",
    target: { resource: PODS, namespace, name },
    body: { metadata, spec: { activeDeadlineSeconds: 1 } },
  };
}
