import { isWaitClass } from "../../shared/classifier/causes.ts";
import { HEARTBEAT_EVERY, readControlLease } from "../../shared/incident/control-lease.ts";
import type { ApiCluster } from "../../shared/kubernetes/api/api-cluster.ts";
import { formatDuration, MINUTE } from "../../shared/runtime/duration.ts";
import { FORBIDDEN } from "../connect.ts";
import { jobName } from "../job-names.ts";
import { counted } from "../output/text.ts";
import type { Check } from "./checks.ts";
import type { Scan } from "./scans.ts";
import type { Survey } from "./survey.ts";

const SILENT_AFTER = 3 * HEARTBEAT_EVERY;
/** An error gets its incident within seconds, whatever the policy's graces. */
const NOTICED_WITHIN = MINUTE;
const MAX_LISTED = 10;
const CHECK_PROCESSES = "Check that `unstick run`, or the exporter and the function, are running, and read their logs.";

/** Evidence, other than incidents, of whether an installation is running. */
export interface Vitals {
  heartbeats: { home: string; at: number }[];
  /** The jobs that have shown an error for long enough to have an incident. */
  stuck: { uid: string; summary: string }[];
}

/** Read these before the incidents, so that a job which gets its incident in between is not missed. */
export async function readVitals(cluster: ApiCluster, homes: string[], scans: Scan[]): Promise<Vitals> {
  const leases = await Promise.all(homes.map(async (home) => ({ home, ...(await readControlLease(cluster, home)) })));
  return {
    heartbeats: leases.flatMap(({ home, renewedAt: at }) => (at ? { home, at } : [])),
    stuck: scans.flatMap(stuckIn),
  };
}

function stuckIn({ inventory, assessments }: Scan): Vitals["stuck"] {
  return assessments.flatMap(({ job, problem, unseenKind }) => {
    if (problem?.state !== "Stuck" || unseenKind || isWaitClass(problem.finding.class)) return [];
    const { cause, since } = problem.finding;
    const summary = `${jobName(job)} in ${job.namespace}: ${cause} for ${formatDuration(inventory.now - since)}`;
    return inventory.now - since >= NOTICED_WITHIN ? { uid: job.uid, summary } : [];
  });
}

/** Only the exporter's timer and the function's answer move `nextCheckAt`, so that shows whether both are alive. */
export function checkLiveness(survey: Survey | typeof FORBIDDEN, { heartbeats, stuck }: Vitals, now: number): Check {
  const name = "Liveness";
  const failed = (detail: string, items?: string[], fix?: string): Check => ({
    name,
    result: "failed",
    detail,
    items,
    fix,
  });
  const { incidents, unreadable } = survey === FORBIDDEN ? { incidents: [], unreadable: [] } : survey;
  const overdue = incidents.map(({ overdueBy }) => overdueBy).filter((delay) => delay > 0);
  if (overdue.length > 0) {
    const worst = formatDuration(overdue.reduce((a, b) => Math.max(a, b)));
    const detail = `a check is overdue for ${overdue.length} of ${counted(incidents.length, "incident")}, by up to ${worst}`;
    return failed(detail, unreadable, CHECK_PROCESSES);
  }
  if (unreadable.length > 0) return failed(`cannot read ${counted(unreadable.length, "incident")}`, unreadable);

  // An installation that has since been moved to Lambda, or to observe mode, leaves its last heartbeat behind.
  const checkedAt = incidents.reduce((latest, one) => Math.max(latest, one.checkedAt), 0);
  const silent = heartbeats.find(({ at }) => now - at > SILENT_AFTER && checkedAt < at + SILENT_AFTER);
  if (silent) {
    const fix = `${CHECK_PROCESSES} If it now only observes, or has been removed: kubectl delete lease unstick -n ${silent.home}`;
    const detail = `the Lease in namespace ${silent.home} was last renewed ${formatDuration(now - silent.at)} ago`;
    return failed(detail, undefined, fix);
  }
  const beatAt = Math.max(0, ...heartbeats.map(({ at }) => at));
  const beats = now - beatAt <= SILENT_AFTER;

  const known = new Set(incidents.map(({ uid }) => uid));
  const unnoticed = survey === FORBIDDEN ? [] : stuck.filter(({ uid }) => !known.has(uid));
  if (unnoticed.length > 0) {
    const detail = `there is no incident for ${counted(unnoticed.length, "stuck job")}`;
    const items = unnoticed.slice(0, MAX_LISTED).map(({ summary }) => summary);
    const scope = "If the installation is meant to skip these jobs, pass its --namespaces and --policy.";
    const isRunning = beats || now - checkedAt <= SILENT_AFTER;
    return isRunning
      ? { name, result: "warning", detail, items, fix: scope }
      : failed(detail, items, `${CHECK_PROCESSES} ${scope}`);
  }
  const good = [
    beats && `the Lease was renewed ${formatDuration(now - beatAt)} ago`,
    incidents.length > 0 && `no check is overdue, in ${counted(incidents.length, "incident")}`,
  ].filter(Boolean);
  if (good.length > 0) return { name, result: "ok", detail: good.join("; ") };
  const detail =
    survey === FORBIDDEN ? "you may not list jobincidents" : "no heartbeat, incident or stuck job to go by";
  return { name, result: "skipped", detail };
}
