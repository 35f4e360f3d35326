import type { Declaration, StateTest } from "../../shared/kinds/declaration.ts";
import { type Definition, type Field, fieldAt } from "./definition.ts";

/** Each way in which a declaration does not fit the kinds that the cluster serves in its API version. */
export function mismatchesOf(declaration: Declaration, served: Definition[]): string[] {
  const { apiVersion, kind, resource } = declaration;
  if (served.length === 0) return [`the cluster does not serve ${apiVersion}`];
  const definition = served.find((one) => one.kind === kind);
  const kinds = served.map((one) => one.kind).sort();
  if (!definition) return [`${apiVersion} has no such kind, only ${kinds.join(", ")}`];
  const { plural, namespaced, hasStatus, schema } = definition;
  return [
    plural !== resource && `its resource is ${plural}, not ${resource}`,
    !namespaced && "it is cluster-scoped, and a job must be in a namespace",
    !hasStatus && "its CRD has no status subresource, through which unstick would fail it",
    ...(["succeeded", "failed", "suspended"] as const).map((state) => {
      const test = declaration[state];
      const mismatch = test && schema && mismatchOfTest(test, schema);
      return mismatch && `${state}: ${mismatch}`;
    }),
  ].filter((mismatch) => typeof mismatch === "string");
}

function mismatchOfTest(
  { field: path = "status.conditions", in: values }: StateTest,
  schema: Field,
): string | undefined {
  const keys = path.split(".");
  const field = fieldAt(schema, keys);
  if (!field) {
    const siblings = Object.keys(fieldAt(schema, keys.slice(0, -1))?.properties ?? {});
    return `its CRD has no ${path}${siblings.length > 0 ? `, only ${siblings.join(", ")}` : ""}`;
  }
  const type = field.type === "integer" ? "number" : field.type;
  if (!values) return type && type !== "array" ? `${path} is not a list` : undefined;
  const wrong = values.find((value) => (field.enum ? !field.enum.includes(value) : type && typeof value !== type));
  if (wrong === undefined) return undefined;
  const allowed = field.enum
    ? `one of ${field.enum.map((value) => JSON.stringify(value)).join(", ")}`
    : `of type ${field.type}`;
  return `${path} cannot be ${JSON.stringify(wrong)}, since it is ${allowed}`;
}
