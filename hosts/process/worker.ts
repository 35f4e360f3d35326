import { handleBatch } from "../../functions/reconcile/handler.ts";
import { SECOND } from "../../shared/runtime/duration.ts";
import { openQueue, openTopic } from "../aws/open-clients.ts";
import { snsPublisher } from "../aws/sns.ts";
import { LONG_POLL_SECONDS, runWorker } from "../aws/worker.ts";
import { startInspector } from "./inspector.ts";
import type { ActingOptions, HostOptions } from "./options.ts";
import { installationOf, start, stopSignal } from "./start.ts";

export async function work(
  options: HostOptions & ActingOptions & { queueUrl: string; topicArn: string; nodeTopicArn?: string },
): Promise<void> {
  const { queueUrl, topicArn, nodeTopicArn, concurrency } = options;
  const started = await start(options);
  const { cluster, policy, monitor } = started;
  const installation = installationOf(options, policy, started.log);
  const needs = { policy, watches: false, acts: installation, namespaces: undefined };
  const inspector = await startInspector(cluster, needs, started.log);
  const { log } = inspector;
  monitor?.watchInstallation(inspector);
  const sqs = await openQueue(queueUrl, (LONG_POLL_SECONDS + 10) * SECOND);
  const sns = await openTopic(topicArn);
  const nodeSns = nodeTopicArn === undefined ? undefined : await openTopic(nodeTopicArn, "--node-topic-arn");

  const publisher = snsPublisher(sns, topicArn);
  const nodePublisher = nodeSns && nodeTopicArn ? snsPublisher(nodeSns, nodeTopicArn) : undefined;
  const host = {
    cluster,
    publisher,
    nodePublisher,
    installation: inspector.withCurrentNamespaces(installation),
    rights: (namespace?: string) => inspector.rights.of(installation, namespace),
    now: Date.now,
    contactSince: cluster.contactSince,
    log,
  };
  const handle = monitor?.measured(handleBatch) ?? handleBatch;
  const onAnswer = monitor?.expectPolls();
  const signal = stopSignal(log);
  log.info({ enforce: installation.enforce }, "working");
  await runWorker({ sqs, queueUrl, concurrency, handle: (batch) => handle(batch, host), onAnswer, log }, signal);
  sqs.destroy();
  sns.destroy();
  nodeSns?.destroy();
  await inspector.stop();
  cluster.transport.close();
  monitor?.close();
}
