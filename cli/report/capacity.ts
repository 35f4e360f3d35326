import type { Cluster } from "../../shared/kubernetes/api/cluster.ts";
import { parseMeta } from "../../shared/kubernetes/objects/meta.ts";
import { parseNode } from "../../shared/kubernetes/objects/node.ts";
import { ACCELERATOR } from "../../shared/kubernetes/objects/pod.ts";
import { INCIDENTS, NODES, qualifiedName } from "../../shared/kubernetes/objects/resource.ts";
import { FORBIDDEN, unlessForbidden } from "../connect.ts";

/** What losses are compared with. */
export interface Capacity {
  gpus: number;
  /** unstick has counted no loss before this. Absent if the user may not read CRDs. */
  installedAt?: number | undefined;
}

const CRDS = {
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  plural: "customresourcedefinitions",
};

/** Undefined if the user may not list nodes, or no node has a GPU. */
export async function readCapacity(cluster: Cluster): Promise<Capacity | undefined> {
  const [nodes, crd] = await Promise.all([
    unlessForbidden(cluster.list(NODES, { cached: true }, parseNode)),
    unlessForbidden(cluster.get({ resource: CRDS, name: qualifiedName(INCIDENTS) })),
  ]);
  const gpus = (nodes === FORBIDDEN ? [] : nodes)
    .flatMap(({ allocatable }) => Object.entries(allocatable))
    .reduce((sum, [name, amount]) => sum + (ACCELERATOR.test(name) ? amount : 0), 0);
  return gpus > 0 ? { gpus, installedAt: crd && crd !== FORBIDDEN ? parseMeta(crd).createdAt : undefined } : undefined;
}
