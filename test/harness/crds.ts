import { readFileSync } from "node:fs";
import { join } from "node:path";
import { groupOf, qualifiedName, type Resource } from "../../shared/kubernetes/objects/resource.ts";
import { retry } from "./cluster/daemons.ts";
import { manifestOf } from "./manifests.ts";

/** A kind's CRD: its operator's own, if UNSTICK_CRDS names a folder with ID.yaml, or else one that takes anything. */
export function crdOf(id: string): string | object {
  const folder = process.env.UNSTICK_CRDS;
  if (folder) return readFileSync(join(folder, `${id}.yaml`), "utf8");
  // Argo keeps its status in the main resource.
  return crdTakingAnything(manifestOf(id).resource, id === "workflow" ? {} : { status: {} });
}

export function crdTakingAnything(resource: Resource, subresources: object = { status: {} }): object {
  const version = {
    name: resource.apiVersion.split("/")[1],
    served: true,
    storage: true,
    subresources,
    schema: { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } },
  };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    // Spark's group ends in k8s.io, which takes this annotation.
    metadata: { name: qualifiedName(resource), annotations: { "api-approved.kubernetes.io": "unapproved, a test" } },
    spec: {
      group: groupOf(resource.apiVersion),
      scope: "Namespaced",
      names: { kind: resource.kind, plural: resource.plural },
      versions: [version],
    },
  };
}

/**
 * `kubectl wait` gives up on a CRD so new that its conditions are still null, so it is asked again.
 * Its timeout covers all the CRDs together, and a busy machine takes seconds to read each large one.
 */
export const crdsEstablished = (admin) =>
  retry(() => admin.kubectl("wait", "--for=condition=Established", "--timeout=3m", "crd", "--all"), 120_000);
