import type * as z from "zod";
import { nodeEventSchema } from "../../events/node.ts";
import { isNodeEventType } from "../../events/outbound.ts";
import { publishedEventSchema } from "../../events/published.ts";
import { markdownTable } from "./formats.ts";

const all = [...publishedEventSchema.options, ...nodeEventSchema.options].map((schema) => {
  const fields: Record<string, z.ZodType> = schema.shape.data.shape;
  return { type: schema.shape.type.value, summary: schema.description ?? "", fields };
});
const ofJobs = all.filter(({ type }) => !isNodeEventType(type));
const ofNodes = all.filter(({ type }) => isNodeEventType(type));

const ATTRIBUTES = [
  { name: "type", from: "type" },
  { name: "cluster", from: "data.cluster" },
  { name: "namespace", from: "data.job.namespace" },
  { name: "kind", from: "data.job.kind" },
  { name: "cause", from: "data.cause" },
  { name: "failedBy", from: "data.failedBy", only: "dev.unstick.job.failed.v1" },
  { name: "outcome", from: "data.outcome", only: "dev.unstick.job.recovered.v1" },
];

const NODE_ATTRIBUTES = [
  { name: "type", from: "type" },
  { name: "cluster", from: "data.cluster" },
  { name: "node", from: "data.node.name" },
  { name: "cause", from: "data.cause" },
  { name: "outcome", from: "data.outcome", only: "dev.unstick.node.cleared.v1" },
];

export function attributesTable(): string {
  const rows = ATTRIBUTES.map(({ name, from, only }) => [code(name), code(from), only ? code(only) : "every event"]);
  return markdownTable(["Attribute", "Copy of", "On"], rows);
}

export const typesTable = () => tableOf(ofJobs);
export const nodeTypesTable = () => tableOf(ofNodes);

function tableOf(published: typeof all): string {
  const isCommon = (name: string) => published.every(({ fields }) => name in fields);
  const rows = published.map(({ type, summary, fields }) => {
    const own = Object.keys(fields).filter((name) => !isCommon(name));
    return [`[${code(type)}](../../events/schemas/${type}.json)`, summary, own.map(code).join(", ")];
  });
  return markdownTable(["Type", "Meaning", "Adds to `data`"], rows);
}

const code = (text: string) => `\`${text}\``;

export function asyncApi(): object {
  const send = (channel: string) => ({ action: "send", channel: { $ref: `#/channels/${channel}` } });
  return {
    asyncapi: "3.0.0",
    info: {
      title: "unstick",
      version: "1",
      description:
        "Structured CloudEvents about stuck Kubernetes jobs and suspect nodes. An event may be repeated, under the same id, or come out of order. Later releases may add fields, causes and types.",
    },
    defaultContentType: "application/cloudevents+json",
    channels: {
      topic: {
        address: null,
        description: "The stack's SNS topic. The headers are message attributes of type String, for filter policies.",
        messages: messages(ofJobs, attributeHeaders),
      },
      nodeTopic: {
        address: null,
        description: "A second SNS topic, for events about nodes alone, with message attributes likewise.",
        messages: messages(ofNodes, attributeHeaders),
      },
      webhook: {
        address: null,
        description:
          "An HTTP POST to the URL of a webhook route, signed as Standard Webhooks defines. Events about nodes come only if the route lists their types.",
        messages: messages(all, webhookHeaders),
      },
    },
    operations: { publish: send("topic"), publishNodes: send("nodeTopic"), deliver: send("webhook") },
  };
}

function messages(published: typeof all, headersOf: (type: string) => Record<string, string>): object {
  return Object.fromEntries(
    published.map(({ type, summary }) => {
      const described = Object.entries(headersOf(type));
      const headers = {
        type: "object",
        required: described.map(([name]) => name),
        properties: Object.fromEntries(described.map(([name, description]) => [name, { type: "string", description }])),
      };
      return [type, { name: type, summary, headers, payload: { $ref: `./${type}.json` } }];
    }),
  );
}

function attributeHeaders(type: string): Record<string, string> {
  const present = (isNodeEventType(type) ? NODE_ATTRIBUTES : ATTRIBUTES).filter(({ only = type }) => only === type);
  return Object.fromEntries(present.map(({ name, from }) => [name, `A copy of the event's ${from}.`]));
}

function webhookHeaders(): Record<string, string> {
  return {
    "webhook-id": "The same for every delivery of one event.",
    "webhook-timestamp": "When this try was made, in Unix seconds.",
    "webhook-signature": "For each signing key, `v1,` and the base64 HMAC-SHA256 of `id.timestamp.body`.",
  };
}
