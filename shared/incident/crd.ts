import * as z from "zod";
import type { Resource } from "../kubernetes/objects/resource.ts";
import { groupOf, INCIDENTS, NODE_INCIDENTS, qualifiedName } from "../kubernetes/objects/resource.ts";
import { nodeSpecSchema, nodeStatusSchema } from "./node-incident.ts";
import { specSchema, statusSchema } from "./schema.ts";

const COLUMNS = [
  { name: "Kind", type: "string", jsonPath: ".spec.job.kind" },
  { name: "Job", type: "string", jsonPath: ".spec.job.name" },
  { name: "State", type: "string", jsonPath: ".status.state" },
  { name: "Cause", type: "string", jsonPath: ".status.finding.cause" },
  { name: "GPUs", type: "number", jsonPath: ".status.finding.gpus" },
  { name: "Mode", type: "string", jsonPath: ".status.mode" },
  { name: "Plan", type: "string", jsonPath: ".status.plan.action" },
  { name: "Age", type: "date", jsonPath: ".status.firstSeenAt" },
  { name: "Due", type: "string", jsonPath: ".status.plan.at", priority: 1 },
  { name: "Node", type: "string", jsonPath: ".status.finding.pods[0].node", priority: 1 },
  { name: "Message", type: "string", jsonPath: ".status.finding.message", priority: 1 },
];

/**
 * Describes the top level for `kubectl explain`, and prunes nothing. The function checks what it reads, and a function
 * that is upgraded before its CRD must not lose the fields that it has added.
 */
function outline(schema: z.ZodType) {
  const keepAll = { "x-kubernetes-preserve-unknown-fields": true };
  const fields = Object.entries(z.toJSONSchema(schema, { io: "input" }).properties ?? {});
  const properties = fields.map(([name, field]) => {
    const { type, description } = typeof field === "object" ? field : { type: undefined, description: undefined };
    return [
      name,
      { type, description, ...(type === "object" && keepAll), ...(type === "array" && { items: keepAll }) },
    ];
  });
  return { type: "object", ...keepAll, properties: Object.fromEntries(properties) };
}

const NODE_COLUMNS = [
  { name: "State", type: "string", jsonPath: ".status.state" },
  { name: "Cause", type: "string", jsonPath: ".status.cause" },
  { name: "Quarantine", type: "string", jsonPath: ".status.quarantine.state" },
  { name: "Until", type: "string", jsonPath: ".status.until" },
  { name: "Age", type: "date", jsonPath: ".status.suspectedAt" },
  { name: "Message", type: "string", jsonPath: ".status.message", priority: 1 },
];

export const incidentCrd = () =>
  crdOf(INCIDENTS, "Namespaced", "ji", COLUMNS, {
    description: "What unstick has seen of one unhealthy job, and what it has done about it.",
    properties: { spec: outline(specSchema), status: outline(statusSchema) },
  });

export const nodeIncidentCrd = () =>
  crdOf(NODE_INCIDENTS, "Cluster", "ni", NODE_COLUMNS, {
    description: "Why unstick suspects one node, or did, and whether it has tainted it.",
    properties: { spec: outline(nodeSpecSchema), status: outline(nodeStatusSchema) },
  });

function crdOf(resource: Resource, scope: string, shortName: string, columns: object[], schema: object): object {
  const { apiVersion, kind, plural } = resource;
  const group = groupOf(apiVersion);
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: qualifiedName(resource) },
    spec: {
      group,
      scope,
      names: { kind, plural, singular: kind.toLowerCase(), shortNames: [shortName] },
      versions: [
        {
          name: apiVersion.slice(group.length + 1),
          served: true,
          storage: true,
          // No status subresource: the function is the only writer, and one write saves everything.
          additionalPrinterColumns: columns,
          schema: {
            openAPIV3Schema: { type: "object", required: ["spec"], ...schema },
          },
        },
      ],
    },
  };
}
