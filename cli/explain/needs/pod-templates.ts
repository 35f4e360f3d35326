import * as z from "zod";
import { isObject } from "../../../shared/files/lists.ts";
import { labelsSchema } from "../../../shared/kubernetes/objects/meta.ts";
import { fieldsOf, hasPlaceholder } from "./references.ts";

const named = z.looseObject({ name: z.string() });
const container = named.extend({ image: z.string() });

/** Some operators take a part of a pod and fill in the rest. Such a part cannot be tried by itself. */
const wholeTemplateSchema = z.object({
  metadata: z.object({ labels: labelsSchema, annotations: labelsSchema }).nullish().catch(undefined),
  spec: z.looseObject({ containers: z.array(container).min(1), volumes: z.array(named).nullish() }),
});

export type PodTemplate = z.infer<typeof wholeTemplateSchema> & {
  /** Tells it from the job's other templates, as in "Worker". Empty for the only one. */
  role: string;
};

/** The pods of a job, as far as its own spec gives them whole. A Pod is its own template. */
export function podTemplatesIn({ metadata, spec }: Record<string, unknown>): PodTemplate[] {
  const roles = new Map<unknown, string>();
  const templates: PodTemplate[] = [];
  // A JobSet mounts the claims that it makes itself without listing them as volumes.
  const claims = [...fieldsOf(spec)].flatMap(([key, value]) =>
    key === "volumeClaimPolicies" ? claimNames(value) : [],
  );
  for (const [key, value, holder] of fieldsOf({ job: { metadata, spec } })) {
    // The nearest name on the way down: a key such as "Worker", or the name of a task or a group.
    const ownName = [holder.name, holder.groupName].find((name) => typeof name === "string");
    const role = /^(job|spec|template|jobTemplate)$/.test(key) ? (ownName ?? roles.get(holder) ?? "") : key;
    for (const child of [value].flat()) if (isObject(child)) roles.set(child, role);
    const template = key === "spec" && wholeTemplateSchema.safeParse(holder).data;
    if (!template || hasPlaceholder(JSON.stringify(template.spec.containers.map(({ image }) => image)))) continue;
    const volumes = [...(template.spec.volumes ?? []), ...claims.map((name) => ({ name, emptyDir: {} }))];
    templates.push({ ...template, spec: { ...template.spec, volumes }, role });
  }
  return templates.length === 1 ? templates.map((only) => ({ ...only, role: "" })) : templates;
}

const policiesSchema = z.array(z.object({ templates: z.array(z.object({ metadata: named })) })).catch([]);

const claimNames = (policies: unknown) =>
  policiesSchema.parse(policies).flatMap(({ templates }) => templates.map(({ metadata }) => metadata.name));
