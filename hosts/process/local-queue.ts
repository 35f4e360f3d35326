import type { QueueEvent } from "../../events/change.ts";
import { keyOf } from "../../events/change.ts";
import { type Batch, type BatchResponse, batchOf } from "../../functions/reconcile/handler.ts";
import { SECOND } from "../../shared/runtime/duration.ts";
import type { Log } from "../../shared/runtime/log.ts";
import type { Queue } from "../../shared/runtime/ports.ts";

const BATCH_SIZE = 10;

// Twenty minutes in all, which is about as long as SQS tries a message before it is a dead letter.
const FIRST_RETRY_AFTER = 10 * SECOND;
const RETRIES = 7;

export interface LocalQueueOptions {
  handle(batch: Batch): Promise<BatchResponse>;
  concurrency: number;
  /** Takes back a message whose check failed. */
  retry(event: QueueEvent, afterMs: number): void;
  log: Log;
}

/**
 * Stands in for SQS within one process. It holds only the messages in progress: while it is full a send waits, and the
 * exporter keeps the rest, one message for each job. A message whose check fails goes back to the exporter too.
 */
export function localQueue({ handle, concurrency, retry, log }: LocalQueueOptions): Queue & { drain(): Promise<void> } {
  const working = new Set<Promise<void>>();
  /** Failed checks in a row, for each job or node that is to be tried again. */
  const failures = new Map<string, number>();

  async function deliver(events: QueueEvent[]): Promise<void> {
    const { batchItemFailures } = await handle(batchOf(events));
    const failed = new Set(batchItemFailures.map(({ itemIdentifier }) => events[Number(itemIdentifier)]));
    for (const event of events) {
      const key = keyOf(event);
      const earlier = failures.get(key) ?? 0;
      failures.delete(key);
      if (!failed.has(event)) continue;
      if (earlier < RETRIES) {
        failures.set(key, earlier + 1);
        retry(event, FIRST_RETRY_AFTER * 2 ** earlier);
      } else
        log.error(
          "job" in event.data ? { job: event.data.job } : { node: event.data.node },
          "gave up on a message; a job that stays unhealthy is looked at again",
        );
    }
  }

  return {
    async send(events) {
      for (let from = 0; from < events.length; from += BATCH_SIZE) {
        while (working.size >= concurrency) await Promise.race(working);
        const work = deliver(events.slice(from, from + BATCH_SIZE)).finally(() => working.delete(work));
        working.add(work);
      }
      return [];
    },
    async drain() {
      await Promise.all(working);
    },
  };
}
