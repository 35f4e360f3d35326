import * as z from "zod";
import { firstIssue, type JobRef } from "../../events/envelope.ts";
import type { Cluster } from "../kubernetes/api/cluster.ts";
import { metadataSchema, parseMeta } from "../kubernetes/objects/meta.ts";
import { INCIDENTS, type Target } from "../kubernetes/objects/resource.ts";
import { digest } from "../runtime/digest.ts";
import { SECOND } from "../runtime/duration.ts";
import { UserError } from "../runtime/errors.ts";
import { type Status, specSchema, statusSchema } from "./schema.ts";
import { initialStatus } from "./transition.ts";
import { undeliveredLabel } from "./undelivered.ts";

export const LABELS = {
  jobUid: "unstick.dev/job-uid",
  state: "unstick.dev/state",
  /** For a CronJob's run: the CronJob's UID, when its problem was told of, and its cause and repeats. */
  runOf: "unstick.dev/run-of",
  runAt: "unstick.dev/run-at",
  runCause: "unstick.dev/run-cause",
  wrapper: "unstick.dev/wrapper",
};

/** A selector can compare a label as a number, so times there are seconds. */
export const secondsOf = (time: number) => `${Math.max(0, Math.floor(time / SECOND))}`;

export interface Incident {
  job: JobRef;
  status: Status;
  /** Absent until it is first saved. */
  stored?: { uid: string; version: string };
}

/** Readable, and different for a job that is made again under the same name. */
export function incidentName({ name, uid }: Pick<JobRef, "name" | "uid">): string {
  const stem = name
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, "-")
    .slice(0, 52)
    .replace(/^-+|-+$/g, "");
  return `${stem || "job"}-${digest(uid, 10)}`;
}

const targetOf = (job: JobRef): Target => ({ resource: INCIDENTS, namespace: job.namespace, name: incidentName(job) });

export const newIncident = (job: JobRef, now: number): Incident => ({ job, status: initialStatus(now) });

const incidentSchema = z.object({ metadata: metadataSchema, spec: specSchema, status: statusSchema });

export function parseIncident(object: unknown): Incident {
  const result = incidentSchema.safeParse(object);
  if (!result.success) {
    const { namespace, name } = parseMeta(object);
    const problem = `Cannot read the JobIncident ${namespace}/${name}: ${firstIssue(result.error)}`;
    throw new UserError(problem, "If a newer release wrote it, upgrade. If it was edited by hand, delete it.");
  }
  const { metadata, spec, status } = result.data;
  return { job: spec.job, status, stored: { uid: metadata.uid, version: metadata.resourceVersion ?? "" } };
}

export async function readIncident(cluster: Cluster, job: JobRef): Promise<Incident | undefined> {
  const object = await cluster.get(targetOf(job));
  return object ? parseIncident(object) : undefined;
}

/** Conditional on what was read: if another invocation has written since, this throws a conflict. */
export async function saveIncident(cluster: Cluster, incident: Incident): Promise<void> {
  const { job, status, stored } = incident;
  const target = targetOf(job);
  const metadata = {
    name: target.name,
    namespace: job.namespace,
    uid: stored?.uid,
    resourceVersion: stored?.version,
    labels: {
      [LABELS.jobUid]: job.uid,
      [LABELS.state]: status.state,
      ...undeliveredLabel(status),
      ...(status.wrapper && { [LABELS.wrapper]: status.wrapper.key }),
      ...(status.run && {
        [LABELS.runOf]: status.run.of,
        [LABELS.runAt]: secondsOf(status.run.at),
        [LABELS.runCause]: `${status.run.cause}.${status.run.repeats}`,
      }),
    },
  };
  const { apiVersion, kind } = INCIDENTS;
  const body = { apiVersion, kind, metadata, spec: { job }, status: z.encode(statusSchema, status) };
  const { uid, version } = parseMeta(await cluster.write({ verb: stored ? "update" : "create", target, body }));
  incident.stored = { uid, version };
}

export async function deleteIncident(cluster: Cluster, { job, stored }: Incident): Promise<void> {
  if (stored) await cluster.write({ verb: "delete", target: targetOf(job), ...stored });
}

/** The runs of a CronJob, or the like, whose problem was told of after a time. */
export async function readRuns(cluster: Cluster, namespace: string, of: string, after: number, limit?: number) {
  const labels = [`${LABELS.runOf}=${of}`, `${LABELS.runAt}>${secondsOf(after)}`];
  return cluster.list(INCIDENTS, { namespace, labels, limit, metadataOnly: true }, (object) => {
    const own = parseMeta(object).labels;
    const [cause, repeats] = (own[LABELS.runCause] ?? "").split(".");
    return { jobUid: own[LABELS.jobUid], at: Number(own[LABELS.runAt]), cause, repeats: Number(repeats) || 0 };
  });
}
