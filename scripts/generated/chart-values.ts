import * as z from "zod";
import { routesSchema } from "../../functions/notify/routes.ts";
import { policySchema } from "../../shared/policy/schema.ts";
import { DURATION_PATTERN } from "../../shared/runtime/duration.ts";
import { jsonSchema } from "./formats.ts";

const text = z.string().min(1);
const strings = z.record(z.string(), z.string());
/** Handed to Kubernetes, which checks it. */
const object = z.looseObject({});
const objects = z.array(object).optional();
/** A star gets as far as checks.yaml, which says what to write instead. */
const namespace = z.string().regex(/^[a-z0-9*]([a-z0-9*-]{0,61}[a-z0-9*])?$/);
const emptyOr = (form: RegExp) => z.string().regex(new RegExp(`^(${form.source})?$`));
const topicArn = emptyOr(/arn:[\w-]+:sns:[\w-]+:\d{12}:\S+/);
const roleArn = emptyOr(/arn:[\w-]+:iam::\d{12}:role\/\S+/);
/** It names a Service, and leaves room for the longest suffix within a label's 63 characters. */
const name = emptyOr(/[a-z]([a-z0-9-]{0,47}[a-z0-9])?/).optional();
const prometheusDuration = emptyOr(/(\d+(ms|[smhdwy]))+/).optional();

/**
 * values.yaml says what each one means. Helm checks the user's values once it has merged them over those, and drops a
 * key that was left blank. That is allowed where it can only mean "none".
 */
const valuesSchema = z.strictObject({
  host: z.enum(["run", "lambda", "worker"]),
  mode: z.enum(["observe", "enforce"]),
  // Blank must not come to mean every namespace.
  enforceNamespaces: z.array(namespace),
  quarantineNodes: z.boolean().optional(),
  clusterName: text,
  policy: policySchema.optional(),
  routes: routesSchema.shape.routes.optional(),
  aws: z.strictObject({
    region: emptyOr(/[a-z0-9-]+/),
    queueUrl: emptyOr(/https?:\/\/\S+/),
    topicArn,
    nodeTopicArn: topicArn.optional(),
    exporterRoleArn: roleArn,
    workerRoleArn: roleArn,
  }),
  lambda: z.strictObject({ group: text, serviceAccount: z.boolean() }),
  worker: z.strictObject({ replicas: z.int().min(1) }),
  shards: z.int().min(1).max(64),
  concurrency: z.int().min(1).max(9999),
  logLevel: z.enum(["debug", "info", "warn", "error"]),
  crd: z.strictObject({ install: z.boolean() }),
  rbac: z.strictObject({ create: z.boolean() }),
  serviceAccount: z.strictObject({
    create: z.boolean(),
    name: emptyOr(/[a-z0-9]([a-z0-9.-]*[a-z0-9])?/).optional(),
    annotations: strings.optional(),
  }),
  upgradeCheck: z.strictObject({ enabled: z.boolean() }).optional(),
  networkPolicy: z
    .strictObject({
      enabled: z.boolean(),
      metricsFrom: objects,
      // A rule without ports would open them all.
      egressPorts: z.array(z.int().min(1).max(65535)).min(1),
      egressTo: objects,
      extraEgress: objects,
    })
    .optional(),
  metricsByNamespace: z.boolean().optional(),
  dashboard: z
    .strictObject({ enabled: z.boolean(), namespace: z.string(), labels: strings, annotations: strings })
    .partial()
    .optional(),
  serviceMonitor: z.strictObject({
    enabled: z.boolean(),
    labels: strings,
    interval: prometheusDuration,
    scrapeTimeout: prometheusDuration,
    relabelings: objects,
    metricRelabelings: objects,
  }),
  alerts: z.strictObject({ enabled: z.boolean(), labels: strings }),
  image: z.strictObject({
    repository: text,
    // --set takes a tag of digits for a number.
    tag: z.union([z.string(), z.int()]),
    digest: emptyOr(/sha256:[0-9a-f]{64}/).optional(),
    pullPolicy: z.enum(["Always", "IfNotPresent", "Never"]),
  }),
  imagePullSecrets: objects,
  nameOverride: name,
  fullnameOverride: name,
  commonLabels: strings.optional(),
  extraObjects: z.array(z.union([z.looseObject({ apiVersion: text, kind: text }), text])).optional(),
  resources: object.optional(),
  podSecurityContext: object.optional(),
  podLabels: strings.optional(),
  podAnnotations: strings.optional(),
  nodeSelector: strings.optional(),
  tolerations: objects,
  affinity: object.optional(),
  priorityClassName: z.string().optional(),
  extraEnv: z.array(z.looseObject({ name: text })).optional(),
  extraVolumes: objects,
  extraVolumeMounts: objects,
  /** A parent chart passes this down, and may keep its condition here. */
  global: object.optional(),
  enabled: z.boolean().optional(),
});

/** Helm's regular expressions are Go's: they take a flag for case, and cannot look ahead. The upgrade check does the rest. */
export function chartValuesSchema(): string {
  const schema = JSON.parse(jsonSchema("unstick chart values", valuesSchema), (key, value) => {
    if (key === "pattern") return value.replace(/\(\?![^)]*\)/g, "");
    return value?.title === "Duration" ? { ...value, pattern: `(?i)${DURATION_PATTERN}` } : value;
  });
  return `${JSON.stringify(schema, null, 2)}\n`;
}
