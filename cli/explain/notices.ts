import { type JobRef, jobRefSchema } from "../../events/envelope.ts";
import type { Cluster } from "../../shared/kubernetes/api/cluster.ts";
import { kubeEventSchema, parseKubeEvent } from "../../shared/kubernetes/objects/kube-event.ts";
import { EVENTS } from "../../shared/kubernetes/objects/resource.ts";
import { FORBIDDEN, unlessForbidden } from "../connect.ts";

/** An Event that unstick put on a job. A user who may not read incidents has no other history. */
export interface Notice {
  job: JobRef;
  at: number;
  reason: string;
  message: string;
}

/** The notices on every job of this name, oldest first. */
export async function findNotices(cluster: Cluster, namespace: string, name: string): Promise<Notice[]> {
  const listed = await unlessForbidden(
    cluster.list(EVENTS, { namespace, fields: { "involvedObject.name": name } }, (object) => {
      const { isOurs, lastAt: at, reason, message } = parseKubeEvent(object);
      const job = jobRefSchema.safeParse(kubeEventSchema.parse(object).involvedObject).data;
      return isOurs && job ? [{ job, at, reason, message }] : [];
    }),
  );
  return listed === FORBIDDEN ? [] : listed.flat().sort((a, b) => a.at - b.at);
}
