import * as z from "zod";
import { parserOf } from "./parser.ts";

export type StringMap = Record<string, string>;

// z.record() would copy and check each entry, which costs more than the rest of a pod's schema.
const stringMap = z.custom<StringMap>(
  (value) => typeof value === "object" && value !== null && Object.values(value).every((v) => typeof v === "string"),
  "expected a map of strings",
);

export const text = z.string().nullish();
export const count = z.number().nullish();
export const flag = z.boolean().nullish();
export const labelsSchema = stringMap.nullish();

export const metadataSchema = z.object({
  name: z.string(),
  namespace: text,
  uid: z.string(),
  resourceVersion: text,
  creationTimestamp: text,
  deletionTimestamp: text,
  finalizers: z.array(z.string()).nullish(),
  labels: labelsSchema,
  annotations: labelsSchema,
  ownerReferences: z
    .array(z.object({ apiVersion: z.string(), kind: z.string(), name: z.string(), uid: z.string(), controller: flag }))
    .nullish(),
});

export interface Owner {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
}

export interface Meta {
  name: string;
  namespace: string;
  uid: string;
  version: string;
  createdAt: number;
  /** When the grace period of a requested deletion ends. */
  deletedAt: number | undefined;
  hasFinalizers: boolean;
  labels: StringMap;
  annotations: StringMap;
  /** The controller, if there is one. */
  owner: Owner | undefined;
  /** Its first owner, controller or not. */
  firstOwner: Owner | undefined;
}

/** Runtimes write the epoch for "never". */
export function timeOf(stamp: string | null | undefined): number | undefined {
  const time = stamp ? Date.parse(stamp) : 0;
  return time > 0 ? time : undefined;
}

/** Kubernetes keeps times to the second. */
export function stampOf(time: number): string {
  return `${new Date(time).toISOString().slice(0, 19)}Z`;
}

export function metaOf(metadata: z.infer<typeof metadataSchema>): Meta {
  return {
    name: metadata.name,
    namespace: metadata.namespace ?? "",
    uid: metadata.uid,
    version: metadata.resourceVersion ?? "",
    createdAt: timeOf(metadata.creationTimestamp) ?? 0,
    deletedAt: timeOf(metadata.deletionTimestamp),
    hasFinalizers: Boolean(metadata.finalizers?.length),
    labels: metadata.labels ?? {},
    annotations: metadata.annotations ?? {},
    owner: metadata.ownerReferences?.find((owner) => owner.controller),
    firstOwner: metadata.ownerReferences?.[0],
  };
}

const parseAnyObject = parserOf(z.object({ metadata: metadataSchema }));

export function parseMeta(object: unknown): Meta {
  return metaOf(parseAnyObject(object).metadata);
}

/** For display. */
export const clockOf = (time: number) => stampOf(time).replace("T", " ").replace("Z", " UTC");
