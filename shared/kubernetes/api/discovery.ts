import * as z from "zod";
import type { Kind } from "../../kinds/job.ts";
import { type Declarations, kindsUnder } from "../../kinds/registry.ts";
import { qualifiedName, type Resource } from "../objects/resource.ts";
import { type ApiCluster, apiPath } from "./api-cluster.ts";
import { hasStatus } from "./cluster.ts";

const groupsSchema = z.object({
  groups: z.array(z.object({ versions: z.array(z.object({ groupVersion: z.string() })) })),
});
const resourcesSchema = z.object({ resources: z.array(z.object({ name: z.string() })) });

/** Those of the resources that the API server serves. A group that is not installed costs no request. */
export async function served(cluster: ApiCluster, resources: Resource[]): Promise<Resource[]> {
  const { transport } = cluster;
  const { groups } = groupsSchema.parse(await transport.json({ method: "GET", path: "/apis" }));
  const installed = groups.flatMap(({ versions }) => versions.map(({ groupVersion }) => groupVersion));
  const asked = installed.filter((apiVersion) => resources.some((resource) => resource.apiVersion === apiVersion));
  const names = await Promise.all(
    asked.map(async (apiVersion) => {
      try {
        const list = resourcesSchema.parse(await transport.json({ method: "GET", path: apiPath(apiVersion) }));
        return list.resources.map(({ name }) => `${apiVersion}/${name}`);
      } catch (error) {
        if (hasStatus(error, 404)) return [];
        throw error;
      }
    }),
  );
  const found = new Set(names.flat());
  return resources.filter(({ apiVersion, plural }) => found.has(`${apiVersion}/${plural}`));
}

/** As `served`, but of several versions of one resource only the first. */
export async function servedOnce(cluster: ApiCluster, resources: Resource[]): Promise<Resource[]> {
  const all = await served(cluster, resources);
  return all.filter((resource) => all.find((other) => qualifiedName(other) === qualifiedName(resource)) === resource);
}

/** The supported kinds that this cluster has, each in one version. */
export async function discoverKinds(cluster: ApiCluster, policy?: Declarations): Promise<Kind[]> {
  const kinds = kindsUnder(policy);
  const resources = await servedOnce(
    cluster,
    kinds.map(({ resource }) => resource),
  );
  return kinds.filter(({ resource }) => resources.includes(resource));
}
