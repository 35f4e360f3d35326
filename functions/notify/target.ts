import { createHash } from "node:crypto";
import { CloudEvent, HTTP } from "cloudevents";
import type { Webhook } from "standardwebhooks";
import { serialize } from "../../events/envelope.ts";
import { isNodeEvent, type OutboundEvent } from "../../events/outbound.ts";
import { decodeKeys, KEY_FORM } from "../../events/signature.ts";
import { SECOND } from "../../shared/runtime/duration.ts";
import { UserError } from "../../shared/runtime/errors.ts";
import type { Post } from "./post.ts";
import { isDeliverableUrl, type ReadSecret, type Route, URL_FORM } from "./routes.ts";
import { groupForSlack, isOldNews, slackMessage } from "./slack.ts";
import { slackNodeMessage } from "./slack-node.ts";

const SLACK_TIMEOUT_MS = 15 * SECOND;
/** Slack takes one message a second from a webhook. */
const SLACK_GAP_MS = SECOND;

/** One request, and the events that it carries. */
export interface Delivery {
  events: OutboundEvent[];
  /** Called for each try, since a signature covers the time of sending. Absent if there is nothing to send. */
  request?(): Post;
  /** The least time until the route's next request. */
  gapMs?: number;
}

/** Turns events into the requests that carry them. */
export type Target = (events: OutboundEvent[]) => Delivery[];

/** Reads and checks a route's secrets. Errors never quote them. */
export async function openTarget({ name, target }: Route, readSecret: ReadSecret): Promise<Target> {
  const url = typeof target.url === "string" ? target.url : (await readSecret(target.url)).trim();
  if (!isDeliverableUrl(url)) {
    throw new UserError(`The url of route ${name} is malformed`, `Set its secret to ${URL_FORM}.`);
  }
  if (target.kind === "slack") return (events) => slackDeliveries(url, events);
  const keys = decodeKeys(await readSecret(target.signingKey));
  if (!keys) throw new UserError(`The signingKey of route ${name} is malformed`, `Set its secret to ${KEY_FORM}.`);
  return (events) =>
    events.map((event) => ({
      events: [event],
      request: () => ({ url, timeoutMs: target.timeout, ...signed(event, keys) }),
    }));
}

function slackDeliveries(url: string, events: OutboundEvent[]): Delivery[] {
  // SQS keeps no order.
  const ofNodes = events.filter(isNodeEvent).sort((a, b) => Date.parse(a.time) - Date.parse(b.time));
  const ofJobs = groupForSlack(events.filter((event) => !isNodeEvent(event)));
  return [
    ...ofNodes.map((event) => ({ events: [event], request: () => slackPost(url, slackNodeMessage(event)) })),
    ...ofJobs.map((group) => ({
      events: group,
      request: isOldNews(group) ? undefined : () => slackPost(url, slackMessage(group)),
    })),
  ].map((delivery) => ({ ...delivery, gapMs: SLACK_GAP_MS }));
}

function slackPost(url: string, message: object): Post {
  const headers = { "content-type": "application/json; charset=utf-8", "user-agent": "unstick" };
  return { url, headers, body: serialize(message), timeoutMs: SLACK_TIMEOUT_MS, answersWithCode: true };
}

/** CloudEvents' structured mode, with the headers of Standard Webhooks. */
function signed(event: OutboundEvent, keys: Webhook[]): Pick<Post, "headers" | "body"> {
  const message = HTTP.structured(new CloudEvent<unknown>(event, false));
  const body = String(message.body);
  // An event is identified by its source and id, which may hold any character. A webhook-id must hold no full stop.
  const id = `msg_${createHash("sha256").update(`${event.source} ${event.id}`).digest("hex").slice(0, 32)}`;
  const now = new Date();
  const headers = {
    "content-type": String(message.headers["content-type"]),
    "user-agent": "unstick",
    "webhook-id": id,
    "webhook-timestamp": String(Math.floor(now.getTime() / SECOND)),
    "webhook-signature": keys.map((key) => key.sign(id, now, body)).join(" "),
  };
  return { headers, body };
}
