import { INSTALL_CRD } from "../../hosts/process/preflight.ts";
import { served } from "../../shared/kubernetes/api/discovery.ts";
import type { KubeconfigChoice } from "../../shared/kubernetes/api/kubeconfig.ts";
import { parseNode } from "../../shared/kubernetes/objects/node.ts";
import { NODE_INCIDENTS, NODES } from "../../shared/kubernetes/objects/resource.ts";
import { UserError } from "../../shared/runtime/errors.ts";
import { isStillSuspect, strayTaints, suspectOf } from "../../simulator/scan/suspect-node.ts";
import { FORBIDDEN, unlessForbidden, withConnection } from "../connect.ts";
import { painter } from "../output/colour.ts";
import { INVOCATION, sameCluster } from "../output/invocation.ts";
import { isDataFormat, printData, printLines, warn } from "../output/print.ts";
import { nodeData } from "./node-data.ts";
import { listNodeIncidents } from "./node-incidents.ts";
import { nodesLines } from "./node-lines.ts";

export function listNodes(flags: KubeconfigChoice & { all?: boolean; output?: string }): Promise<void> {
  return withConnection(flags, async (cluster) => {
    const [[crd], nodes] = await Promise.all([
      served(cluster, [NODE_INCIDENTS]),
      unlessForbidden(cluster.list(NODES, { cached: true }, parseNode)),
    ]);
    const { incidents, forbidden, unseen } = await listNodeIncidents(cluster);
    const scanHint = `To check nodes by their current pods: ${INVOCATION} scan -A`;
    if (crd && forbidden) throw new UserError("You may not list nodeincidents", scanHint);
    const suspects = incidents.map(suspectOf).filter((suspect) => flags.all || isStillSuspect(suspect));
    const strays = nodes === FORBIDDEN ? [] : strayTaints(nodes, suspects);
    const absent = "The NodeIncident CRD is not installed, so no node has been checked";
    if (!crd && strays.length === 0) throw new UserError(absent, `${scanHint}. ${INSTALL_CRD}`);
    if (!crd) unseen.push(`${absent}.`);
    if (nodes === FORBIDDEN) unseen.push("You may not list nodes, so a taint without an incident is not seen.");

    if (isDataFormat(flags.output)) {
      await printData(flags.output, { nodes: suspects.map(nodeData), strayTaints: strays, unseen });
    } else {
      printLines(nodesLines(suspects, strays, Date.now(), sameCluster(flags), painter()));
    }
    for (const gap of unseen) warn(gap);
  });
}
