import type { JobRef } from "../../events/envelope.ts";
import type { Kind } from "../kinds/job.ts";
import type { Cluster } from "../kubernetes/api/cluster.ts";
import { parseMeta } from "../kubernetes/objects/meta.ts";
import { type RequeueMark, readMark } from "./mark.ts";

export interface RequeuedJob {
  ref: JobRef;
  mark: RequeueMark;
}

/** The marked jobs of a kind. It takes no incident, so it works where unstick has been removed. */
export async function findRequeued(cluster: Cluster, { resource }: Kind, namespace?: string): Promise<RequeuedJob[]> {
  const { apiVersion, kind } = resource;
  const found = await cluster.list(resource, { namespace, metadataOnly: true }, (object) => {
    const meta = parseMeta(object);
    const mark = readMark(meta);
    return mark && { ref: { apiVersion, kind, namespace: meta.namespace, name: meta.name, uid: meta.uid }, mark };
  });
  return found.filter((job) => job !== undefined);
}
