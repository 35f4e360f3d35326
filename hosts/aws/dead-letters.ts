import {
  DeleteMessageCommand,
  GetQueueAttributesCommand,
  GetQueueUrlCommand,
  type Message,
  ReceiveMessageCommand,
  SendMessageCommand,
  type SQSClient,
} from "@aws-sdk/client-sqs";
import * as z from "zod";

const redriveSchema = z.object({ deadLetterTargetArn: z.string() });

export async function deadLetterUrlOf(sqs: SQSClient, QueueUrl: string): Promise<string | undefined> {
  const { Attributes } = await sqs.send(new GetQueueAttributesCommand({ QueueUrl, AttributeNames: ["RedrivePolicy"] }));
  if (!Attributes?.RedrivePolicy) return undefined;
  const { deadLetterTargetArn } = redriveSchema.parse(JSON.parse(Attributes.RedrivePolicy));
  const [QueueOwnerAWSAccountId, QueueName] = deadLetterTargetArn.split(":").slice(-2);
  return (await sqs.send(new GetQueueUrlCommand({ QueueName, QueueOwnerAWSAccountId }))).QueueUrl;
}

/**
 * Moves messages until `from` is empty, and yields once for each. A message is deleted only after it was sent. SQS's own move
 * task would refuse the dead letters of an SNS subscription.
 */
export async function* moveMessages(sqs: SQSClient, from: string, to: string): AsyncGenerator<void> {
  const moved = new Set<string | undefined>();
  async function move({ Body, ReceiptHandle, MessageAttributes, Attributes }: Message): Promise<void> {
    const message = { MessageBody: Body, MessageAttributes, MessageGroupId: Attributes?.MessageGroupId };
    moved.add((await sqs.send(new SendMessageCommand({ QueueUrl: to, ...message }))).MessageId);
    await sqs.send(new DeleteMessageCommand({ QueueUrl: from, ReceiptHandle }));
  }
  for (;;) {
    const { Messages = [] } = await sqs.send(
      new ReceiveMessageCommand({
        QueueUrl: from,
        MaxNumberOfMessages: 10,
        // Only a long poll asks all of SQS's servers.
        WaitTimeSeconds: 1,
        MessageAttributeNames: ["All"],
        MessageSystemAttributeNames: ["MessageGroupId"],
      }),
    );
    // Skip a message that was moved and has already come back, or this loop would never end.
    const waiting = Messages.filter(({ MessageId }) => !moved.has(MessageId));
    if (waiting.length === 0) return;
    yield* await Promise.all(waiting.map(move));
  }
}
