import { isWaitClass } from "../../shared/classifier/causes.ts";
import { HEARTBEAT_EVERY, readControlLease } from "../../shared/incident/control-lease.ts";
import type { ApiCluster } from "../../shared/kubernetes/api/api-cluster.ts";
import { formatDuration, MINUTE } from "../../shared/runtime/duration.ts";
import { FORBIDDEN } from "../connect.ts";
import { jobName } from "../job-names.ts";
import { counted } from "../output/text.ts";
import type { Check } from "./checks.ts";
import type { Look } from "./look.ts";
import type { Survey } from "./survey.ts";

const SILENT_AFTER = 3 * HEARTBEAT_EVERY;
/** An error gets its incident within seconds, whatever the policy's graces. */
const NOTICED_WITHIN = MINUTE;
const MOST_LISTED = 10;
const SEE_IT_RUNS = "See that `unstick run` is running, or else the exporter and the function, and read their logs.";

/** What shows, besides its incidents, whether an installation is at work. */
export interface Signs {
  heartbeats: { home: string; at: number }[];
  /** The jobs that have shown an error for long enough to have an incident. */
  stuck: { uid: string; told: string }[];
}

/** Read these before the incidents, so that a job which gets its incident in between is not missed. */
export async function readSigns(cluster: ApiCluster, homes: string[], looks: Look[]): Promise<Signs> {
  const leases = await Promise.all(homes.map(async (home) => ({ home, ...(await readControlLease(cluster, home)) })));
  return {
    heartbeats: leases.flatMap(({ home, renewedAt: at }) => (at ? { home, at } : [])),
    stuck: looks.flatMap(stuckIn),
  };
}

function stuckIn({ inventory, assessments }: Look): Signs["stuck"] {
  return assessments.flatMap(({ job, problem, unseenKind }) => {
    if (problem?.state !== "Stuck" || unseenKind || isWaitClass(problem.finding.class)) return [];
    const { cause, since } = problem.finding;
    const told = `${jobName(job)} in ${job.namespace}: ${cause} for ${formatDuration(inventory.now - since)}`;
    return inventory.now - since >= NOTICED_WITHIN ? { uid: job.uid, told } : [];
  });
}

/** Only the exporter's timer and the function's answer move `nextCheckAt`, so that shows whether both are alive. */
export function checkLiveness(survey: Survey | typeof FORBIDDEN, { heartbeats, stuck }: Signs, now: number): Check {
  const name = "Liveness";
  const failed = (detail: string, items?: string[], fix = SEE_IT_RUNS): Check => ({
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
    return failed(detail, unreadable);
  }
  if (unreadable.length > 0)
    return {
      name,
      result: "failed",
      detail: `cannot read ${counted(unreadable.length, "incident")}`,
      items: unreadable,
    };

  // An installation that has since been moved to Lambda, or to observe mode, leaves its last heartbeat behind.
  const checkedAt = incidents.reduce((latest, one) => Math.max(latest, one.checkedAt), 0);
  const silent = heartbeats.find(({ at }) => now - at > SILENT_AFTER && checkedAt < at + SILENT_AFTER);
  if (silent) {
    const fix = `${SEE_IT_RUNS} If it now only observes, or has been removed: kubectl delete lease unstick -n ${silent.home}`;
    return failed(
      `the Lease in namespace ${silent.home} was last renewed ${formatDuration(now - silent.at)} ago`,
      undefined,
      fix,
    );
  }
  const beatAt = Math.max(0, ...heartbeats.map(({ at }) => at));
  const beats = now - beatAt <= SILENT_AFTER;

  const known = new Set(incidents.map(({ uid }) => uid));
  const unnoticed = survey === FORBIDDEN ? [] : stuck.filter(({ uid }) => !known.has(uid));
  if (unnoticed.length > 0) {
    const detail = `there is no incident for ${counted(unnoticed.length, "stuck job")}`;
    const items = unnoticed.slice(0, MOST_LISTED).map(({ told }) => told);
    const scope = "If it is meant to leave them out, pass its --namespaces and --policy.";
    const isAtWork = beats || now - checkedAt <= SILENT_AFTER;
    return isAtWork
      ? { name, result: "warning", detail, items, fix: scope }
      : failed(detail, items, `${SEE_IT_RUNS} ${scope}`);
  }
  const good = [
    beats && `the Lease was renewed ${formatDuration(now - beatAt)} ago`,
    incidents.length > 0 && `no check is overdue, in ${counted(incidents.length, "incident")}`,
  ].filter(Boolean);
  if (good.length > 0) return { name, result: "ok", detail: good.join("; ") };
  const detail =
    survey === FORBIDDEN ? "you may not list jobincidents" : "there is no heartbeat, incident or stuck job to tell by";
  return { name, result: "skipped", detail };
}
