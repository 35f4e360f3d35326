import * as z from "zod";
import { count, flag, metadataSchema, text } from "./meta.ts";

/** Only its presence matters. A probe's command and headers may be private. */
const probeSchema = z.object({ periodSeconds: count }).nullish();

const containerSchema = z.object({
  name: z.string(),
  image: text,
  restartPolicy: text,
  livenessProbe: probeSchema,
  readinessProbe: probeSchema,
  resources: z.object({ limits: z.record(z.string(), z.union([z.string(), z.number()])).nullish() }).nullish(),
});

const stateSchema = z.object({
  waiting: z.object({ reason: text, message: text }).nullish(),
  running: z.object({ startedAt: text }).nullish(),
  terminated: z.object({ exitCode: count, reason: text, message: text, startedAt: text, finishedAt: text }).nullish(),
});

const statusSchema = z.object({
  name: z.string(),
  restartCount: count,
  ready: flag,
  started: flag,
  state: stateSchema.nullish(),
  lastState: stateSchema.nullish(),
});

/** All that unstick reads of a pod. Parsing drops the rest: env, args, commands, volumes, managedFields. */
export const podSchema = z.object({
  metadata: metadataSchema,
  spec: z.object({
    nodeName: text,
    restartPolicy: text,
    schedulingGates: z.array(z.object({ name: z.string() })).nullish(),
    readinessGates: z.array(z.object({ conditionType: z.string() })).nullish(),
    resourceClaims: z
      .array(z.object({ name: z.string(), resourceClaimName: text, resourceClaimTemplateName: text }))
      .nullish(),
    initContainers: z.array(containerSchema).nullish(),
    containers: z.array(containerSchema),
  }),
  status: z
    .object({
      phase: text,
      startTime: text,
      reason: text,
      message: text,
      conditions: z
        .array(z.object({ type: z.string(), status: text, reason: text, message: text, lastTransitionTime: text }))
        .nullish(),
      initContainerStatuses: z.array(statusSchema).nullish(),
      containerStatuses: z.array(statusSchema).nullish(),
      resourceClaimStatuses: z.array(z.object({ name: z.string(), resourceClaimName: text })).nullish(),
    })
    .nullish(),
});

export type RawPod = z.infer<typeof podSchema>;
export type RawContainer = z.infer<typeof containerSchema>;
export type RawState = z.infer<typeof stateSchema>;
export type RawStatus = z.infer<typeof statusSchema>;
