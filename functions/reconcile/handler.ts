import * as z from "zod";
import { keyOf, type QueueEvent, queueEventSchema } from "../../events/change.ts";
import { firstIssue, serialize } from "../../events/envelope.ts";
import type { NodeChangedEvent } from "../../events/node.ts";
import { mergeActivity } from "../../shared/classifier/detectors/hangs.ts";
import { errorFields, hasStatus, isNamespaceGoing } from "../../shared/kubernetes/api/cluster.ts";
import { retryOnConflict } from "../../shared/kubernetes/api/retry-on-conflict.ts";
import { NODE_INCIDENTS } from "../../shared/kubernetes/objects/resource.ts";
import { messageOf } from "../../shared/runtime/errors.ts";
import { groupBy } from "../../shared/runtime/group-by.ts";
import type { Context } from "./context.ts";
import { contextFor, type Host } from "./context.ts";
import type { Message } from "./freshness.ts";
import { reconcileNode } from "./nodes/reconcile-node.ts";
import { warnOnce } from "./optional.ts";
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
        await (node ? checkNode(node, context) : retryOnConflict(() => reconcile(changes.reduce(merge), context)));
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

function checkNode(change: NodeChangedEvent["data"], context: Context): Promise<void> {
  return retryOnConflict(() => reconcileNode(change, context)).catch((error) => {
    if (!hasStatus(error, 403, 404)) throw error;
    warnOnce(context, NODE_INCIDENTS, error.message);
  });
}

function merge(a: Message, b: Message): Message {
  return {
    ...(a.sentAt > b.sentAt ? a : b),
    suspects: [...b.suspects, ...a.suspects],
    gone: [...a.gone, ...b.gone],
    longestRunSeconds: Math.max(a.longestRunSeconds, b.longestRunSeconds),
    stalledSince: b.stalledSince ?? a.stalledSince,
    activity: mergeActivity(a.activity, b.activity),
    podsBy: a.podsBy === b.podsBy ? a.podsBy : "",
    loop: b.loop ?? a.loop,
    mayNeverFit: a.mayNeverFit || b.mayNeverFit,
    failure: b.failure ?? a.failure,
  };
}
