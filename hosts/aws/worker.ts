import { DeleteMessageBatchCommand, ReceiveMessageCommand, type SQSClient } from "@aws-sdk/client-sqs";
import type { Batch, BatchResponse } from "../../functions/reconcile/handler.ts";
import { messageOf } from "../../shared/runtime/errors.ts";
import type { Log } from "../../shared/runtime/log.ts";
import { backOff, sleep } from "../../shared/runtime/sleep.ts";

export const LONG_POLL_SECONDS = 20;

export interface WorkerOptions {
  sqs: SQSClient;
  queueUrl: string;
  concurrency: number;
  handle(batch: Batch): Promise<BatchResponse>;
  /** Called whenever the queue answers, with messages or none. */
  onAnswer?(): void;
  log: Log;
}

/** Does what Lambda's event source mapping does. After the signal aborts, batches in progress are finished. */
export async function runWorker(options: WorkerOptions, signal: AbortSignal): Promise<void> {
  const poller = async () => {
    for (let failures = 0; !signal.aborted; ) {
      try {
        await pollOnce(options, signal);
        failures = 0;
      } catch (error) {
        if (signal.aborted) return;
        options.log.warn({ reason: messageOf(error) }, "cannot reach the queue");
        await sleep(backOff(failures++, 10_000), signal);
      }
    }
  };
  await Promise.all(Array.from({ length: options.concurrency }, poller));
}

async function pollOnce(options: WorkerOptions, abortSignal: AbortSignal): Promise<void> {
  const { sqs, queueUrl, handle, onAnswer, log } = options;
  const receive = new ReceiveMessageCommand({
    QueueUrl: queueUrl,
    MaxNumberOfMessages: 10,
    WaitTimeSeconds: LONG_POLL_SECONDS,
  });
  const { Messages = [] } = await sqs.send(receive, { abortSignal });
  onAnswer?.();
  if (Messages.length === 0) return;

  const Records = Messages.map(({ MessageId = "", Body = "" }) => ({ messageId: MessageId, body: Body }));
  const failed = new Set((await handle({ Records })).batchItemFailures.map(({ itemIdentifier }) => itemIdentifier));
  const Entries = Messages.filter(({ MessageId = "" }) => !failed.has(MessageId)).map(({ ReceiptHandle }, index) => ({
    Id: `${index}`,
    ReceiptHandle,
  }));
  if (Entries.length === 0) return;
  const { Failed = [] } = await sqs.send(new DeleteMessageBatchCommand({ QueueUrl: queueUrl, Entries }));
  if (Failed.length > 0) log.warn({ entries: Failed.length }, "cannot delete messages; they will be handled again");
}
