import * as z from "zod";
import { isSetByOthers } from "../kubernetes/objects/managed-fields.ts";
import type { Meta } from "../kubernetes/objects/meta.ts";
import { instant } from "../runtime/instant.ts";

export const REQUEUED = "unstick.dev/requeued";

const markSchema = z.object({
  /** 1 for the job's first requeue. */
  count: z.int().positive(),
  cause: z.string().max(63),
  retryAt: instant,
  /** An attempt that fails after this time fails the job. */
  failAt: instant,
});

/** What a requeued job says about itself, so that it can be resumed without its incident. */
export type RequeueMark = z.output<typeof markSchema>;

/** Whether a job is suspended, and if so, by unstick or by somebody else. */
export type Suspension = "ours" | "theirs" | "none";

export const formatMark = (mark: RequeueMark) => JSON.stringify(markSchema.encode(mark));

/** The job's owner can edit the annotation. The job is still owed its resume, so an unreadable mark is due at once. */
export const UNREADABLE: RequeueMark = { count: 1, cause: "Unknown", retryAt: 0, failAt: 0 };

export function readMark({ annotations }: Pick<Meta, "annotations">): RequeueMark | undefined {
  const value = annotations[REQUEUED];
  if (value === undefined) return undefined;
  try {
    return markSchema.parse(JSON.parse(value));
  } catch {
    return UNREADABLE;
  }
}

/** Who suspended an object through this field. The mark alone does not say: it outlasts another client's resume. */
export function suspendedBy(object: unknown, meta: Meta, field: readonly string[]): Suspension {
  return REQUEUED in meta.annotations && !isSetByOthers(object, field) ? "ours" : "theirs";
}
