import { LiveExporter } from "../../exporter/live-exporter.ts";
import { openQueue } from "../aws/open-clients.ts";
import { sqsQueue } from "../aws/sqs.ts";
import { startInspector } from "./inspector.ts";
import type { HostOptions, WatchingOptions } from "./options.ts";
import { signalsFor } from "./signals.ts";
import { exportingOf, keepHeapSmall, start, stopSignal } from "./start.ts";

export async function exportToSqs(
  options: HostOptions & WatchingOptions & { queueUrl: string; homeNamespace: string },
): Promise<void> {
  keepHeapSmall();
  const started = await start(options);
  const { cluster, policy, monitor } = started;
  const needs = { policy, watches: true, acts: undefined, namespaces: options.namespaces };
  const inspector = await startInspector(cluster, needs, started.log);
  const { log, rights } = inspector;
  monitor?.watchInstallation(inspector);
  const sqs = await openQueue(options.queueUrl, 5000);

  const queue = sqsQueue(sqs, options.queueUrl, log);
  const signals = await signalsFor(policy, cluster, options.namespaces, options.homeNamespace);
  const live = new LiveExporter({
    ...exportingOf(options),
    cluster,
    policy,
    queue,
    signals,
    mayWatch: rights.mayWatch,
    hasSubscribers: true,
    log,
  });
  monitor?.follow(live, options.watchSilence, options.metricsByNamespace);
  await live.run(stopSignal(log));
  sqs.destroy();
  await inspector.stop();
  cluster.transport.close();
  monitor?.close();
}
