import * as z from "zod";
import { affinitySchema, type NodeTerm } from "../kubernetes/objects/placement.ts";

/** All that unstick reads of a pod template. */
export const podTemplateSchema = z.object({ spec: z.object({ affinity: affinitySchema }).nullish() }).nullish();

/** A pod template whose node affinity may change while its job is suspended. */
export interface PodTemplate {
  /** Where it is in the job, as in `["spec", "template"]`. */
  path: string[];
  /** Its required node affinity. One term must hold, if there is any. */
  terms: NodeTerm[];
}

export function podTemplateAt(path: string[], template: z.infer<typeof podTemplateSchema>): PodTemplate {
  const required = template?.spec?.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
  return { path, terms: required?.nodeSelectorTerms ?? [] };
}
