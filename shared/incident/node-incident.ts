import * as z from "zod";
import { createEvent } from "../../events/envelope.ts";
import type { NodeClearedEvent } from "../../events/node.ts";
import { conditionSchema, jobFailureSchema, nodeEventSchema, quarantineSchema } from "../../events/node.ts";
import type { Cluster } from "../kubernetes/api/cluster.ts";
import { metadataSchema, parseMeta } from "../kubernetes/objects/meta.ts";
import { NODE_INCIDENTS } from "../kubernetes/objects/resource.ts";
import { instant, isoOf } from "../runtime/instant.ts";
import { LABELS } from "./incident.ts";
import { printedSchema } from "./printed.ts";
import { undeliveredLabel, undeliveredSchema } from "./undelivered.ts";

/** Stored by users. A change must still read every NodeIncident of `unstick.dev/v1`: add optional fields only. */
export const nodeStatusSchema = z.object({
  state: z.enum(["Suspect", "Cleared"]).describe("Whether the node is suspect now."),
  cluster: z.string().optional().describe("The name of the cluster in events, for whoever releases the node."),
  cause: z.string().describe("That of the failures."),
  message: z.string().describe("Why it is suspect."),
  hint: z.string().describe("What to do about it."),
  since: instant.describe("When the first of the jobs failed."),
  jobs: z.array(jobFailureSchema).describe("The jobs that are the evidence."),
  evidence: z.array(z.string()).describe("What health agents say of the node."),
  conditions: z.array(conditionSchema).optional().describe("The three conditions for blame, each with its evidence."),
  idlePeers: z.int().describe("How many nodes of the same size had no job's pod."),
  quarantine: quarantineSchema.describe("Whether the node is tainted, and if not, why not."),
  suspectedAt: instant.describe("When it last became suspect."),
  until: instant.describe("When the suspicion, and any taint, expires."),
  episode: z.int().describe("How often it has been suspect. It keeps the ids of events apart."),
  repeats: z.int().describe("How many times in a row it was suspect again within a week. Each doubles the time."),
  clearedAt: instant.optional().describe("When it was last cleared. Failures before this no longer count."),
  outcome: z.string().optional().describe("Why it was cleared: recovered, expired, released or deleted."),
  nextCheckAt: instant.describe("When the exporter asks for the next check."),
  outbox: z.array(nodeEventSchema).describe("Events still to publish."),
  undelivered: undeliveredSchema(nodeEventSchema),
  printed: printedSchema(nodeEventSchema),
});
export type NodeStatus = z.infer<typeof nodeStatusSchema>;

export const nodeSpecSchema = z.object({
  node: z
    .object({ name: z.string(), uid: z.string().optional() })
    .describe("A new node of the same name starts afresh."),
});

/** One for each node that is or was suspect, under the node's name. */
export interface NodeIncident {
  node: z.infer<typeof nodeSpecSchema>["node"];
  status: NodeStatus;
  /** Absent until it is first saved. */
  stored?: { uid: string; version: string };
}

const schema = z.object({ metadata: metadataSchema, spec: nodeSpecSchema, status: nodeStatusSchema });

export function parseNodeIncident(object: unknown): NodeIncident {
  const { metadata, spec, status } = schema.parse(object);
  return { node: spec.node, status, stored: { uid: metadata.uid, version: metadata.resourceVersion ?? "" } };
}

/** Conditional on what was read. */
export async function saveNodeIncident(cluster: Cluster, incident: NodeIncident): Promise<void> {
  const { node, status, stored } = incident;
  const { apiVersion, kind } = NODE_INCIDENTS;
  const metadata = {
    name: node.name,
    uid: stored?.uid,
    resourceVersion: stored?.version,
    labels: { [LABELS.state]: status.state, ...undeliveredLabel(status) },
  };
  const body = { apiVersion, kind, metadata, spec: { node }, status: z.encode(nodeStatusSchema, status) };
  const target = { resource: NODE_INCIDENTS, name: node.name };
  const { uid, version } = parseMeta(await cluster.write({ verb: stored ? "update" : "create", target, body }));
  incident.stored = { uid, version };
}

/** Ends the suspicion, and queues the event that says so. The taint is the caller's to remove first. */
export function cleared(
  incident: NodeIncident,
  outcome: NodeClearedEvent["data"]["outcome"],
  cluster: string,
  now: number,
): NodeIncident {
  const { node, status } = incident;
  const data = { ...suspicionOf(node.name, status, cluster), outcome };
  const event = createEvent("dev.unstick.node.cleared.v1", nodeEventId(node.name, status, "cleared"), now, data);
  const ending = { clearedAt: now, outcome, nextCheckAt: now, outbox: [...status.outbox, event] };
  return { ...incident, status: { ...status, ...ending, state: "Cleared", quarantine: { state: "off" } } };
}

export const nodeEventId = (name: string, { suspectedAt, episode }: NodeStatus, fact: string) =>
  `${name}.${suspectedAt}.${episode}.${fact}`;

export function suspicionOf(
  name: string,
  { cause, message, hint, since, jobs, evidence, conditions }: NodeStatus,
  cluster: string,
) {
  return { cluster, node: { name }, cause, message, hint, since: isoOf(since), jobs, evidence, conditions };
}
