import { readdirSync, readFileSync } from "node:fs";
import { Registry } from "prom-client";
import { parse } from "yaml";
import * as z from "zod";
import { createProgram } from "../../cli/program.ts";
import { recordingLineSchema } from "../../events/recording.ts";
import { exporterMetrics } from "../../hosts/process/exporter-metrics.ts";
import { measureHandler } from "../../hosts/process/handler-metrics.ts";
import { settingsSchema } from "../../infra/aws/settings.ts";
import { statusSchema } from "../../shared/incident/schema.ts";

// A surface maps each thing that users may write or read to its forms: more than one where a schema has alternatives.

const read = (path) => parse(readFileSync(path, "utf8"));
const jsonSchemaOf = (schema) => z.toJSONSchema(schema, { io: "input" });

export function commandSurface(command, path = "unstick") {
  const surface = { [path]: [{}] };
  for (const [index, { required, variadic, argChoices }] of command.registeredArguments.entries())
    surface[`${path} <${index + 1}>`] = [{ required: required || undefined, variadic, enum: argChoices }];
  for (const option of command.options) {
    surface[`${path} ${option.long}`] = [
      {
        type: option.isBoolean() ? "switch" : "value",
        short: option.short,
        required: option.mandatory || undefined,
        variadic: option.variadic || undefined,
        enum: option.argChoices,
        default: option.defaultValue,
        env: option.envVar,
      },
    ];
  }
  for (const child of command.commands) Object.assign(surface, commandSurface(child, `${path} ${child.name()}`));
  return surface;
}

export function schemaSurface(schema, path = "", required = undefined, surface = {}) {
  const { anyOf, oneOf, properties = {}, items, additionalProperties, propertyNames } = schema;
  for (const alternative of anyOf ?? oneOf ?? []) schemaSurface(alternative, path, required, surface);
  if (anyOf ?? oneOf) return surface;

  const bound = (value) => (Math.abs(value) < Number.MAX_SAFE_INTEGER ? value : undefined);
  for (const type of [schema.type].flat()) {
    surface[path || "."] = [
      ...(surface[path || "."] ?? []),
      {
        type,
        required,
        enum: "const" in schema ? [schema.const] : schema.enum,
        keys: propertyNames?.enum,
        closed: additionalProperties === false || undefined,
        format: schema.format ?? schema.pattern,
        min: bound(schema.minimum ?? schema.minLength ?? schema.minItems),
        max: bound(schema.maximum ?? schema.maxLength ?? schema.maxItems),
      },
    ];
  }
  for (const [name, field] of Object.entries(properties))
    schemaSurface(field, `${path}.${name}`, schema.required?.includes(name) || undefined, surface);
  if (items) schemaSurface(items, `${path}.*`, undefined, surface);
  if (additionalProperties?.type ?? additionalProperties?.anyOf)
    schemaSurface(additionalProperties, `${path}.*`, undefined, surface);
  return surface;
}

/** Helm fills in the chart's own values, so a user need not give those. */
function lessDefaults(schema, defaults) {
  const fields = Object.entries(schema.properties ?? {});
  return {
    ...schema,
    required: schema.required?.filter((name) => defaults?.[name] === undefined),
    properties: Object.fromEntries(fields.map(([name, field]) => [name, lessDefaults(field, defaults?.[name])])),
  };
}

function metricSurface() {
  const registry = new Registry();
  exporterMetrics(registry, 0);
  measureHandler(registry, undefined);
  return Object.fromEntries(
    registry.getMetricsAsArray().map(({ name, type, labelNames }) => [name, [{ type, labels: labelNames }]]),
  );
}

/** Today's surfaces, by name. The generated schemas are kept up to date by another test. */
export function surfaces() {
  const events = readdirSync("events/schemas").filter((file) => file.startsWith("dev.unstick."));
  const [crd] = read("infra/chart/generated/crd.yaml").spec.versions;
  const schemas = [
    ...events.map((file) => [`event ${file.replace(".json", "")}`, read(`events/schemas/${file}`)]),
    ["policy file", read("events/schemas/policy.json")],
    ["routes file", read("events/schemas/routes.json")],
    ["chart values", lessDefaults(read("infra/chart/values.schema.json"), read("infra/chart/values.yaml"))],
    ["AWS settings", jsonSchemaOf(settingsSchema)],
    [`JobIncident ${crd.name}`, crd.schema.openAPIV3Schema],
    ["JobIncident status", jsonSchemaOf(statusSchema)],
    ...recordingLineSchema.options.map((line) => [`line ${line.shape.type.value}`, jsonSchemaOf(line)]),
  ];
  return {
    commands: commandSurface(createProgram()),
    metrics: metricSurface(),
    ...Object.fromEntries(schemas.map(([name, schema]) => [name, schemaSurface(schema)])),
  };
}

/** Only the exporter and the function exchange these. */
const QUEUE_MESSAGE = /^event .*\.(changed|due)\.v1$/;
/** The function's own bookkeeping. It may change shape, as long as stored incidents open: see stored.test.ts. */
const PRIVATE_FIELD =
  /^(\.status)?\.(memory|said|restraints|claim|outbox|episode|subject|scope|run|wrapper|failing|overstays)\b/;

/** Leaves out what the docs do not show, since no promise covers that. */
export function documented(all) {
  const withoutPrivate = (surface) => Object.entries(surface).filter(([path]) => !PRIVATE_FIELD.test(path));
  return Object.fromEntries(
    Object.entries(all)
      .filter(([name]) => !QUEUE_MESSAGE.test(name))
      .map(([name, surface]) => [
        name,
        name.startsWith("JobIncident") ? Object.fromEntries(withoutPrivate(surface)) : surface,
      ]),
  );
}
