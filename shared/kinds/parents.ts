import * as z from "zod";
import { metadataSchema, text, timeOf } from "../kubernetes/objects/meta.ts";
import { defineKind } from "./define.ts";

/** Kinds that are never written, and are read only for the modes and deadlines that their jobs inherit. */
export const parentKinds = [
  { apiVersion: "batch/v1", kind: "CronJob", plural: "cronjobs" },
  { apiVersion: "kubeflow.org/v1beta1", kind: "Experiment", plural: "experiments" },
].map((resource) =>
  defineKind({
    resource,
    level: "parent",
    writes: [],
    schema: z.object({
      metadata: metadataSchema,
      spec: z.object({ concurrencyPolicy: text }).nullish(),
      status: z.object({ lastSuccessfulTime: text }).nullish(),
    }),
    read: ({ spec, status }) => ({
      state: { is: "active" },
      runsOneJobAtATime: spec?.concurrencyPolicy === "Forbid",
      lastSucceededAt: timeOf(status?.lastSuccessfulTime),
    }),
  }),
);
