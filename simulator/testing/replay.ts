import { fileURLToPath } from "node:url";
import * as z from "zod";
import { serialize } from "../../events/envelope.ts";
import type { NodeEvent } from "../../events/node.ts";
import type { PublishedEvent } from "../../events/published.ts";
import { loadPolicy } from "../../shared/files/policy-file.ts";
import type { Write } from "../../shared/kubernetes/objects/resource.ts";
import { type Policy, type PolicyInput, policySchema } from "../../shared/policy/schema.ts";
import { isoOf } from "../../shared/runtime/instant.ts";
import { play } from "../play.ts";
import { readFiles } from "../recordings/read-files.ts";
import { isBookkeeping } from "../simulation.ts";
import { Scenario } from "./scenario.ts";

export interface ReplayOptions {
  /** The path of a policy file, or what one would hold. Without it, the defaults apply. */
  policy?: string | URL | PolicyInput;
  /** The installation's mode. By default, enforce. */
  mode?: "observe" | "enforce";
  /** Taint suspect nodes. The pods of a recording still land where they did. */
  quarantineNodes?: boolean;
}

export interface ClusterWrite {
  time: string;
  verb: "create" | "update" | "patch" | "delete";
  apiVersion: string;
  kind: string;
  namespace: string | undefined;
  name: string;
  /** The object or merge patch that was sent. */
  body: object | undefined;
}

export interface ReplayResult {
  /** What a subscriber would get, in order. */
  events: PublishedEvent[];
  /** What a subscriber that asks for node events would get. */
  nodeEvents: NodeEvent[];
  /** What was done to jobs and pods, and the Events put on them. unstick's own bookkeeping is left out. */
  writes: ClusterWrite[];
}

const pathOf = (file: string | URL) => (file instanceof URL ? fileURLToPath(file) : file);

/** Runs unstick's exporter and handler over a scenario, or over any files that `unstick replay` reads. */
export async function replay(
  input: Scenario | string | URL | readonly (string | URL)[],
  { policy = {}, mode = "enforce", quarantineNodes }: ReplayOptions = {},
): Promise<ReplayResult> {
  if (mode !== "observe" && mode !== "enforce")
    throw new Error(`The mode must be "observe" or "enforce", not "${mode}".`);
  if (Array.isArray(input) && input.length === 0) throw new Error("There is no file to replay.");
  const result: ReplayResult = { events: [], nodeEvents: [], writes: [] };
  await play(input instanceof Scenario ? [input.until(input.seconds)] : readFiles([input].flat().map(pathOf)), {
    policy: await policyOf(policy),
    enforce: mode === "enforce",
    onEvent: (event) => result.events.push(JSON.parse(serialize(event))),
    quarantineNodes,
    onNodeEvent: (event) => result.nodeEvents.push(JSON.parse(serialize(event))),
    onWrite(write, now) {
      if (!isBookkeeping(write.target.resource)) result.writes.push(told(write, now));
    },
  });
  return result;
}

async function policyOf(policy: string | URL | PolicyInput): Promise<Policy> {
  if (typeof policy === "string" || policy instanceof URL) return loadPolicy(pathOf(policy));
  const result = policySchema.safeParse(policy);
  if (!result.success) throw new Error(`The policy is not valid:\n${z.prettifyError(result.error)}`);
  return result.data;
}

function told(write: Write, now: number): ClusterWrite {
  const { resource, namespace, name } = write.target;
  const body = write.verb === "delete" ? undefined : write.body;
  return {
    time: isoOf(now),
    verb: write.verb,
    apiVersion: resource.apiVersion,
    kind: resource.kind,
    namespace,
    name,
    body,
  };
}
