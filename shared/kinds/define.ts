import type * as z from "zod";
import { valueAt } from "../kubernetes/objects/fields.ts";
import { type Meta, type metadataSchema, metaOf } from "../kubernetes/objects/meta.ts";
import { parserOf } from "../kubernetes/objects/parser.ts";
import type { Pod } from "../kubernetes/objects/pod.ts";
import { isRunning } from "../kubernetes/objects/pod-facts.ts";
import type { Resource, Write } from "../kubernetes/objects/resource.ts";
import { readMark, suspendedBy } from "../requeue/mark.ts";
import type { DeletionSafety, JobAdapter, Kind, KindTraits, Permission, Replica } from "./job.ts";

interface Adapter<Raw> extends Partial<KindTraits> {
  resource: Resource;
  schema: z.ZodType<Raw>;
  read(object: Raw, meta: Meta): Partial<JobAdapter> & Pick<JobAdapter, "state">;
}

export const SPEC_SUSPEND = ["spec", "suspend"];

export const unsafe = (why: string): DeletionSafety => ({ safe: false, why });

/**
 * A deletion that the controller never sees as a failure, if there can be one. With a grace period the kubelet marks even
 * a Pending pod Failed on its way out, and a finalizer keeps the pod visible while that happens.
 */
export function uncountedDeletion({ meta, node, phase, containers }: Pod): DeletionSafety | undefined {
  if (meta.hasFinalizers || phase !== "Pending" || containers.some(isRunning)) return undefined;
  return node ? { safe: true, graceSeconds: 0 } : { safe: true };
}

/** Cautious defaults, which an adapter may override. */
const DEFAULTS: Omit<JobAdapter, "state"> = {
  admittedAt: undefined,
  resumedAt: undefined,
  podLabels: undefined,
  expectedPods: 0,
  expects: {},
  refusal: undefined,
  progress: undefined,
  lastSucceededAt: undefined,
  runsOneJobAtATime: false,
  outlivesPart: () => false,
  gang: false,
  inner: [],
  child: undefined,
  unenforcedLimit: undefined,
  rankOf: () => 0,
  retryLimit: () => Number.POSITIVE_INFINITY,
  failedPods: undefined,
  tolerates: () => false,
  canDelete: () => unsafe("this kind of job may not survive it"),
  whyNotFailed: undefined,
  fail: () => undefined,
  release: () => [],
  whyNotSuspended: () => undefined,
  podTemplates: [],
  beforeResume: [],
  oldDeadline: undefined,
};

/** Go clients send a status that nobody has written as empty strings, nulls and empty objects. */
export const isBlank = (value: unknown): boolean =>
  typeof value === "object" && value !== null ? Object.values(value).every(isBlank) : !value;

export function defineKind<Raw extends { metadata: z.infer<typeof metadataSchema>; status?: unknown }>(
  adapter: Adapter<Raw>,
): Kind {
  const { schema, read, ...traits } = adapter;
  const { apiVersion, kind: name } = adapter.resource;
  const parseRaw = parserOf(schema);
  const kind: Kind = {
    origin: "builtIn",
    podsOwnPods: false,
    level: "job",
    contains: [],
    failsThrough: undefined,
    endsWith: {},
    writes: [statusPermission(adapter.resource)],
    editsSpec: false,
    suspendField: undefined,
    replicaOf: () => replicaAt("pod", undefined),
    ...traits,
    project: (object) => ({ apiVersion, kind: name, ...parseRaw(object) }),
    parse(object) {
      const raw = parseRaw(object);
      const meta = metaOf(raw.metadata);
      const answers = read(raw, meta);
      const decided = answers.state.is === "failed" || answers.state.is === "succeeded";
      const field = kind.suspendField;
      // The spreads come last: V8 gives a new hidden class to each object that begins with one, and that is slow to collect.
      return {
        kind,
        meta,
        ref: { apiVersion, kind: name, namespace: meta.namespace, name: meta.name, uid: meta.uid },
        requeueMark: readMark(meta),
        suspension: field && valueAt(raw, field) === true ? suspendedBy(object, meta, field) : "none",
        ...DEFAULTS,
        ...answers,
        ...(kind.origin !== "inferred" && isBlank(raw.status) && { expects: { ...answers.expects, untouched: true } }),
        state: meta.deletedAt !== undefined && !decided ? { is: "ending" } : answers.state,
      };
    },
  };
  return kind;
}

export function replicaAt(role: string, index: string | undefined): Replica {
  return { role, replica: index === undefined ? role : `${role}-${index}` };
}

export function statusPermission(resource: Resource): Permission {
  return { resource, subresource: "status", verbs: ["patch"] };
}

/** A merge patch replaces lists whole, so `status.conditions` must be complete. */
export function statusPatch(resource: Resource, meta: Meta, status: object): Write {
  return {
    verb: "patch",
    target: { resource, namespace: meta.namespace, name: meta.name },
    subresource: "status",
    body: { metadata: { resourceVersion: meta.version }, status },
  };
}

export const isManagedElsewhere = (managedBy: string | null | undefined, own: string) =>
  Boolean(managedBy) && managedBy !== own;

/** Under an unknown operator, pods that fail one after another may be different tasks. Only restarts make a crash loop. */
export const unknownLimit = (pod: Pod | undefined) =>
  pod && pod.restartPolicy !== "Never" ? Number.POSITIVE_INFINITY : 0;
