import * as z from "zod";
import { metadataSchema, timeOf } from "../kubernetes/objects/meta.ts";
import { failInnerJobs, JOBS, ownerAmong } from "./batch-job.ts";
import { conditionsSchema, holds, withFailure } from "./conditions.ts";
import type { Declaration, StateTest } from "./declaration.ts";
import { defineKind, replicaAt, statusPatch, statusPermission, unknownLimit, unsafe } from "./define.ts";
import type { JobState, Kind } from "./job.ts";
import { failureWithoutMessage } from "./signature.ts";

type Fields = Record<string, unknown>;

const isFields = (value: unknown): value is Fields => typeof value === "object" && value !== null;

const valueAt = (object: unknown, path: string) =>
  path.split(".").reduce((outer, key) => (isFields(outer) ? outer[key] : undefined), object);

function withValue(object: unknown, [key = "", ...rest]: string[], value: unknown): Fields {
  const outer = isFields(object) ? object : {};
  return { ...outer, [key]: rest.length > 0 ? withValue(outer[key], rest, value) : value };
}

const COMPLETION_INDEX = "batch.kubernetes.io/job-completion-index";
const CONDITIONS = "status.conditions";
const SUSPEND: StateTest = { field: "spec.suspend", in: [true] };

const conditionsOf = (object: Fields) => conditionsSchema.parse(valueAt(object, CONDITIONS));

function passes(object: Fields, test: StateTest | undefined): boolean {
  if (test?.condition) return holds(conditionsOf(object), test.condition) !== undefined;
  // YAML reads `in: [2]` as a number, whatever the field holds.
  return test?.in?.some((value) => `${value}` === `${valueAt(object, test.field ?? "")}`) ?? false;
}

/** A declared kind creates pods directly or through batch Jobs. Nothing else is assumed of its operator. */
export function declareKind(declaration: Declaration): Kind {
  const { apiVersion, kind, resource: plural, succeeded, failed, suspended, podLabel } = declaration;
  const resource = { apiVersion, kind, plural };
  const paths = [succeeded, failed, suspended, SUSPEND].flatMap((test) => (test ? (test.field ?? CONDITIONS) : []));

  function stateOf(object: Fields): JobState {
    if (!passes(object, failed)) {
      if (passes(object, succeeded)) return { is: "succeeded" };
      return { is: passes(object, SUSPEND) || passes(object, suspended) ? "suspended" : "active" };
    }
    if (!failed.condition)
      return { is: "failed", reason: `${valueAt(object, failed.field ?? "")}`, message: "", at: undefined };
    const { reason, message, lastTransitionTime } = holds(conditionsOf(object), failed.condition) ?? {};
    return failureWithoutMessage(reason || failed.condition, message, timeOf(lastTransitionTime));
  }

  return defineKind({
    resource,
    origin: "declared",
    contains: [JOBS],
    writes: [statusPermission(resource), statusPermission(JOBS)],
    replicaOf: ({ meta }) =>
      meta.owner?.kind === JOBS.kind
        ? replicaAt(meta.owner.name, meta.labels[COMPLETION_INDEX])
        : replicaAt("pod", undefined),
    // Only the declared fields are kept, since the rest may be private.
    schema: z.looseObject({ metadata: metadataSchema }).transform((object) => ({
      ...paths.reduce<Fields>((kept, path) => withValue(kept, path.split("."), valueAt(object, path)), {}),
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
    }),
  });
}
