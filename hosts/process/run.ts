import { serialize } from "../../events/envelope.ts";
import type { OutboundEvent } from "../../events/outbound.ts";
import { LiveExporter } from "../../exporter/live-exporter.ts";
import { openDispatcher } from "../../functions/notify/dispatcher.ts";
import { routesSchema } from "../../functions/notify/routes.ts";
import { handleBatch } from "../../functions/reconcile/handler.ts";
import { readConfigFile } from "../../shared/files/config-file.ts";
import { isQuarantined } from "../../shared/kubernetes/objects/node.ts";
import type { Log } from "../../shared/runtime/log.ts";
import type { Publisher } from "../../shared/runtime/ports.ts";
import { runHeartbeat } from "./heartbeat.ts";
import { startInspector } from "./inspector.ts";
import { localQueue } from "./local-queue.ts";
import type { ActingOptions, HostOptions, WatchingOptions } from "./options.ts";
import { runDispatcher } from "./run-dispatcher.ts";
import { signalsFor } from "./signals.ts";
import { exportingOf, installationOf, keepHeapSmall, start, stopSignal } from "./start.ts";

export async function run(options: HostOptions & WatchingOptions & ActingOptions & { routes?: string }): Promise<void> {
  const document = options.routes ? await readConfigFile(options.routes, routesSchema, "routes file") : undefined;
  keepHeapSmall();
  const started = await start(options);
  const { cluster, policy, monitor } = started;
  const installation = installationOf(options, policy, started.log);
  const needs = { policy, watches: true, acts: installation, namespaces: options.namespaces };
  const inspector = await startInspector(cluster, needs, started.log);
  const { log, rights } = inspector;
  monitor?.watchInstallation(inspector);
  const dispatcher = document && (await openDispatcher(document, cluster, { log }));

  const publisher: Publisher<OutboundEvent> = {
    async publish(events) {
      process.stdout.write(events.map((event) => `${serialize(event)}\n`).join(""));
      await dispatcher?.publish(events);
    },
  };
  const host = {
    cluster,
    publisher,
    nodePublisher: publisher,
    routesOf: dispatcher?.routesOf,
    onlyPrints: !dispatcher,
    installation: inspector.withCurrentNamespaces(installation),
    rights: (namespace?: string) => rights.of(installation, namespace),
    now: Date.now,
    contactSince: cluster.contactSince,
    log,
  };
  const handle = monitor?.measured(handleBatch) ?? handleBatch;
  const queue = localQueue({
    handle: (batch) => handle(batch, host),
    concurrency: options.concurrency,
    retry: (event, afterMs) => live.exporter.requeue([event], Date.now() + afterMs),
    log,
  });
  const signals = await signalsFor(
    policy,
    cluster,
    options.namespaces,
    installation.enforce ? installation.home : undefined,
  );
  const live: LiveExporter = new LiveExporter({
    ...exportingOf(options),
    cluster,
    policy,
    queue,
    signals,
    mayWatch: rights.mayWatch,
    hasSubscribers: !host.onlyPrints,
    log,
  });
  monitor?.follow(live, options.watchSilence, options.metricsByNamespace);

  const signal = stopSignal(log);
  log.info(
    { enforce: installation.enforce },
    installation.enforce ? "enforcing" : "observing: no job or pod is written",
  );
  await Promise.all([
    live.run(signal),
    installation.enforce && runHeartbeat(cluster, installation.home, log, signal),
    dispatcher && runDispatcher(dispatcher, live, { ...exportingOf(options), cluster, rights, log }, signal),
  ]);
  await queue.drain();
  await dispatcher?.close();
  warnOfTaints(live, log);
  await inspector.stop();
  cluster.transport.close();
  monitor?.close();
}

/** Only a running unstick removes its taints. They are not removed on shutdown, since most stops are restarts. */
function warnOfTaints({ exporter }: LiveExporter, log: Log): void {
  const nodes = [...exporter.stats().nodes].flatMap(({ name, node }) => (node && isQuarantined(node) ? [name] : []));
  if (nodes.length > 0)
    log.warn({ nodes }, "these nodes stay tainted until unstick runs again; to free them now: unstick nodes release");
}
