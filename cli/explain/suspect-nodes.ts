import type { Cluster } from "../../shared/kubernetes/api/cluster.ts";
import { isStillSuspect, type SuspectNode, suspectOf } from "../../simulator/scan/suspect-node.ts";
import { listNodeIncidents } from "../nodes/node-incidents.ts";
import type { Explanation } from "./explanation.ts";

/** The suspect nodes that the job has pods on, and the nodes that it is or was evidence against. */
export async function suspectNodesOf(cluster: Cluster, explanation: Explanation): Promise<SuspectNode[]> {
  const { job, nodes } =
    explanation.is === "judged"
      ? explanation.assessment
      : { job: explanation.incident.job, nodes: explanation.incident.status.finding?.pods.map(({ node }) => node) };
  // Most job owners may not read NodeIncidents, so the explanation works without them.
  const { incidents } = await listNodeIncidents(cluster);
  return incidents
    .map(suspectOf)
    .filter(
      (suspect) =>
        suspect.jobs.some((failure) => failure.job.uid === job.uid) ||
        (isStillSuspect(suspect) && nodes?.includes(suspect.name)),
    );
}
