import * as z from "zod";
import type { ApiCluster } from "../../../shared/kubernetes/api/api-cluster.ts";
import { text } from "../../../shared/kubernetes/objects/meta.ts";
import { isClusterScoped, qualifiedName } from "../../../shared/kubernetes/objects/resource.ts";
import { kubectl } from "../../../shared/waits/link.ts";
import { readQueues } from "../../../shared/waits/links/kueue-queues.ts";
import { describeUnbound } from "../../../shared/waits/links/volume-claim.ts";
import { Reader } from "../../../shared/waits/reader.ts";
import { volumeClaims } from "../../../shared/waits/sources.ts";
import { FORBIDDEN, unlessForbidden } from "../../connect.ts";
import type { Check } from "./check.ts";
import { NEEDED, type Reference } from "./references.ts";

/** Parsing keeps the keys and drops the values, so that no later code can print one. */
const keysSchema = z
  .record(z.string(), z.unknown())
  .transform((data) => Object.keys(data))
  .nullish()
  .catch(undefined);

const contentsSchema = z.object({
  metadata: z.object({ deletionTimestamp: text }),
  data: keysSchema,
  binaryData: keysSchema,
  stringData: keysSchema,
});

/** @param supplied the object of that name that will be submitted together with the job, if there is one. */
export async function checkReference(
  cluster: ApiCluster,
  namespace: string,
  reference: Reference,
  supplied: unknown,
): Promise<Check> {
  const { kind, name, keys, isPullSecret } = reference;
  const what = `${kind} ${name}`;
  const where = NEEDED[kind].some(isClusterScoped) ? [] : ["-n", namespace];
  const [plural = ""] = NEEDED[kind].map(qualifiedName);
  const object = supplied ?? (await read(cluster, namespace, reference));
  if (object === FORBIDDEN) {
    const remedy = `Somebody who may can run: ${kubectl("describe", plural, name, ...where)}`;
    return { what, result: "unchecked", detail: `you may not get ${plural}`, remedy };
  }
  if (!object)
    return {
      what,
      result: isPullSecret ? "warning" : "problem",
      detail: `does not exist${isPullSecret ? ", so a private image cannot be pulled with it" : ""}`,
      remedy: `Create it, or use one that exists. To list them: ${kubectl("get", plural, ...where)}`,
    };

  const { metadata, data, binaryData, stringData } = contentsSchema.parse(object);
  const present = new Set([data, binaryData, stringData].flatMap((some) => some ?? []));
  const missing = keys.filter((key) => !present.has(key));
  if (missing.length > 0)
    return {
      what,
      result: "problem",
      detail: `has no key ${missing.join(", ")}`,
      remedy: `Add the key, or correct it in the job. To list the keys: ${kubectl("describe", plural, name, ...where)}`,
    };
  if (supplied) return { what, result: "ok", detail: "is in the same file" };
  if (metadata.deletionTimestamp)
    return { what, result: "problem", detail: "is being deleted", remedy: "Create it again once it has gone." };
  const fault = await faultOf(reference, object, new Reader(cluster, namespace));
  return fault ? { what, result: "warning", detail: fault.reason, remedy: fault.remedy } : { what, result: "ok" };
}

async function read(cluster: ApiCluster, namespace: string, { kind, name }: Reference): Promise<unknown> {
  for (const resource of NEEDED[kind]) {
    const target = { resource, namespace: isClusterScoped(resource) ? undefined : namespace, name };
    const object = await unlessForbidden(cluster.get(target));
    if (object) return object;
  }
  return undefined;
}

/** Of an object that exists, and is of no use yet. */
async function faultOf({ kind, name }: Reference, object: unknown, reader: Reader) {
  if (kind === "PersistentVolumeClaim") return describeUnbound(volumeClaims.schema.parse(object), reader);
  const queues = kind === "LocalQueue" ? await readQueues(name, reader) : undefined;
  return queues && "blocked" in queues ? queues.blocked : undefined;
}
