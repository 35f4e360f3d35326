export type Fields = Record<string, unknown>;

const isFields = (value: unknown): value is Fields => typeof value === "object" && value !== null;

/** The value at a path such as `["spec", "suspend"]`, if there is one. */
export const valueAt = (object: unknown, path: readonly string[]) =>
  path.reduce((outer, key) => (isFields(outer) ? outer[key] : undefined), object);

/** A copy of the object with this value at the path. */
export function withValue(object: unknown, [key = "", ...rest]: readonly string[], value: unknown): Fields {
  const outer = isFields(object) ? object : {};
  return { ...outer, [key]: rest.length > 0 ? withValue(outer[key], rest, value) : value };
}
