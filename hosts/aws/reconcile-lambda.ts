/** The reconcile function, as infra/aws and infra/terraform deploy it. */
import { SNSClient } from "@aws-sdk/client-sns";
import type { Context, SQSBatchResponse, SQSEvent } from "aws-lambda";
import type * as z from "zod";
import { firstIssue } from "../../events/envelope.ts";
import type { OutboundEvent } from "../../events/outbound.ts";
import { handleBatch } from "../../functions/reconcile/handler.ts";
import { createControlLease } from "../../shared/incident/control-lease.ts";
import { ApiCluster } from "../../shared/kubernetes/api/api-cluster.ts";
import type { Connection } from "../../shared/kubernetes/api/connection.ts";
import { RightsCache } from "../../shared/kubernetes/api/rights.ts";
import { SECOND } from "../../shared/runtime/duration.ts";
import { messageOf, UserError } from "../../shared/runtime/errors.ts";
import { jsonLog } from "../../shared/runtime/json-log.ts";
import type { Log } from "../../shared/runtime/log.ts";
import type { Publisher } from "../../shared/runtime/ports.ts";
import { awsSettings } from "./aws-settings.ts";
import { clusterUntil, type Deadline, deadlineIn } from "./deadline.ts";
import { currentAuthority } from "./eks-authority.ts";
import { eksConnection } from "./eks-connection.ts";
import { metricRecords, writeMetrics } from "./embedded-metrics.ts";
import { readInstallation } from "./installation.ts";
import { eksEnvironmentSchema, environmentSchema, installationFileSchema } from "./lambda-settings.ts";
import { snsPublisher } from "./sns.ts";

/** A function that times out has its whole batch sent again, finished or not. */
const TIME_TO_ANSWER = 2 * SECOND;

const containerLog = jsonLog("stdout");
const environment = setting(environmentSchema, process.env);
const file = readInstallation(environment);
const installation = { ...setting(installationFileSchema, file), cluster: environment.UNSTICK_CLUSTER_NAME };
const sns = new SNSClient(awsSettings(5 * SECOND));
const topic = snsPublisher(sns, environment.UNSTICK_TOPIC_ARN);
const nodeTopicArn = environment.UNSTICK_NODE_TOPIC_ARN;
const nodeTopic = nodeTopicArn === undefined ? undefined : snsPublisher(sns, nodeTopicArn);

/** Kept between invocations for the open connections, the time when they last worked, and the known rights. */
let connection: { api: ApiCluster; rights: RightsCache } | undefined;

export async function handler(event: SQSEvent, context: Context): Promise<SQSBatchResponse> {
  const log = containerLog.child({ requestId: context.awsRequestId });
  const startedAt = Date.now();
  const deadline = deadlineIn(context.getRemainingTimeInMillis() - TIME_TO_ANSWER);
  const published: OutboundEvent[] = [];
  // Without a topic, node events are still logged and counted.
  const publisherTo = (to: Publisher<OutboundEvent> | undefined): Publisher<OutboundEvent> => ({
    async publish(events) {
      if (to) await deadline.guard(() => to.publish(events));
      published.push(...events);
      for (const { id, type, data } of events) {
        const about = "job" in data ? { job: data.job } : { node: data.node };
        log.info({ id, type, ...about, cause: data.cause }, to ? "published" : "there is no topic for this event");
      }
    },
  });
  const publishers = { publisher: publisherTo(topic), nodePublisher: publisherTo(nodeTopic) };

  try {
    connection ??= await open(deadline, log);
    const { api, rights } = connection;
    const response = await handleBatch(event, {
      cluster: clusterUntil(deadline, api),
      ...publishers,
      installation,
      rights: (namespace) => deadline.guard(() => rights.of(installation, namespace)),
      now: Date.now,
      contactSince: api.contactSince,
      log,
    });

    const failed = response.batchItemFailures.length;
    if (failed > 0) {
      // Cancel abandoned requests. The next batch reconnects, and so notices a changed secret, CA or right.
      api.transport.close();
      connection = undefined;
    }
    const lagMs = Math.max(0, ...event.Records.map(({ attributes }) => startedAt - Number(attributes.SentTimestamp)));
    const invocation = { cluster: installation.cluster, messages: event.Records.length, failed, lagMs, published };
    for (const record of metricRecords(invocation)) writeMetrics(record);
    return response;
  } finally {
    deadline.cancel();
  }
}

async function open(deadline: Deadline, log: Log) {
  const cluster = new ApiCluster(await deadline.guard(() => connect(log)));
  if (installation.enforce) {
    // The chart may be installed after the stack, and the first action makes the Lease anyway.
    await createControlLease(clusterUntil(deadline, cluster), installation.home).catch((error) =>
      log.warn({ namespace: installation.home, reason: messageOf(error) }, "cannot open the Lease"),
    );
  }
  return { api: cluster, rights: new RightsCache(cluster, containerLog) };
}

async function connect(log: Log): Promise<Connection> {
  const secretId = process.env.UNSTICK_CONNECTION_SECRET;
  if (secretId) return (await import("./secret-connection.ts")).secretConnection(secretId);
  const eks = setting(eksEnvironmentSchema, process.env);
  const cluster = { name: installation.cluster, endpoint: eks.UNSTICK_EKS_ENDPOINT, stsHost: eks.UNSTICK_STS_HOST };
  const certificateAuthority = await currentAuthority(cluster.name, eks.UNSTICK_EKS_CA, log);
  return eksConnection({ ...cluster, certificateAuthority }, sns.config);
}

function setting<T>(schema: z.ZodType<T>, value: unknown): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  throw new UserError(`The function's settings are not valid (${firstIssue(result.error)})`, "Deploy the stack again.");
}
