import { GetTopicAttributesCommand, SNSClient } from "@aws-sdk/client-sns";
import { GetQueueAttributesCommand, SQSClient } from "@aws-sdk/client-sqs";
import { messageOf, UserError } from "../../shared/runtime/errors.ts";
import { awsSettings } from "./aws-settings.ts";

/** A client for a queue that has answered. The region is the queue's own, where its URL names one. */
export async function openQueue(queueUrl: string, requestTimeout: number): Promise<SQSClient> {
  if (!URL.canParse(queueUrl))
    throw new UserError(`"${queueUrl}" is not a queue's URL`, "Pass the stack's output as --queue-url.");
  const region = /^sqs\.([a-z0-9-]+)\./.exec(new URL(queueUrl).hostname)?.[1];
  const sqs = new SQSClient({ ...awsSettings(requestTimeout), region, useQueueUrlAsEndpoint: false });
  await sqs.send(new GetQueueAttributesCommand({ QueueUrl: queueUrl, AttributeNames: ["QueueArn"] })).catch((error) => {
    throw explained(error, `queue ${queueUrl}`, "--queue-url", "sqs:GetQueueAttributes");
  });
  return sqs;
}

export async function openTopic(topicArn: string, flag = "--topic-arn"): Promise<SNSClient> {
  const region = /^arn:[^:]+:sns:([^:]+):[^:]+:[^:]+$/.exec(topicArn)?.[1];
  if (!region) throw new UserError(`"${topicArn}" is not a topic's ARN`, `Pass the stack's output as ${flag}.`);
  const sns = new SNSClient({ ...awsSettings(10_000), region });
  await sns.send(new GetTopicAttributesCommand({ TopicArn: topicArn })).catch((error) => {
    throw explained(error, `topic ${topicArn}`, flag, "sns:GetTopicAttributes");
  });
  return sns;
}

function explained(error: unknown, what: string, flag: string, right: string): UserError {
  const name = error instanceof Error ? error.name : "";
  const problem = `Cannot use the ${what}: ${messageOf(error).replace(/\.$/, "")}`;
  if (/DoesNotExist|NonExistent|NotFound/.test(name))
    return new UserError(`There is no ${what}`, `Deploy the stack, or correct ${flag}.`);
  if (/Credential|Token/.test(name))
    return new UserError(problem, "Give it a role by Pod Identity or IRSA, or set AWS_PROFILE.");
  if (/AccessDenied|Authorization/.test(name)) return new UserError(problem, `Allow its role ${right}.`);
  return new UserError(problem, `Check ${flag}, AWS_REGION and your network.`);
}
