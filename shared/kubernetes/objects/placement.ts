import * as z from "zod";
import { labelsSchema, text } from "./meta.ts";
import { parserOf } from "./parser.ts";
import type { Pod } from "./pod.ts";
import { podFrom } from "./pod.ts";
import { needsFields, needsOf } from "./pod-needs.ts";
import { podSchema } from "./pod-schema.ts";
import type { Amounts } from "./quantity.ts";
import { amountsOf, quantitiesSchema } from "./quantity.ts";

const requirementSchema = z.object({ key: z.string(), operator: z.string(), values: z.array(z.string()).nullish() });
const termSchema = z.object({
  matchExpressions: z.array(requirementSchema).nullish(),
  matchFields: z.array(requirementSchema).nullish(),
});
const requiredSchema = z.object({ nodeSelectorTerms: z.array(termSchema) }).nullish();
export const affinitySchema = z
  .object({ nodeAffinity: z.object({ requiredDuringSchedulingIgnoredDuringExecution: requiredSchema }).nullish() })
  .nullish();
const tolerationSchema = z.object({ key: text, operator: text, value: text, effect: text });
const resourcesSchema = z.object({ requests: quantitiesSchema, limits: quantitiesSchema }).nullish();
const containerSchema = podSchema.shape.spec.shape.containers.element.extend({ resources: resourcesSchema });

/** A pod with its scheduling constraints. The exporter parses those only for an unschedulable pod. */
export const wholePodSchema = podSchema.extend({
  spec: podSchema.shape.spec.extend({
    initContainers: z.array(containerSchema).nullish(),
    containers: z.array(containerSchema),
    resources: resourcesSchema,
    overhead: quantitiesSchema,
    nodeSelector: labelsSchema,
    tolerations: z.array(tolerationSchema).nullish(),
    affinity: affinitySchema,
    ...needsFields,
  }),
});
export const podSpecSchema = wholePodSchema.shape.spec;

export type Requirement = z.infer<typeof requirementSchema>;
export type NodeTerm = z.infer<typeof termSchema>;

/** What a pod asks of a node. */
export interface Placement {
  requests: Amounts;
  /** Its nodeSelector. All must hold. */
  selector: Requirement[];
  /** Its required node affinity. One term must hold, if there is any. */
  terms: NodeTerm[];
  tolerations: z.infer<typeof tolerationSchema>[];
}

const parseWhole = parserOf(wholePodSchema);

export function parseWholePod(object: unknown): Pod {
  const whole = parseWhole(object);
  return { ...podFrom(whole), placement: placementOf(whole.spec), needs: needsOf(whole) };
}

export function placementOf(spec: z.infer<typeof podSpecSchema>): Placement {
  return {
    requests: requestsOf(spec),
    selector: Object.entries(spec.nodeSelector ?? {}).map(([key, value]) => ({ key, operator: "In", values: [value] })),
    terms: spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms ?? [],
    tolerations: spec.tolerations ?? [],
  };
}

const merge = (combine: (a: number, b: number) => number) => (a: Amounts, b: Amounts) =>
  Object.fromEntries(Object.keys({ ...a, ...b }).map((name) => [name, combine(a[name] ?? 0, b[name] ?? 0)]));
const sum = merge((a, b) => a + b);
const most = merge(Math.max);

/** As the scheduler counts: an init container runs beside the sidecars that come before it, and nothing else. */
function requestsOf(spec: z.infer<typeof wholePodSchema>["spec"]): Amounts {
  const own = ({ resources }: z.infer<typeof containerSchema>) =>
    amountsOf({ ...resources?.limits, ...resources?.requests });
  let sidecars: Amounts = {};
  let initPeak: Amounts = {};
  for (const container of spec.initContainers ?? []) {
    if (container.restartPolicy === "Always") sidecars = sum(sidecars, own(container));
    else initPeak = most(initPeak, sum(sidecars, own(container)));
  }
  const containers = most(spec.containers.map(own).reduce(sum, sidecars), initPeak);
  return sum({ ...containers, ...amountsOf(spec.resources?.requests) }, amountsOf(spec.overhead));
}
