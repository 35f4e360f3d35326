/**
 * The notify function, which infra/aws/notify-route.ts deploys once per route: topic → its own queue → its own function.
 *
 * SQS retries a message, not a message and a route, so routes that shared a queue would get each other's retries. With
 * a function each, a route also reads only its own secrets and stays inside Lambda's 4 KB of environment.
 */
import { GetSecretValueCommand, SecretsManagerClient } from "@aws-sdk/client-secrets-manager";
import type { Context, SQSBatchResponse, SQSEvent } from "aws-lambda";
import { deliverBatch } from "../../functions/notify/batch.ts";
import { parseRoutes, type Route, type SecretRef } from "../../functions/notify/routes.ts";
import { SECOND } from "../../shared/runtime/duration.ts";
import { messageOf, UserError } from "../../shared/runtime/errors.ts";
import { jsonLog } from "../../shared/runtime/json-log.ts";
import { awsSettings } from "./aws-settings.ts";
import { failedDeliveriesRecord, writeMetrics } from "./embedded-metrics.ts";

const TIME_TO_ANSWER_MS = 2 * SECOND;

const log = jsonLog("stdout");
const secrets = new SecretsManagerClient(awsSettings(3 * SECOND));

export async function handler(event: SQSEvent, context: Context): Promise<SQSBatchResponse> {
  const response = await deliverBatch(event.Records, {
    route: onlyRoute(process.env.UNSTICK_ROUTES ?? ""),
    readSecret,
    log: log.child({ requestId: context.awsRequestId }),
    deadline: Date.now() + context.getRemainingTimeInMillis() - TIME_TO_ANSWER_MS,
  });
  const failed = response.batchItemFailures.length;
  if (failed > 0) writeMetrics(failedDeliveriesRecord(context.functionName, failed));
  return response;
}

function onlyRoute(json: string): Route {
  let document: unknown;
  try {
    document = JSON.parse(json);
  } catch {
    throw new UserError("UNSTICK_ROUTES is unset or not JSON", "Set it to a routes document with one route.");
  }
  const { routes } = parseRoutes(document, "UNSTICK_ROUTES");
  if (routes[0] && routes.length === 1) return routes[0];
  throw new UserError(`UNSTICK_ROUTES holds ${routes.length} routes`, "Give each route its own queue and function.");
}

/** Read for each batch, so that a rotated secret takes effect at once. */
async function readSecret(ref: SecretRef): Promise<string> {
  if ("env" in ref) {
    throw new UserError(
      `The route reads a secret from the variable ${ref.env}`,
      "In Lambda, use {secretsManager: ID}.",
    );
  }
  try {
    const { SecretString } = await secrets.send(new GetSecretValueCommand({ SecretId: ref.secretsManager }));
    return SecretString ?? "";
  } catch (error) {
    throw new UserError(
      `The secret ${ref.secretsManager} could not be read (${messageOf(error)})`,
      "Check that it exists and that the function's role may read it.",
    );
  }
}
