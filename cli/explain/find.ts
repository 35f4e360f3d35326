import type { JobRef } from "../../events/envelope.ts";
import { type Incident, incidentName, LABELS, parseIncident } from "../../shared/incident/incident.ts";
import { inferKind } from "../../shared/kinds/inferred.ts";
import type { Kind } from "../../shared/kinds/job.ts";
import type { Declarations } from "../../shared/kinds/registry.ts";
import type { ApiCluster } from "../../shared/kubernetes/api/api-cluster.ts";
import { served } from "../../shared/kubernetes/api/discovery.ts";
import { readOwnerChain } from "../../shared/kubernetes/api/read-snapshot.ts";
import { parseMeta } from "../../shared/kubernetes/objects/meta.ts";
import { INCIDENTS } from "../../shared/kubernetes/objects/resource.ts";
import { FORBIDDEN, unlessForbidden, unlessRefused } from "../connect.ts";
import type { Present } from "./present.ts";

export interface Search {
  cluster: ApiCluster;
  namespace: string;
  policy: Declarations;
  present: Present;
}

export interface Records {
  /** The newest first. */
  incidents: Incident[];
  /** Why no incident could be read. */
  unseen?: string;
  forbidden?: boolean;
}

/** The incidents of every job that has had this name. Only their metadata is listed, since they can be large. */
export async function findIncidents(cluster: ApiCluster, namespace: string, name: string): Promise<Records> {
  if ((await served(cluster, [INCIDENTS])).length === 0) {
    return { incidents: [], unseen: "unstick is not installed in this cluster, so there is no history." };
  }
  const read = async () => {
    const all = await cluster.list(INCIDENTS, { namespace, metadataOnly: true }, parseMeta);
    const named = all.filter((meta) => meta.name === incidentName({ name, uid: meta.labels[LABELS.jobUid] ?? "" }));
    return Promise.all(named.map((meta) => cluster.get({ resource: INCIDENTS, namespace, name: meta.name })));
  };
  const objects = await unlessForbidden(read());
  if (objects === FORBIDDEN)
    return {
      incidents: [],
      unseen: "You may not read jobincidents here, so the job's history comes from its Events alone.",
      forbidden: true,
    };
  const incidents = objects
    .filter(Boolean)
    .map(parseIncident)
    .filter(({ job, status }) => job.name === name && status.state !== "Counting");
  return { incidents: incidents.sort((a, b) => b.status.firstSeenAt - a.status.firstSeenAt) };
}

export interface Presence {
  /** The outermost jobs around the objects that have this name now. */
  jobs: JobRef[];
  /** Whether some kind could not be read, so that the job may exist all the same. */
  unsure: boolean;
}

export async function findJobs(search: Search, name: string, kinds: readonly Kind[]): Promise<Presence> {
  const { cluster, namespace, policy } = search;
  const found = await Promise.all(
    kinds.map(async (kind) => {
      if (kind.origin === "inferred") return findInferred(search, name, kind);
      const object = await unlessForbidden(cluster.get({ resource: kind.resource, namespace, name }));
      if (!object || object === FORBIDDEN) return object === FORBIDDEN ? FORBIDDEN : undefined;
      const { ref } = kind.parse(object);
      const ownerChain = await unlessForbidden(readOwnerChain(cluster, ref, policy));
      return ownerChain && ownerChain !== FORBIDDEN ? ownerChain.job.ref : ref;
    }),
  );
  const jobs = found.filter((job) => typeof job === "object");
  return { jobs: [...new Map(jobs.map((job) => [job.uid, job])).values()], unsure: found.includes(FORBIDDEN) };
}

/** A job of an inferred kind is never read. It exists for as long as its pods do. */
async function findInferred({ present }: Search, name: string, kind: Kind) {
  const scan = await unlessRefused(present());
  return scan ? scan.assessments.find(({ job }) => job.name === name && inferKind(job) === kind)?.job : FORBIDDEN;
}
