import * as z from "zod";
import { diagnoseJobEvent } from "../../shared/classifier/messages/diagnose.ts";
import { isObject } from "../../shared/files/lists.ts";
import type { Kind } from "../../shared/kinds/job.ts";
import { kubeEventSchema, parseKubeEvent } from "../../shared/kubernetes/objects/kube-event.ts";
import { metadataSchema } from "../../shared/kubernetes/objects/meta.ts";
import { nodeSchema } from "../../shared/kubernetes/objects/node.ts";
import { wholePodSchema } from "../../shared/kubernetes/objects/placement.ts";
import { neverRan } from "../../shared/kubernetes/objects/pod-facts.ts";
import { hideSecrets } from "../../shared/kubernetes/objects/privacy.ts";
import { EVENTS, NAMESPACES, NODES, PODS, type Resource } from "../../shared/kubernetes/objects/resource.ts";
import type { Pattern } from "../../shared/policy/schema.ts";
import type { Source } from "../../shared/waits/link.ts";
import { isOperatorsError } from "../../shared/waits/links/operator.ts";
import { sourceOf } from "../../shared/waits/sources.ts";
import { kept } from "./kept-keys.ts";

const objectSchema = z.looseObject({ metadata: metadataSchema });

type Censor = (message: string, holder: Record<string, unknown>, holderKey: string) => string | undefined;

/** Every field named like a message goes through the censor, so that one added to a schema later cannot slip past. */
function censored(value: unknown, censor: Censor, holderKey = ""): unknown {
  if (Array.isArray(value)) return value.map((item) => censored(item, censor, holderKey));
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, field]) => [
      key,
      typeof field === "string" && /message$/i.test(key)
        ? censor(field, value, holderKey)
        : censored(field, censor, key),
    ]),
  );
}

function redacted({ apiVersion, kind }: Resource, object: object, labels: readonly string[], censor: Censor): object {
  const { metadata, ...rest } = objectSchema.parse(object);
  return Object.assign(
    {
      apiVersion,
      kind,
      metadata: {
        ...metadata,
        resourceVersion: undefined,
        labels: kept(metadata.labels, labels),
        annotations: kept(metadata.annotations),
      },
    },
    censored(rest, censor),
  );
}

/** @param labels those to keep besides the ones that adapters read. */
export function redactPod(object: unknown, labels: readonly string[]): object {
  return redacted(PODS, wholePodSchema.parse(object), labels, (message, { reason }, holderKey) =>
    holderKey !== "terminated" || neverRan({ reason: `${reason}` }) ? hideSecrets(message) : undefined,
  );
}

/** Operators copy an application's output into their status, so only the message that the adapter publishes stays. */
export function redactJob(kind: Kind, object: unknown, labels: readonly string[]): object {
  const { state, refusal } = kind.parse(object);
  return redacted(kind.resource, kind.project(object), labels, (message) =>
    (state.is === "failed" ? state : refusal)?.message === message ? hideSecrets(message) : undefined,
  );
}

/** Operators copy that output into a job's Events too. Of those Events, only a refusal to create a pod keeps its message. */
export function redactEvent(object: unknown, patterns: Pattern[]): object {
  const event = kubeEventSchema.parse(object);
  return redacted(EVENTS, event, [], (message) => {
    if (event.involvedObject.kind === PODS.kind) return hideSecrets(message.replace(PROBE_OUTPUT, "$1: [redacted]"));
    const { apiVersion, kind } = event.involvedObject;
    const parsed = parseKubeEvent(event);
    const isKept =
      sourceOf({ apiVersion: apiVersion ?? "", kind: kind ?? "" }) ||
      isOperatorsError(parsed) ||
      diagnoseJobEvent(parsed, patterns);
    return isKept ? hideSecrets(message) : undefined;
  });
}

const PROBE_OUTPUT = /\b(probe (?:failed|warning|errored))\b[\s\S]*/;

/** A Workload, a PodGroup or a claim. Their messages are a scheduler's or a controller's own. */
export function redactLinked(resource: Resource, { schema }: Source, object: unknown): object {
  return redacted(resource, schema.parse(object), [], hideSecrets);
}

export function redactNamespace(object: unknown): object {
  return redacted(NAMESPACES, { metadata: objectSchema.parse(object).metadata }, [], () => undefined);
}

/** Every label stays, since a pod that comes later may select on any. */
export function redactNode(object: unknown): object {
  const node = nodeSchema.parse(object);
  return redacted(NODES, node, Object.keys(node.metadata.labels ?? {}), () => undefined);
}
