import { parseMeta } from "../../shared/kubernetes/objects/meta.ts";
import type { Source } from "../../shared/waits/link.ts";
import { volumeClaims } from "../../shared/waits/sources.ts";

/**
 * The UID of the object that must be in the recording for this Workload, PodGroup or claim to be. Undefined if none need
 * be, and empty if it is of no interest.
 */
export function awaitedBy(source: Source, object: unknown): string | undefined {
  // A volume claim does not say who uses it. Only one that is not bound can hold up a job.
  if (source === volumeClaims) return volumeClaims.schema.parse(object).status?.phase === "Bound" ? "" : undefined;
  const { owner, firstOwner } = parseMeta(object);
  return (owner ?? firstOwner)?.uid;
}
