import { GetTopicAttributesCommand } from "@aws-sdk/client-sns";
import { GetQueueAttributesCommand, type SQSClient } from "@aws-sdk/client-sqs";
import { deadLetterUrlOf } from "../../hosts/aws/dead-letters.ts";
import { openQueue, openTopic } from "../../hosts/aws/open-clients.ts";
import { SECOND } from "../../shared/runtime/duration.ts";
import { messageOf, UserError } from "../../shared/runtime/errors.ts";
import { INVOCATION } from "../output/invocation.ts";
import { counted } from "../output/text.ts";
import type { Check } from "./checks.ts";

type Result = Omit<Check, "name">;

export const checkQueue = (queueUrl: string) =>
  check("Queue", openQueue(queueUrl, 10 * SECOND), async (sqs) => {
    const waiting = await countWaiting(sqs, queueUrl);
    const deadLetterUrl = await deadLetterUrlOf(sqs, queueUrl);
    const detail = `answers, with ${counted(waiting, "message")} waiting`;
    if (!deadLetterUrl) {
      const fix = "Give it one, as the CDK construct does, or an unreadable message comes back until it expires.";
      return { result: "warning", detail: `${detail}, but has no dead-letter queue`, fix };
    }
    const dead = await countWaiting(sqs, deadLetterUrl);
    if (dead === 0) return { result: "ok", detail: `${detail} and no dead letters` };
    const fix = `Find out why in the function's log. Then: ${INVOCATION} redeliver --queue-url ${queueUrl}`;
    const letters = `${counted(dead, "dead letter")} in ${deadLetterUrl.split("/").at(-1)}`;
    return { result: "warning", detail: `${detail} and ${letters}`, fix };
  });

export const checkTopic = (topicArn: string) =>
  check("Topic", openTopic(topicArn), async (sns) => {
    const { Attributes } = await sns.send(new GetTopicAttributesCommand({ TopicArn: topicArn }));
    const subscriptions = Number(Attributes?.SubscriptionsConfirmed ?? 0);
    if (subscriptions > 0) return { result: "ok", detail: `answers, with ${counted(subscriptions, "subscription")}` };
    const fix = "Subscribe a queue, or add a webhook or Slack route to the stack.";
    return { result: "warning", detail: "answers, but has no subscription, so nobody hears of a stuck job", fix };
  });

async function countWaiting(sqs: SQSClient, QueueUrl: string): Promise<number> {
  const { Attributes = {} } = await sqs.send(
    new GetQueueAttributesCommand({ QueueUrl, AttributeNames: ["ApproximateNumberOfMessages"] }),
  );
  return Number(Attributes.ApproximateNumberOfMessages ?? 0);
}

/** `opening` is the hosts' own start-up check. `inspect` may need more rights than the hosts have. */
async function check<Client extends { destroy(): void }>(
  name: string,
  opening: Promise<Client>,
  inspect: (client: Client) => Promise<Result>,
): Promise<Check> {
  try {
    const client = await opening;
    const result = await inspect(client)
      .catch(
        (error): Result => ({
          result: "ok",
          detail: `answers, with no details: ${messageOf(error)}`,
        }),
      )
      .finally(() => client.destroy());
    return { name, ...result };
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return { name, result: "failed", detail: error.problem, fix: error.remedy };
  }
}
