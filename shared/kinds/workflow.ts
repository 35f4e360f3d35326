import * as z from "zod";
import { flag, type Meta, metadataSchema, text, timeOf } from "../kubernetes/objects/meta.ts";
import { defineKind, replicaAt, unsafe } from "./define.ts";
import type { Expectation, JobState } from "./job.ts";
import { failureWithoutMessage, readSignature } from "./signature.ts";

const resource = { apiVersion: "argoproj.io/v1alpha1", kind: "Workflow", plural: "workflows" };

/** Argo writes a stopped Workflow's message itself, so our message goes here. */
const FAILURE = "unstick.dev/failure";

/** A message may hold a step's output, so only this prefix is kept. */
const beginning = (words: string) => text.transform((message) => (message?.startsWith(words) ? words : undefined));

const schema = z.object({
  metadata: metadataSchema,
  spec: z.object({ suspend: flag, shutdown: text }),
  status: z
    .object({
      phase: text,
      message: beginning("Waiting for a PVC"),
      startedAt: text,
      finishedAt: text,
      nodes: z
        .record(
          z.string(),
          z.object({
            type: text,
            phase: text,
            message: beginning("Backoff for"),
            synchronizationStatus: z.object({ waiting: text }).nullish(),
          }),
        )
        .nullish(),
      compressedNodes: text.transform((packed) => packed && "omitted"),
      offloadNodeStatusVersion: text,
    })
    .nullish(),
});

export const workflow = defineKind({
  resource,
  schema,
  editsSpec: true,
  writes: [{ resource, verbs: ["patch"] }],
  replicaOf: ({ meta }) => replicaAt(meta.annotations["workflows.argoproj.io/node-name"] ?? meta.name, undefined),
  read: (object, meta) => ({
    state: stateOf(object, meta),
    admittedAt: timeOf(object.status?.startedAt),
    expects: expectationOf(object),
    podLabels: { "workflows.argoproj.io/workflow": meta.name },
    // The step's retryStrategy handles a failed step.
    retryLimit: () => 0,
    // Stopping the Workflow would cut short the branches that are still working.
    tolerates: (_, remaining) => remaining.some((pod) => pod.phase !== "Succeeded"),
    canDelete: () => unsafe("Argo marks the step of a deleted pod as failed"),
    whyNotSuspended: () => "a suspended Workflow keeps its pods",
    fail: ({ message }) => ({
      verb: "patch",
      target: { resource, namespace: meta.namespace, name: meta.name },
      body: {
        metadata: { resourceVersion: meta.version, annotations: { [FAILURE]: message } },
        spec: { shutdown: "Terminate" },
      },
    }),
  }),
});

function expectationOf(object: z.infer<typeof schema>): Expectation {
  const steps = Object.values(object.status?.nodes ?? {}).filter(({ type }) => type === "Pod");
  return {
    waitsFor: waitOf(object),
    // Argo leaves a Workflow Pending for a lock, a limit on parallelism, or a claim that it cannot create.
    queued: object.status?.phase === "Pending" && !object.status.message,
    pods: steps.filter(({ phase }) => phase === "Running").length,
    refills: true,
    // A step that has not started is work still to do. Pods that are done may have been collected.
    completions: steps.some(({ phase }) => phase === "Pending") ? Number.POSITIVE_INFINITY : 1,
  };
}

function waitOf({ status }: z.infer<typeof schema>): string | undefined {
  if (status?.compressedNodes || status?.offloadNodeStatusVersion) return "steps that its status does not show";
  const open = Object.values(status?.nodes ?? {}).filter(({ phase }) => phase === "Running" || phase === "Pending");
  if (open.some(({ synchronizationStatus }) => synchronizationStatus?.waiting)) return "a lock";
  if (open.some(({ type }) => type === "Suspend")) return "a suspend step to be resumed";
  return open.some(({ type, message }) => type === "Retry" && message) ? "a retry's back-off" : undefined;
}

function stateOf({ spec, status }: z.infer<typeof schema>, meta: Meta): JobState {
  const finishedAt = timeOf(status?.finishedAt);
  // `argo retry` clears the shutdown and leaves the annotation.
  const ours = spec.shutdown === "Terminate" ? meta.annotations[FAILURE] : undefined;
  if (ours && readSignature(ours)) return failureWithoutMessage("Failed", ours, finishedAt);
  if (status?.phase === "Failed" || status?.phase === "Error")
    return failureWithoutMessage(status.phase, "", finishedAt);
  if (status?.phase === "Succeeded") return { is: "succeeded" };
  if (spec.shutdown) return { is: "ending" };
  return { is: spec.suspend ? "suspended" : "active" };
}
