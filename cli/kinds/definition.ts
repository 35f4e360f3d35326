import * as z from "zod";
import { type ApiCluster, apiPath } from "../../shared/kubernetes/api/api-cluster.ts";
import { hasStatus } from "../../shared/kubernetes/api/cluster.ts";

const fieldSchema = z.object({
  type: z.string().optional(),
  enum: z.array(z.unknown()).optional(),
  get properties() {
    return z.record(z.string(), fieldSchema).optional();
  },
  additionalProperties: z.unknown().optional(),
  "x-kubernetes-preserve-unknown-fields": z.boolean().optional(),
  "x-kubernetes-group-version-kind": z.array(z.object({ kind: z.string() })).optional(),
});
export type Field = z.output<typeof fieldSchema>;

const openApiSchema = z.object({ components: z.object({ schemas: z.record(z.string(), fieldSchema) }) });
const resourcesSchema = z.object({
  resources: z.array(z.object({ name: z.string(), kind: z.string(), namespaced: z.boolean() })),
});

/** What a CRD says of its kind. */
export interface Definition {
  kind: string;
  plural: string;
  namespaced: boolean;
  hasStatus: boolean;
  /** Undefined while the API server has not published it. */
  schema: Field | undefined;
}

/** The kinds of one API version. Unlike the CRDs themselves, discovery and OpenAPI are open to every account. */
export async function readDefinitions({ transport }: ApiCluster, apiVersion: string): Promise<Definition[]> {
  const read = <T>(path: string, schema: z.ZodType<T>) =>
    transport.json({ method: "GET", path }).then(
      (body) => schema.safeParse(body).data,
      (error) => (hasStatus(error, 403, 404, 503) ? undefined : Promise.reject(error)),
    );
  const [list, openApi] = await Promise.all([
    read(apiPath(apiVersion), resourcesSchema),
    read(`/openapi/v3${apiPath(apiVersion)}`, openApiSchema),
  ]);
  const resources = list?.resources ?? [];
  const schemas = Object.values(openApi?.components.schemas ?? {});
  return resources
    .filter(({ name }) => !name.includes("/"))
    .map(({ name, kind, namespaced }) => ({
      kind,
      plural: name,
      namespaced,
      hasStatus: resources.some((other) => other.name === `${name}/status`),
      schema: schemas.find((schema) => schema["x-kubernetes-group-version-kind"]?.[0]?.kind === kind),
    }));
}

/** Undefined for a field that the API server would drop. Empty where the schema allows anything. */
export function fieldAt(schema: Field, [key, ...rest]: string[]): Field | undefined {
  if (key === undefined) return schema;
  if (schema.properties && Object.hasOwn(schema.properties, key)) return fieldAt(schema.properties[key] ?? {}, rest);
  return schema["x-kubernetes-preserve-unknown-fields"] || schema.additionalProperties ? {} : undefined;
}
