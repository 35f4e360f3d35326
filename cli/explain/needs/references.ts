// Every kind of job names Secrets, claims and the rest with the same fields as a pod does, so one search finds them all.

import * as z from "zod";
import { isObject } from "../../../shared/files/lists.ts";
import { flag, text } from "../../../shared/kubernetes/objects/meta.ts";
import type { Resource } from "../../../shared/kubernetes/objects/resource.ts";
import { groupBy } from "../../../shared/runtime/group-by.ts";
import { localQueues, volumeClaims } from "../../../shared/waits/sources.ts";

const core = (kind: string, plural: string): Resource => ({ apiVersion: "v1", kind, plural });
const global = (apiVersion: string, kind: string, plural: string) => ({
  apiVersion,
  kind,
  plural,
  clusterScoped: true,
});
const dra = (kind: string, plural: string) =>
  ["v1", "v1beta2", "v1beta1"].map((version) => ({ apiVersion: `resource.k8s.io/${version}`, kind, plural }));
const TRAINER = "trainer.kubeflow.org/v1alpha1";

/** The versions in which each may be served. */
export const NEEDED = {
  Secret: [core("Secret", "secrets")],
  ConfigMap: [core("ConfigMap", "configmaps")],
  ServiceAccount: [core("ServiceAccount", "serviceaccounts")],
  PersistentVolumeClaim: volumeClaims.versions,
  PriorityClass: [global("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses")],
  RuntimeClass: [global("node.k8s.io/v1", "RuntimeClass", "runtimeclasses")],
  ResourceClaim: dra("ResourceClaim", "resourceclaims"),
  ResourceClaimTemplate: dra("ResourceClaimTemplate", "resourceclaimtemplates"),
  TrainingRuntime: [{ apiVersion: TRAINER, kind: "TrainingRuntime", plural: "trainingruntimes" }],
  ClusterTrainingRuntime: [global(TRAINER, "ClusterTrainingRuntime", "clustertrainingruntimes")],
  LocalQueue: localQueues.versions,
} satisfies Record<string, Resource[]>;

export interface Reference {
  kind: keyof typeof NEEDED;
  name: string;
  /** Of a Secret or a ConfigMap. */
  keys: string[];
  /** The kubelet goes on without a pull secret, which a public image does not need. */
  isPullSecret?: boolean;
}

const selectorSchema = z.object({
  name: text,
  secretName: text,
  claimName: text,
  kind: text,
  key: text,
  items: z.array(z.object({ key: z.string() })).nullish(),
  optional: flag,
});

/** By the field that holds the reference, which is a name or an object with one. */
const FIELDS = new Map<string, Reference["kind"]>([
  ["secret", "Secret"],
  ["secretRef", "Secret"],
  ["secretKeyRef", "Secret"],
  ["nodePublishSecretRef", "Secret"],
  ["imagePullSecrets", "Secret"],
  ["configMap", "ConfigMap"],
  ["configMapRef", "ConfigMap"],
  ["configMapKeyRef", "ConfigMap"],
  ["persistentVolumeClaim", "PersistentVolumeClaim"],
  ["serviceAccount", "ServiceAccount"],
  ["serviceAccountName", "ServiceAccount"],
  ["priorityClassName", "PriorityClass"],
  ["runtimeClassName", "RuntimeClass"],
  ["resourceClaimName", "ResourceClaim"],
  ["resourceClaimTemplateName", "ResourceClaimTemplate"],
  ["runtimeRef", "ClusterTrainingRuntime"],
]);

/** Maps whose keys are the user's own, and Argo's cache, which Argo makes itself. */
const NOT_SEARCHED = /^(metadata|labels|annotations|nodeSelector|volumeAttributes|options|parameters|memoize|\w+Conf)$/;

/** Argo and Katib fill these in later. */
export const hasPlaceholder = (value: string) => /\{\{|\$\{trial/.test(value);

/** Each field of a spec, at any depth. */
export function* fieldsOf(value: unknown): Generator<[key: string, value: unknown, holder: Record<string, unknown>]> {
  if (Array.isArray(value)) for (const item of value) yield* fieldsOf(item);
  if (!isObject(value)) return;
  for (const [key, field] of Object.entries(value)) {
    if (NOT_SEARCHED.test(key)) continue;
    yield [key, field, value];
    yield* fieldsOf(field);
  }
}

/** The objects that a job's spec cannot do without, each once. */
export function referencesIn(spec: unknown): Reference[] {
  const all = [...fieldsOf(spec)].flatMap(([field, value]) => [value].flat().flatMap((one) => referenceIn(field, one)));
  return [...groupBy(all, ({ kind, name }) => `${kind}/${name}`).values()].flatMap((same) =>
    same.slice(0, 1).map((first) => ({
      ...first,
      keys: [...new Set(same.flatMap(({ keys }) => keys))],
      isPullSecret: same.every(({ isPullSecret }) => isPullSecret),
    })),
  );
}

function referenceIn(field: string, value: unknown): Reference[] {
  const kind = FIELDS.get(field);
  const selector = kind && selectorSchema.safeParse(typeof value === "string" ? { name: value } : value).data;
  const name = selector && (selector.secretName ?? selector.claimName ?? selector.name);
  if (!kind || !name || selector.optional || hasPlaceholder(name)) return [];
  const keys = [selector.key ?? [], selector.items?.map(({ key }) => key) ?? []].flat();
  return [
    {
      kind: selector.kind === "TrainingRuntime" ? selector.kind : kind,
      name,
      keys: keys.filter((key) => !hasPlaceholder(key)),
      isPullSecret: field === "imagePullSecrets",
    },
  ];
}
