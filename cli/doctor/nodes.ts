import { INSTALL_CRD } from "../../hosts/process/preflight.ts";
import type { Cluster } from "../../shared/kubernetes/api/cluster.ts";
import {
  HEARTBEAT_PERMISSIONS,
  missingPermissions,
  NODE_PERMISSIONS,
  NODE_WATCH_PERMISSIONS,
  QUARANTINE_PERMISSIONS,
} from "../../shared/kubernetes/api/permissions.ts";
import { HEARTBEAT_NAMESPACE } from "../../shared/kubernetes/objects/node.ts";
import { FORBIDDEN, unlessForbidden } from "../connect.ts";
import type { Check } from "./checks.ts";
import { byResource, type PermissionFlags } from "./permissions.ts";

/** Only ever warns: without the rights for nodes, everything else still works. */
export async function checkNodes(account: Cluster, hasCrd: boolean, flags: PermissionFlags): Promise<Check> {
  const name = "Nodes";
  const [watches, acts] = [flags.for !== "function", flags.for !== "exporter"];
  const taints = acts && flags.quarantineNodes;
  const needed = [
    ...(watches ? NODE_WATCH_PERMISSIONS : []),
    ...(acts ? NODE_PERMISSIONS : []),
    ...(taints ? QUARANTINE_PERMISSIONS : []),
  ];
  const answers = await unlessForbidden(
    Promise.all([
      missingPermissions(account, needed),
      missingPermissions(account, acts ? HEARTBEAT_PERMISSIONS : [], HEARTBEAT_NAMESPACE),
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
