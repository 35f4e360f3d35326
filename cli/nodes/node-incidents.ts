import * as z from "zod";
import { firstIssue } from "../../events/envelope.ts";
import { type NodeIncident, parseNodeIncident } from "../../shared/incident/node-incident.ts";
import type { Cluster } from "../../shared/kubernetes/api/cluster.ts";
import { parseMeta } from "../../shared/kubernetes/objects/meta.ts";
import { NODE_INCIDENTS } from "../../shared/kubernetes/objects/resource.ts";
import { FORBIDDEN, unlessForbidden } from "../connect.ts";

/** Empty without the CRD. One incident that cannot be read does not hide the rest. */
export async function listNodeIncidents(cluster: Cluster) {
  const unseen: string[] = [];
  const listed = await unlessForbidden(
    cluster.list(NODE_INCIDENTS, {}, (object): NodeIncident[] => {
      try {
        return [parseNodeIncident(object)];
      } catch (error) {
        if (!(error instanceof z.ZodError)) throw error;
        unseen.push(`The NodeIncident ${parseMeta(object).name} cannot be read (${firstIssue(error)}).`);
        return [];
      }
    }),
  );
  const forbidden = listed === FORBIDDEN;
  if (forbidden) unseen.push("You may not list nodeincidents, so suspect nodes are not shown.");
  return { incidents: forbidden ? [] : listed.flat(), forbidden, unseen };
}
