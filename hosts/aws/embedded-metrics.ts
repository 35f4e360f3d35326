import { Metrics, MetricUnit } from "@aws-lambda-powertools/metrics";
import type { OutboundEvent } from "../../events/outbound.ts";

export const METRIC_NAMESPACE = "unstick";

export interface Invocation {
  cluster: string;
  messages: number;
  failed: number;
  /** How long the oldest message had been in the queue. */
  lagMs: number;
  published: OutboundEvent[];
}

/** CloudWatch finds an embedded metric only in a line of its own, with no log fields around it. */
export function writeMetrics(record: object): void {
  process.stdout.write(`${JSON.stringify(record)}\n`);
}

/** Log records in CloudWatch's embedded metric format, which cost no request. */
export function metricRecords({ cluster, messages, failed, lagMs, published }: Invocation): object[] {
  const start = () => metricsOf({ Cluster: cluster });
  const batch = start();
  batch.addMetric("Messages", MetricUnit.Count, messages);
  batch.addMetric("FailedMessages", MetricUnit.Count, failed);
  batch.addMetric("Lag", MetricUnit.Milliseconds, lagMs);
  const ofEvents = published.map((event) => {
    const metrics = start();
    // By cluster alone, and by cluster and cause.
    metrics.addDimensions({});
    metrics.addDimensions({ Cause: event.data.cause });
    metrics.addMetric(metricOf(event), MetricUnit.Count, 1);
    return metrics;
  });
  return [batch, ...ofEvents].map((metrics) => metrics.serializeMetrics());
}

function metricOf({ type, data }: OutboundEvent): string {
  switch (type) {
    case "dev.unstick.job.stuck.v1":
      return data.requeued ? "JobsRequeued" : "StuckReports";
    case "dev.unstick.job.failed.v1":
      return data.failedBy === "unstick" ? "JobsFailed" : "JobsFailedByOwner";
    case "dev.unstick.job.recovered.v1":
      return "JobsRecovered";
    case "dev.unstick.pod.replaced.v1":
      return "PodsReplaced";
    case "dev.unstick.node.suspect.v1":
      return data.quarantine.state === "tainted" ? "NodesTainted" : "NodesSuspected";
    case "dev.unstick.node.cleared.v1":
      return "NodesCleared";
  }
}

/** Lambda's own Errors does not count the records that an invocation reports as failed. */
export function failedDeliveriesRecord(FunctionName: string, failed: number): object {
  const metrics = metricsOf({ FunctionName });
  metrics.addMetric("FailedDeliveries", MetricUnit.Count, failed);
  return metrics.serializeMetrics();
}

function metricsOf(dimensions: Record<string, string>): Metrics {
  const metrics = new Metrics({ namespace: METRIC_NAMESPACE });
  // Powertools adds a `service` dimension, which the alarms do not name.
  metrics.clearDefaultDimensions();
  metrics.setDefaultDimensions(dimensions);
  return metrics;
}
