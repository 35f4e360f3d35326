import { cleared, parseNodeIncident, saveNodeIncident } from "../../shared/incident/node-incident.ts";
import type { Cluster } from "../../shared/kubernetes/api/cluster.ts";
import type { KubeconfigChoice } from "../../shared/kubernetes/api/kubeconfig.ts";
import { retryOnConflict } from "../../shared/kubernetes/api/retry-on-conflict.ts";
import { isQuarantined, parseNode, quarantineWrite } from "../../shared/kubernetes/objects/node.ts";
import { NODE_INCIDENTS, NODES } from "../../shared/kubernetes/objects/resource.ts";
import { messageOf, UserError } from "../../shared/runtime/errors.ts";
import { FORBIDDEN, unlessForbidden, withConnection } from "../connect.ts";
import { printLines, warn } from "../output/print.ts";
import { safeText } from "../output/text.ts";
import { listNodeIncidents } from "./node-incidents.ts";

export const release = (names: string[], flags: KubeconfigChoice) =>
  withConnection(flags, (cluster) => releaseNodes(cluster, names, (line) => printLines([safeText(line)])));

/** Without names, every node. A taint goes even if its incident is absent or unreadable. */
export async function releaseNodes(cluster: Cluster, names: string[], say: (line: string) => void): Promise<void> {
  const nodes = await unlessForbidden(cluster.list(NODES, {}, parseNode));
  if (nodes === FORBIDDEN) {
    throw new UserError("Nothing was released: you may not list nodes", "Ask for the rights to list and patch them.");
  }
  const { incidents, unseen } = await listNodeIncidents(cluster);
  for (const gap of unseen) warn(gap);
  const known = new Set([...nodes, ...incidents.map(({ node }) => node)].map(({ name }) => name));
  const unknown = names.find((name) => !known.has(name));
  if (unknown !== undefined)
    throw new UserError(`Nothing was released: there is no node "${unknown}"`, "Check the name.");

  const tainted = nodes.filter(isQuarantined).map(({ name }) => name);
  const suspects = incidents.filter(({ status }) => status.state === "Suspect").map(({ node }) => node.name);
  const chosen = new Set(names.length > 0 ? names : [...tainted, ...suspects].sort());
  if (chosen.size === 0) say("No node is suspect, and none has unstick's taint.");

  // One refusal must not leave the other nodes tainted.
  const failures: string[] = [];
  for (const name of chosen) {
    await releaseNode(cluster, name, suspects.includes(name)).then(
      (done) => say(`Node ${name} ${done.join(", and ") || "was neither suspect nor tainted"}.`),
      (error) => failures.push(`${name} (${messageOf(error)})`),
    );
  }
  if (failures.length > 0) {
    const remedy = "You need the rights to get and patch nodes, and to get and update nodeincidents.";
    throw new UserError(`Could not release ${failures.join(", or ")}`, remedy);
  }
}

/** Both writes are conditional, so a function that taints the node meanwhile makes this start again. */
async function releaseNode(cluster: Cluster, name: string, isSuspect: boolean): Promise<string[]> {
  const done = new Set<string>();
  return retryOnConflict(async () => {
    const stored = isSuspect && (await cluster.get({ resource: NODE_INCIDENTS, name }));
    const object = await cluster.get({ resource: NODES, name });
    const node = object ? parseNode(object) : undefined;
    if (node && isQuarantined(node)) {
      await cluster.write(quarantineWrite(node, false));
      done.add("is no longer tainted");
    }
    const incident = stored ? parseNodeIncident(stored) : undefined;
    if (incident?.status.state === "Suspect") {
      // This queues an event, which the function publishes.
      await saveNodeIncident(
        cluster,
        cleared(incident, "released", incident.status.cluster ?? "kubernetes", Date.now()),
      );
    }
    return [...done, ...(isSuspect ? ["is no longer suspect"] : [])];
  });
}
