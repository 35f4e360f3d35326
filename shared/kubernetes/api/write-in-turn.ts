import { withValue } from "../objects/fields.ts";
import { parseMeta } from "../objects/meta.ts";
import { qualifiedName, type Write } from "../objects/resource.ts";
import type { Cluster } from "./cluster.ts";

/**
 * Sends writes in order, and stops at the first that is refused. A later patch of the same object is made conditional
 * on the version that the earlier one left, so it is still refused if anybody else writes in between.
 */
export async function writeInTurn(cluster: Cluster, writes: Write[]): Promise<void> {
  const versions = new Map<string, string>();
  for (const write of writes) {
    if (write.verb !== "patch") {
      await cluster.write(write);
      continue;
    }
    const { resource, namespace, name } = write.target;
    const key = `${qualifiedName(resource)}/${namespace}/${name}`;
    const version = versions.get(key);
    const body = version ? withValue(write.body, ["metadata", "resourceVersion"], version) : write.body;
    versions.set(key, parseMeta(await cluster.write({ ...write, body })).version);
  }
}
