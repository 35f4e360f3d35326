import { BUDGET } from "../../shared/decision/stored-plan.ts";
import type { Incident } from "../../shared/incident/incident.ts";
import { isOverdue } from "../../shared/incident/overdue.ts";
import { isOpen } from "../../shared/incident/schema.ts";
import type { Undelivered } from "../../shared/incident/undelivered.ts";
import type { ApiCluster } from "../../shared/kubernetes/api/api-cluster.ts";
import { listIncidents } from "../incidents.ts";
import { listNodeIncidents } from "../nodes/node-incidents.ts";

export type Survey = Awaited<ReturnType<typeof surveyIncidents>>;

/** Lists the incidents once, and keeps the little of each that the checks need. */
export async function surveyIncidents(cluster: ApiCluster, namespaces: string[] | undefined, now: number) {
  const list = (namespace: string | undefined) =>
    listIncidents(cluster, { namespace }, (incident) => factsOf(incident, now));
  const lists = await Promise.all((namespaces ?? [undefined]).map(list));
  const incidents = lists.flatMap(({ picked }) => picked);
  const ofNodes = (await listNodeIncidents(cluster)).incidents;
  return {
    incidents,
    unreadable: lists.flatMap(({ unreadable }) => unreadable),
    owed: [...incidents.flatMap(({ owed }) => owed), ...ofNodes.flatMap(({ status }) => owedOf(status.undelivered))],
  };
}

function factsOf({ job, status }: Incident, now: number) {
  const { state, restraints, plan, checkedAt } = status;
  const awaitsBudget = isOpen(state) && plan?.blockers?.some(({ rule }) => rule === BUDGET);
  return {
    uid: job.uid,
    namespace: job.namespace,
    checkedAt,
    cause: status.finding?.cause ?? "",
    overdueBy: isOverdue(status, now) ? now - status.nextCheckAt : 0,
    outageSince: isOpen(state) ? restraints.outageSince : undefined,
    awaitsBudgetSince: awaitsBudget ? Math.min(now, plan?.dueAt ?? now) : undefined,
    owed: owedOf(status.undelivered),
  };
}

const owedOf = (undelivered: Undelivered[] = []) =>
  undelivered.flatMap(({ event, routes }) => routes.map((route) => ({ ...route, since: Date.parse(event.time) })));
