import { Registry } from "prom-client";
import * as z from "zod";
import { handleBatch } from "../../functions/reconcile/handler.ts";
import { exporterMetrics } from "../../hosts/process/exporter-metrics.ts";
import { lastPollGauge, measureHandler } from "../../hosts/process/handler-metrics.ts";
import { markdownTable } from "./formats.ts";

/** prom-client's own type for a registered metric leaves out its labels. */
const metricSchema = z.object({ name: z.string(), help: z.string(), labelNames: z.array(z.string()) });

export function metricsTable(): string {
  const registry = new Registry();
  exporterMetrics(registry, 0);
  measureHandler(registry, handleBatch);
  lastPollGauge(registry);
  const rows = registry.getMetricsAsArray().map((metric) => {
    const { name, help, labelNames } = metricSchema.parse(metric);
    return [`\`${name}\``, labelNames.map((label) => `\`${label}\``).join(", "), help];
  });
  return markdownTable(["Metric", "Labels", "Meaning"], rows);
}
