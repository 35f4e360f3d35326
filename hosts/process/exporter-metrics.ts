import { Counter, Gauge, type Registry } from "prom-client";
import type { LiveExporter } from "../../exporter/live-exporter.ts";
import { CAUSE_NAMES } from "../../shared/classifier/causes.ts";
import { isOpen } from "../../shared/incident/schema.ts";
import { qualifiedName } from "../../shared/kubernetes/objects/resource.ts";
import { HOUR, SECOND } from "../../shared/runtime/duration.ts";

/** Namespaces come and go, so a namespace's counter is dropped after this long without a stuck job. */
const KEEP_IDLE = HOUR;

/**
 * Registers the metrics of a process that watches, and returns what samples them. They are read off the exporter's
 * state, so that a notification costs nothing more.
 */
export function exporterMetrics(
  registry: Registry,
  startedAt: number,
  byNamespace = false,
): (live: LiveExporter, now: number) => void {
  const registers = [registry];
  const team = byNamespace ? ["namespace"] : [];
  const gauge = (name: string, help: string, ...labelNames: string[]) =>
    new Gauge({ name, help, labelNames, registers });
  const incidents = gauge(
    "unstick_open_incidents",
    "Unhealthy jobs. The state is Stuck once a job has been reported, and Suspect before.",
    "state",
    "cause",
    ...team,
  );
  const gpus = gauge("unstick_stuck_gpus", "GPUs that unhealthy jobs hold now.", "state", "cause", ...team);
  const gpuSeconds = new Counter({
    name: "unstick_stuck_gpu_seconds_total",
    help: "GPU time that jobs held while unhealthy.",
    labelNames: ["cause", ...team],
    registers,
  });
  const requeued = gauge("unstick_requeued_jobs", "Jobs that were requeued and have not run since.", "cause", ...team);
  const freed = gauge(
    "unstick_requeue_freed_gpus",
    "GPUs that jobs have given back while unstick keeps them suspended.",
    "cause",
    ...team,
  );
  const held = gauge(
    "unstick_outage_held_jobs",
    "Jobs that an outage keeps from being acted on now.",
    "cause",
    ...team,
  );
  const holds = gauge(
    "unstick_held_jobs",
    "Jobs whose action is held back: paused, outage, hold, budget or noLease.",
    "reason",
    ...team,
  );
  const suspects = gauge(
    "unstick_suspect_nodes",
    "Suspect nodes. Their quarantine is tainted, wouldTaint, held or off.",
    "cause",
    "quarantine",
  );
  const overdue = gauge(
    "unstick_check_overdue_seconds",
    "How long the most overdue check has waited. It rises if the queue or the function is broken.",
  );
  const heard = gauge("unstick_watch_last_success_timestamp_seconds", "When a watch last had an answer.", "resource");
  const unsent = gauge("unstick_unsent_messages", "Jobs whose message has not reached the queue yet.");
  const pods = gauge("unstick_watched_pods", "Pods that the exporter follows.");
  const sampled = gauge(
    "unstick_hang_sample_age_seconds",
    "With hangs: how long ago the metrics were last read whole.",
  );
  if (!byNamespace) for (const cause of CAUSE_NAMES) gpuSeconds.inc({ cause }, 0);

  const counting = new Map<string, { labels: { cause: string; namespace: string }; at: number }>();
  let sampledAt = startedAt;
  return (live, now) => {
    const seconds = Math.max(0, now - sampledAt) / SECOND;
    sampledAt = now;
    const stats = live.exporter.stats();
    for (const metric of [incidents, gpus, requeued, freed, held, holds, suspects, heard]) metric.reset();

    let firstDueAt = now;
    for (const {
      job,
      state,
      cause,
      gpus: asked,
      nextCheckAt,
      inOutage,
      heldBy,
      isRetrying,
      freedGpus,
    } of stats.incidents) {
      firstDueAt = Math.min(firstDueAt, nextCheckAt);
      if (!isOpen(state) || cause === undefined) continue;
      const whose = byNamespace ? { namespace: job.namespace } : {};
      incidents.inc({ state, cause, ...whose });
      if (isRetrying) requeued.inc({ cause, ...whose });
      if (freedGpus > 0) freed.inc({ cause, ...whose }, freedGpus);
      if (inOutage) held.inc({ cause, ...whose });
      if (heldBy) holds.inc({ reason: heldBy, ...whose });
      // The GPU count comes from a user's spec, and a counter throws on anything but a finite increase.
      const count = asked > 0 && asked < Number.MAX_SAFE_INTEGER ? asked : 0;
      gpus.inc({ state, cause, ...whose }, count);
      if (count === 0) continue;
      gpuSeconds.inc({ cause, ...whose }, count * seconds);
      if (byNamespace)
        counting.set(`${cause}/${job.namespace}`, { labels: { cause, namespace: job.namespace }, at: now });
    }
    for (const [key, { labels, at }] of counting) {
      if (now - at < KEEP_IDLE) continue;
      gpuSeconds.remove(labels);
      counting.delete(key);
    }
    for (const { incident } of stats.nodes)
      if (incident?.state === "Suspect") suspects.inc({ cause: incident.cause, quarantine: incident.quarantine.state });
    overdue.set((now - firstDueAt) / SECOND);
    for (const [resource, at] of live.watches.heardAt()) heard.set({ resource: qualifiedName(resource) }, at / SECOND);
    unsent.set(stats.unsent);
    pods.set(stats.pods);
    if (live.poller) sampled.set((now - (live.poller.sampledAt ?? startedAt)) / SECOND);
    else sampled.remove();
  };
}
