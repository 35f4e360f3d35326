import { changeEventSchema } from "../../events/change.ts";
import { nodeChangedSchema, nodeEventSchema } from "../../events/node.ts";
import { publishedEventSchema } from "../../events/published.ts";
import { routesSchema } from "../../functions/notify/routes.ts";
import { incidentCrd, nodeIncidentCrd } from "../../shared/incident/crd.ts";
import { policySchema } from "../../shared/policy/schema.ts";
import { causesTable, rulesTables } from "./causes.ts";
import { chartValuesSchema } from "./chart-values.ts";
import { commandsTable } from "./commands.ts";
import { asyncApi, attributesTable, nodeTypesTable, typesTable } from "./events.ts";
import { jsonSchema, yaml } from "./formats.ts";
import { metricsTable } from "./metrics.ts";
import type { Output } from "./output.ts";
import { chartPermissions, permissionsTable } from "./permissions.ts";
import { terraformWords } from "./terraform-words.ts";

const eventSchemas = [
  ...publishedEventSchema.options,
  ...nodeEventSchema.options,
  ...changeEventSchema.options,
  nodeChangedSchema,
].map((schema) => {
  const type = schema.shape.type.value;
  return { path: `events/schemas/${type}.json`, render: () => jsonSchema(type, schema) };
});

/** All that `npm run generate` writes. A test fails when a file differs from its row. */
export const outputs: Output[] = [
  ...eventSchemas,
  { path: "events/schemas/asyncapi.yaml", render: () => yaml(asyncApi()) },
  { path: "events/schemas/routes.json", render: () => jsonSchema("unstick routes", routesSchema) },
  { path: "events/schemas/policy.json", render: () => jsonSchema("unstick policy", policySchema) },
  { path: "infra/chart/values.schema.json", render: chartValuesSchema },
  { path: "infra/chart/generated/crd.yaml", render: () => yaml(incidentCrd()) },
  { path: "infra/chart/generated/node-crd.yaml", render: () => yaml(nodeIncidentCrd()) },
  { path: "infra/chart/generated/rights.yaml", render: () => yaml(chartPermissions()) },
  { path: "infra/terraform/generated/words.json", render: terraformWords },
  { path: "docs/reference/permissions.md", region: "rights", render: permissionsTable },
  { path: "docs/reference/causes.md", region: "causes", render: causesTable },
  { path: "docs/reference/causes.md", region: "rules", render: rulesTables },
  { path: "docs/reference/events.md", region: "types", render: typesTable },
  { path: "docs/reference/events.md", region: "node-types", render: nodeTypesTable },
  { path: "docs/reference/events.md", region: "attributes", render: attributesTable },
  { path: "docs/reference/metrics.md", region: "metrics", render: metricsTable },
  { path: "docs/reference/cli.md", region: "commands", render: commandsTable },
];
