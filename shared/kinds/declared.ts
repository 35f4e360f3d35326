import * as z from "zod";
import { type Fields, valueAt, withValue } from "../kubernetes/objects/fields.ts";
import { metadataSchema, timeOf } from "../kubernetes/objects/meta.ts";
import { failInnerJobs, JOBS, ownerAmong } from "./batch-job.ts";
import { conditionsSchema, holds, withFailure } from "./conditions.ts";
import type { Declaration, StateTest } from "./declaration.ts";
import { defineKind, isBlank, replicaAt, statusPatch, statusPermission, unknownLimit, unsafe } from "./define.ts";
import type { JobState, Kind } from "./job.ts";
import { failureWithoutMessage } from "./signature.ts";

const fieldOf = (object: unknown, field: string) => valueAt(object, field.split("."));

const COMPLETION_INDEX = "batch.kubernetes.io/job-completion-index";
const CONDITIONS = "status.conditions";
const SUSPEND: StateTest = { field: "spec.suspend", in: [true] };

const conditionsOf = (object: Fields) => conditionsSchema.parse(fieldOf(object, CONDITIONS));

function passes(object: Fields, test: StateTest | undefined): boolean {
  if (test?.condition) return holds(conditionsOf(object), test.condition) !== undefined;
  // YAML reads `in: [2]` as a number, whatever the field holds.
  return test?.in?.some((value) => `${value}` === `${fieldOf(object, test.field ?? "")}`) ?? false;
}

/** A declared kind creates pods directly or through batch Jobs. Nothing else is assumed of its operator. */
export function declareKind(declaration: Declaration): Kind {
  const { apiVersion, kind, resource: plural, succeeded, failed, suspended, suspend, podLabel } = declaration;
  const resource = { apiVersion, kind, plural };
  const waits = [SUSPEND, suspended, suspend ? { field: suspend, in: [true] } : undefined];
  const paths = [succeeded, failed, ...waits].flatMap((test) => (test ? (test.field ?? CONDITIONS) : []));

  function stateOf(object: Fields): JobState {
    if (!passes(object, failed)) {
      if (passes(object, succeeded)) return { is: "succeeded" };
      return { is: waits.some((test) => passes(object, test)) ? "suspended" : "active" };
    }
    if (!failed.condition)
      return { is: "failed", reason: `${fieldOf(object, failed.field ?? "")}`, message: "", at: undefined };
    const { reason, message, lastTransitionTime } = holds(conditionsOf(object), failed.condition) ?? {};
    return failureWithoutMessage(reason || failed.condition, message, timeOf(lastTransitionTime));
  }

  return defineKind({
    resource,
    origin: "declared",
    contains: [JOBS],
    writes: [statusPermission(resource), statusPermission(JOBS)],
    suspendField: suspend?.split("."),
    replicaOf: ({ meta }) =>
      meta.owner?.kind === JOBS.kind
        ? replicaAt(meta.owner.name, meta.labels[COMPLETION_INDEX])
        : replicaAt("pod", undefined),
    // Only the declared fields are kept, since the rest may be private.
    schema: z.looseObject({ metadata: metadataSchema }).transform((object) => ({
      ...paths.reduce<Fields>((kept, path) => withValue(kept, path.split("."), fieldOf(object, path)), {
        status: isBlank(object.status) ? undefined : { isWritten: true },
      }),
      metadata: object.metadata,
    })),
    read: (object, meta) => ({
      state: stateOf(object),
      podLabels: podLabel ? { [podLabel]: meta.name } : {},
      inner: [{ resource: JOBS, labels: {} }],
      retryLimit: (pod, during, parts) => ownerAmong(parts, pod)?.retryLimit(pod, during, []) ?? unknownLimit(pod),
      canDelete: (pod, uncounted, parts) =>
        ownerAmong(parts, pod)?.canDelete(pod, uncounted, []) ?? unsafe("its operator may not make another"),
      fail(failure) {
        const [, ...path] = (failed.field ?? CONDITIONS).split(".");
        const value = failed.condition ? withFailure(conditionsOf(object), failed.condition, failure) : failed.in?.[0];
        return statusPatch(resource, meta, withValue({}, path, value));
      },
      release: failInnerJobs,
      whyNotSuspended: () => (suspend ? undefined : `the policy's declaration of ${kind} names no suspend field`),
    }),
  });
}
