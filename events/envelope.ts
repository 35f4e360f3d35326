import { CloudEvent } from "cloudevents";
import * as z from "zod";

export const timestamp = z.iso.datetime({ offset: true });

export const jobRefSchema = z.object({
  apiVersion: z.string().min(1),
  kind: z.string().min(1),
  namespace: z.string().min(1),
  name: z.string().min(1),
  uid: z.string().min(1),
});
export type JobRef = z.infer<typeof jobRefSchema>;

/** A structured CloudEvent of one type. The SDK is no input validator: it invents a missing id or time. */
export function envelope<const Type extends string, Data extends z.ZodType>(type: Type, data: Data) {
  return z.object({
    specversion: z.literal("1.0"),
    id: z.string().min(1).describe("Repeats when the fact repeats: use it to drop duplicates."),
    source: z.string().min(1),
    type: z.literal(type),
    subject: z.string().describe("namespace/kind/name, or Node/name"),
    time: timestamp,
    datacontenttype: z.literal("application/json"),
    data,
  });
}

const anyEnvelope = envelope("", z.unknown()).extend({ type: z.string() });

type About = { cluster: string } & ({ job: JobRef } | { node: { name: string } });

const subjectOf = (about: About) =>
  "job" in about ? `${about.job.namespace}/${about.job.kind}/${about.job.name}` : `Node/${about.node.name}`;

export const sourceOf = (cluster: string) => `/unstick/${encodeURIComponent(cluster)}`;

export function createEvent<const Type extends string, Data extends About>(
  type: Type,
  id: string,
  at: number,
  data: Data,
) {
  const event = new CloudEvent({
    id,
    source: sourceOf(data.cluster),
    type,
    subject: subjectOf(data),
    time: new Date(at).toISOString(),
    datacontenttype: "application/json",
    data,
  });
  // A plain object, with its attributes in the order in which they are published.
  return { ...anyEnvelope.parse(event), type, data };
}

/** JSON in ASCII alone: SQS and SNS refuse some code points, and a job's text may hold any. */
export function serialize(event: object): string {
  return JSON.stringify(event).replace(
    /[\u007f-\uffff]/g,
    (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** The first fault that zod found, on one line. */
export function firstIssue(error: z.ZodError): string {
  const [issue] = error.issues;
  return issue ? `${issue.path.join(".") || "top level"}: ${issue.message}` : error.message;
}

export const contactSchema = z
  .object({
    since: timestamp.describe("Since when the API server has answered the exporter without a break."),
    interrupted: z.boolean().describe("False if that is since the exporter started."),
  })
  .optional()
  .describe("The exporter's contact with the API server. This can only postpone an action.");
