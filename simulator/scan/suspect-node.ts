import type { Judgement } from "../../shared/classifier/nodes/blame.ts";
import type { NodeIncident, NodeStatus } from "../../shared/incident/node-incident.ts";
import { isQuarantined, type Node } from "../../shared/kubernetes/objects/node.ts";

/** A node that is or was suspect. Without a record, it was judged from the pods that are there now. */
export interface SuspectNode extends Judgement {
  name: string;
  idlePeers: number;
  record?: Pick<NodeStatus, "state" | "quarantine" | "suspectedAt" | "until" | "repeats" | "clearedAt" | "outcome">;
}

export function suspectOf({ node, status }: NodeIncident): SuspectNode {
  const { cause, message, hint, since, jobs, evidence, conditions = [], idlePeers } = status;
  return { name: node.name, cause, message, hint, since, jobs, evidence, conditions, idlePeers, record: status };
}

export const isStillSuspect = ({ record }: SuspectNode) => record?.state !== "Cleared";

/** The nodes that have our taint, and no open incident that will end it. */
export const strayTaints = (nodes: Node[], suspects: SuspectNode[]): string[] =>
  nodes
    .filter((node) => isQuarantined(node))
    .map(({ name }) => name)
    .filter((name) => !suspects.some((suspect) => suspect.name === name && suspect.record?.state === "Suspect"));
