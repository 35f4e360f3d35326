import * as z from "zod";
import { keyOf, mergeChanges, type QueueEvent, queueEventSchema } from "../../events/change.ts";
import { firstIssue, serialize } from "../../events/envelope.ts";
import { errorFields, isNamespaceGoing } from "../../shared/kubernetes/api/cluster.ts";
import { retryOnConflict } from "../../shared/kubernetes/api/retry-on-conflict.ts";
import { messageOf } from "../../shared/runtime/errors.ts";
import { groupBy } from "../../shared/runtime/group-by.ts";
import { contextFor, type Host } from "./context.ts";
import { reconcileNode } from "./nodes/reconcile-node.ts";
import { reconcile } from "./reconcile.ts";

/** The part of Lambda's SQS event that matters. Every host calls the handler with this shape. */
export interface Batch {
  Records: { messageId: string; body: string }[];
}

export interface BatchResponse {
  batchItemFailures: { itemIdentifier: string }[];
}

export function batchOf(events: QueueEvent[]): Batch {
  return { Records: events.map((event, index) => ({ messageId: `${index}`, body: serialize(event) })) };
}

/** Checks each job of a batch once. A message that fails comes back, and in the end goes to the dead-letter queue. */
export async function handleBatch({ Records }: Batch, host: Host): Promise<BatchResponse> {
  const failed: string[] = [];
  const messages = Records.flatMap(({ messageId, body }) => {
    try {
      return [{ messageId, event: parseMessage(body, host.installation.cluster) }];
    } catch (error) {
      host.log.error({ messageId, reason: messageOf(error) }, "unreadable message, left for the dead-letter queue");
      failed.push(messageId);
      return [];
    }
  });

  const context = contextFor(host);
  await Promise.all(
    [...groupBy(messages, ({ event }) => keyOf(event)).values()].map(async (group) => {
      const events = group.map(({ event }) => event);
      const node = events.findLast((event) => event.type === "dev.unstick.node.changed.v1")?.data;
      const changes = events.flatMap(({ data, time }) => ("job" in data ? { ...data, sentAt: Date.parse(time) } : []));
      try {
        await retryOnConflict(() =>
          node
            ? reconcileNode(node, context)
            : reconcile(changes.sort((a, b) => a.sentAt - b.sentAt).reduce(mergeChanges), context),
        );
      } catch (error) {
        // A namespace that is being deleted takes its jobs with it.
        if (isNamespaceGoing(error)) return;
        const reason = error instanceof z.ZodError ? `a malformed object: ${firstIssue(error)}` : messageOf(error);
        host.log.error(
          { job: changes[0]?.job, node: node?.node, ...errorFields(error), reason },
          "cannot reconcile, will try again",
        );
        failed.push(...group.map(({ messageId }) => messageId));
      }
    }),
  );
  return { batchItemFailures: failed.map((itemIdentifier) => ({ itemIdentifier })) };
}

function parseMessage(body: string, cluster: string): QueueEvent {
  const result = queueEventSchema.safeParse(JSON.parse(body));
  if (!result.success) throw new Error(`not a change event: ${firstIssue(result.error)}`);
  const { data } = result.data;
  if (data.cluster !== cluster) {
    throw new Error(`it is from the cluster "${data.cluster}", and this is "${cluster}": give both one cluster name`);
  }
  return result.data;
}
