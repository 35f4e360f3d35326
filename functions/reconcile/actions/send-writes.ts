import pLimit from "p-limit";
import { type Cluster, isStale } from "../../../shared/kubernetes/api/cluster.ts";
import { writeInTurn } from "../../../shared/kubernetes/api/write-in-turn.ts";
import type { Write } from "../../../shared/kubernetes/objects/resource.ts";

/** Sends the patches in order, and then the deletions side by side. A pod that has gone already is no error. */
export async function sendWrites(cluster: Cluster, writes: Write[]): Promise<void> {
  await writeInTurn(
    cluster,
    writes.filter(({ verb }) => verb !== "delete"),
  );
  const remove = (write: Write) =>
    cluster.write(write).catch((error) => (isStale(error) ? undefined : Promise.reject(error)));
  const limit = pLimit(16);
  await Promise.all(writes.filter(({ verb }) => verb === "delete").map((write) => limit(remove, write)));
}
