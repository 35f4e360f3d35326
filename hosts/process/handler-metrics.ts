import { Counter, Gauge, Histogram, type Registry } from "prom-client";
import QuickLRU from "quick-lru";
import type { PublishedEvent } from "../../events/published.ts";
import type { handleBatch } from "../../functions/reconcile/handler.ts";
import { CAUSE_NAMES } from "../../shared/classifier/causes.ts";
import { SECOND } from "../../shared/runtime/duration.ts";

export type Handler = typeof handleBatch;

const MAX_REMEMBERED = 2000;

/** Wraps the handler, to count the messages that it receives and the events that it publishes. */
export function measureHandler(registry: Registry, handle: Handler): Handler {
  const registers = [registry];
  const counter = (name: string, help: string, ...labelNames: string[]) =>
    new Counter({ name, help, labelNames, registers });
  const messages = counter(
    "unstick_messages_total",
    "Messages handled: done, or failed and sent back to the queue.",
    "result",
  );
  const actions = counter(
    "unstick_actions_total",
    "Requeues, failed jobs and replaced pods, or in observe mode those that would have been.",
    "action",
    "mode",
    "cause",
  );
  const lag = new Histogram({
    name: "unstick_message_lag_seconds",
    help: "From when the exporter sent a message until it had been handled.",
    buckets: [0.05, 0.25, 1, 5, 15, 60, 300],
    registers,
  });
  const lastSuccess = new Gauge({
    name: "unstick_reconcile_last_success_timestamp_seconds",
    help: "When a message was last handled without an error. A healthy cluster sends none.",
    registers,
  });
  // Prometheus sees no increase in a series that first appears at 1, and actions are rare.
  for (const result of ["done", "failed"]) messages.inc({ result }, 0);
  for (const cause of CAUSE_NAMES)
    for (const action of ["fail", "replace", "requeue"])
      for (const mode of ["observe", "enforce"]) actions.inc({ action, mode, cause }, 0);

  // Two checks of one job may both publish its event, under one id.
  const counted = new QuickLRU<string, true>({ maxSize: MAX_REMEMBERED });
  function count(event: PublishedEvent) {
    const action = actionIn(event);
    if (!action || counted.has(event.id)) return;
    actions.inc({ ...action, cause: event.data.cause });
    counted.set(event.id, true);
  }

  return async (batch, host) => {
    async function publish(events: PublishedEvent[]) {
      await host.publisher.publish(events);
      events.forEach(count);
    }
    const response = await handle(batch, { ...host, publisher: { publish } });

    const failed = new Set(response.batchItemFailures.map(({ itemIdentifier }) => itemIdentifier));
    const now = host.now();
    for (const { messageId, body } of batch.Records) {
      messages.inc({ result: failed.has(messageId) ? "failed" : "done" });
      if (failed.has(messageId)) continue;
      lastSuccess.set(now / SECOND);
      // The handler accepted the message, so the body is a valid event. The exporter's clock may be ahead of ours.
      const waited = now - Date.parse(JSON.parse(body).time);
      lag.observe(waited > 0 ? waited / SECOND : 0);
    }
    return response;
  };
}

export const lastPollGauge = (registry: Registry) =>
  new Gauge({
    name: "unstick_poll_last_success_timestamp_seconds",
    help: "When the queue last answered the worker.",
    registers: [registry],
  });

function actionIn({ type, data }: PublishedEvent): { action: string; mode: string } | undefined {
  switch (type) {
    case "dev.unstick.job.stuck.v1":
      if (data.requeued || data.wouldRequeue) return { action: "requeue", mode: data.requeued ? "enforce" : "observe" };
      return data.wouldHave && { action: data.wouldHave, mode: "observe" };
    case "dev.unstick.job.failed.v1":
      return data.failedBy === "unstick" ? { action: "fail", mode: "enforce" } : undefined;
    case "dev.unstick.pod.replaced.v1":
      return { action: "replace", mode: "enforce" };
    case "dev.unstick.job.recovered.v1":
      return undefined;
  }
}
