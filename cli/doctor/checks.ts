import { INSTALL_CRD, isGone } from "../../hosts/process/preflight.ts";
import { readControlLease } from "../../shared/incident/control-lease.ts";
import { noHome } from "../../shared/incident/no-home.ts";
import type { ApiCluster } from "../../shared/kubernetes/api/api-cluster.ts";
import { clockOf } from "../../shared/kubernetes/objects/meta.ts";
import { FORBIDDEN } from "../connect.ts";
import { INVOCATION } from "../output/invocation.ts";

export interface Check {
  name: string;
  /** A warning may be intended. A skipped check proves nothing either way. */
  result: "ok" | "warning" | "failed" | "skipped";
  detail: string;
  items?: string[];
  fix?: string;
  /** YAML to add to the policy. */
  policy?: string;
}

export const checkCrd = (installed: boolean): Check =>
  installed
    ? { name: "CRD", result: "ok", detail: "JobIncident is installed" }
    : { name: "CRD", result: "failed", detail: "JobIncident is not installed", fix: INSTALL_CRD };

export async function checkHome(cluster: ApiCluster, home: string | undefined): Promise<Check> {
  const name = "Home";
  if (home === undefined) return { name, result: "skipped", detail: "pass -n with unstick's own namespace" };
  if (!(await isGone(cluster, home))) return { name, result: "ok", detail: `namespace ${home}` };
  const { problem, remedy } = noHome(home);
  return { name, result: "failed", detail: problem, fix: remedy };
}

export async function checkPause(
  cluster: ApiCluster,
  homes: string[] | typeof FORBIDDEN,
  clusterFlags: string,
): Promise<Check> {
  const name = "Pause";
  if (homes === FORBIDDEN) {
    const fix = "Pass -n with unstick's own namespace, if you may read it there.";
    return { name, result: "skipped", detail: "you may not read unstick's Lease", fix };
  }
  if (homes.length === 0) return { name, result: "skipped", detail: "there is no Lease, so nothing has enforced here" };
  const controls = await Promise.all(homes.map((home) => readControlLease(cluster, home)));
  const paused = homes.filter((_, index) => controls[index]?.paused);
  if (paused.length === 0) return { name, result: "ok", detail: `not paused in namespace ${homes.join(", ")}` };
  const detail = `paused in namespace ${paused.join(", ")}, so no job is acted on`;
  if (!controls.some(({ pausedByHand }) => pausedByHand)) {
    const until = clockOf(Math.max(...controls.map(({ pausedUntil = 0 }) => pausedUntil)));
    return { name, result: "warning", detail: `${detail}. An uninstall set this pause, which ends at ${until}` };
  }
  const resume = `${INVOCATION} resume${paused.length === 1 ? ` -n ${paused[0]}` : ""}${clusterFlags}`;
  return { name, result: "warning", detail, fix: `When it is safe: ${resume}` };
}
