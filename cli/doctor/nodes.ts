import { INSTALL_CRD } from "../../hosts/process/preflight.ts";
import type { Cluster } from "../../shared/kubernetes/api/cluster.ts";
import {
  HEARTBEAT_PERMISSIONS,
  missingPermissions,
  NODE_PERMISSIONS,
  NODE_WATCH_PERMISSIONS,
  QUARANTINE_PERMISSIONS,
} from "../../shared/kubernetes/api/permissions.ts";
import { clockOf } from "../../shared/kubernetes/objects/meta.ts";
import { HEARTBEAT_NAMESPACE, isQuarantined, parseNode } from "../../shared/kubernetes/objects/node.ts";
import { NODES } from "../../shared/kubernetes/objects/resource.ts";
import { MINUTE } from "../../shared/runtime/duration.ts";
import { FORBIDDEN, unlessForbidden } from "../connect.ts";
import { listNodeIncidents } from "../nodes/node-incidents.ts";
import { INVOCATION, sameCluster } from "../output/invocation.ts";
import { counted } from "../output/text.ts";
import type { Check } from "./checks.ts";
import { byResource, type PermissionFlags } from "./permissions.ts";

/** The function removes a taint within seconds of its time. */
const OVERDUE_AFTER = 5 * MINUTE;

/** Finds taints that unstick has not ended in time, or that this account could not end. */
export async function checkTaints(
  cluster: Cluster,
  account: Cluster,
  flags: PermissionFlags,
  now: number,
): Promise<Check[]> {
  const name = "Taints";
  const nodes = await unlessForbidden(cluster.list(NODES, { cached: true }, parseNode));
  const tainted = nodes === FORBIDDEN ? [] : nodes.filter(isQuarantined);
  if (tainted.length === 0) return [];
  const { incidents, forbidden } = await listNodeIncidents(cluster);
  const lacking =
    flags.for === "exporter" ? [] : await unlessForbidden(missingPermissions(account, QUARANTINE_PERMISSIONS));
  const items = tainted.flatMap((node) => {
    const status = incidents.find((incident) => incident.node.name === node.name)?.status;
    if (lacking !== FORBIDDEN && lacking.length > 0) return `${node.name}: the account may not patch nodes`;
    if (forbidden) return [];
    if (status?.state !== "Suspect") return `${node.name}: no open NodeIncident will end the taint`;
    return now - status.until > OVERDUE_AFTER
      ? `${node.name}: the taint was due to end at ${clockOf(status.until)}`
      : [];
  });
  if (items.length > 0) {
    const fix = `Remove the taints yourself: ${INVOCATION} nodes release${sameCluster(flags)}`;
    return [{ name, result: "failed", detail: "unstick cannot end its taint on these nodes", items, fix }];
  }
  if (forbidden) return [{ name, result: "skipped", detail: "you may not list nodeincidents" }];
  return [{ name, result: "ok", detail: `${counted(tainted.length, "node")} tainted, and no taint is overdue` }];
}

/** Only ever warns: without the rights for nodes, everything else still works. */
export async function checkNodes(account: Cluster, hasCrd: boolean, flags: PermissionFlags): Promise<Check> {
  const name = "Nodes";
  const [watches, acts] = [flags.for !== "function", flags.for !== "exporter"];
  const enforces = acts && Boolean(flags.enforce ?? flags.enforceNamespaces);
  const taints = acts && flags.quarantineNodes;
  const needed = [
    ...(watches ? NODE_WATCH_PERMISSIONS : []),
    ...(acts ? NODE_PERMISSIONS : []),
    ...(taints ? QUARANTINE_PERMISSIONS : []),
  ];
  const answers = await unlessForbidden(
    Promise.all([
      missingPermissions(account, needed),
      missingPermissions(account, enforces ? HEARTBEAT_PERMISSIONS : [], HEARTBEAT_NAMESPACE),
    ]),
  );
  const items = answers === FORBIDDEN ? [] : byResource(answers.flat());
  if (!hasCrd) {
    const detail = `NodeIncident is not installed, so no node is reported${items.length > 0 ? ", and the account lacks these rights" : ""}`;
    return { name, result: "warning", detail, items, fix: INSTALL_CRD };
  }
  if (answers === FORBIDDEN) return { name, result: "skipped", detail: "you may not check the rights of this account" };
  if (items.length === 0)
    return { name, result: "ok", detail: `bad nodes can be found${taints ? " and tainted" : ""}` };
  const detail = "the account lacks rights for nodes, so unstick skips the node checks that need them";
  return { name, result: "warning", detail, items, fix: "Grant them in a role, as the Helm chart does." };
}
