import { JOBS } from "../../shared/kinds/batch-job.ts";
import { kubeEventSchema, parseKubeEvent } from "../../shared/kubernetes/objects/kube-event.ts";
import type { Owner } from "../../shared/kubernetes/objects/meta.ts";
import { EVENTS } from "../../shared/kubernetes/objects/resource.ts";
import { MINUTE } from "../../shared/runtime/duration.ts";
import { groupBy } from "../../shared/runtime/group-by.ts";
import type { Inventory } from "./inventory.ts";

/** An active job whose own object was not read. */
export interface UnseenJob {
  owner: Owner;
  namespace: string;
  lacksPod?: boolean;
}

const CREATING_PODS = ["SuccessfulCreate", "FailedCreate"];

/** The Job controller waits 10 minutes at most before it creates the next pod. */
const RECENT = 11 * MINUTE;

/**
 * For a dump with no Job objects, as from `kubectl cluster-info dump`: the Jobs whose latest Event shows their controller
 * creating pods. Such a Job is active even with no live pod, since its end would have had an Event too.
 */
export async function jobsActiveByEvents({ cluster, complete, now }: Inventory) {
  if (complete.has(JOBS) || cluster.table(JOBS).select({ limit: 1 }).length > 0) return [];
  const all = await cluster.list(EVENTS, {}, (object) => ({
    ...parseKubeEvent(object),
    subject: kubeEventSchema.parse(object).involvedObject,
  }));
  const ofJobs = all.filter(
    ({ subject, isOurs }) => subject.apiVersion === JOBS.apiVersion && subject.kind === JOBS.kind && !isOurs,
  );
  return [...groupBy(ofJobs, ({ about }) => about)].flatMap(([uid, events]): UnseenJob[] => {
    const latestAt = events.reduce((latest, { lastAt }) => Math.max(latest, lastAt), 0);
    const reasons = events.filter(({ lastAt }) => lastAt === latestAt).map(({ reason }) => reason);
    const isCreating = reasons.every((reason) => CREATING_PODS.includes(reason));
    const { name, namespace } = events[0]?.subject ?? {};
    if (!isCreating || now - latestAt > RECENT || !name || !namespace) return [];
    const owner = { apiVersion: JOBS.apiVersion, kind: JOBS.kind, name, uid };
    return [{ owner, namespace, lacksPod: reasons.includes("FailedCreate") }];
  });
}
