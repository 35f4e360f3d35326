import * as z from "zod";
import { valueAt } from "./fields.ts";
import { text } from "./meta.ts";

/** Our name in `managedFields`. The API server takes it from the User-Agent. */
export const FIELD_MANAGER = "unstick";

const entriesSchema = z.array(z.object({ manager: text, fieldsV1: z.unknown() })).catch([]);

/**
 * Whether anybody but unstick is behind a field's present value. The last client to change a field manages it, along
 * with any that has applied the same value since. False for an object with no `managedFields`, as in a recording.
 */
export function isSetByOthers(object: unknown, path: readonly string[]): boolean {
  const entries = entriesSchema.parse(valueAt(object, ["metadata", "managedFields"]));
  const keys = path.map((key) => `f:${key}`);
  const managers = entries.filter(({ fieldsV1 }) => valueAt(fieldsV1, keys)).map(({ manager }) => manager);
  return entries.length > 0 && (managers.length === 0 || managers.some((manager) => manager !== FIELD_MANAGER));
}
