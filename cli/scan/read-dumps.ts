import * as z from "zod";
import { firstIssue } from "../../events/envelope.ts";
import { readDocuments } from "../../shared/files/documents.ts";
import { InputError, nameOf } from "../../shared/files/input-error.ts";
import { isObject } from "../../shared/files/lists.ts";
import { type Declarations, kindOf } from "../../shared/kinds/registry.ts";
import { timeOf } from "../../shared/kubernetes/objects/meta.ts";
import { EVENTS, NAMESPACES, NODE_INCIDENTS, NODES, PODS } from "../../shared/kubernetes/objects/resource.ts";
import { UserError } from "../../shared/runtime/errors.ts";
import { sourceOf } from "../../shared/waits/sources.ts";
import { Inventory, WITHOUT_EVENTS } from "../../simulator/scan/inventory.ts";
import { startProgress } from "../output/progress.ts";
import { counted } from "../output/text.ts";

const SAVE = "Save it with: kubectl get jobs,pods,events -A -o yaml";

/** The keys of times that have passed. A deletionTimestamp lies in the future, and a spec may hold anything. */
const PAST_TIME = /^(time|(creation|first|last)Timestamp|(start|completion|event|last\w+)Time|(started|finished)At)$/;
const USER_FIELDS = /^(spec|labels|annotations|fieldsV1)$/;

/** Reads what `kubectl get -o yaml` or `-o json` printed. Without `takenAt`, "now" is its newest timestamp. */
export async function readDumps(sources: string[], policy: Declarations, takenAt?: number): Promise<Inventory> {
  const inventory = new Inventory(policy);
  const progress = startProgress();
  const kinds = new Set<string>();
  let read = 0;
  try {
    for (const source of sources) {
      for await (const documents of readDocuments(source)) {
        for (const { value, line } of documents) {
          try {
            kinds.add(addObject(value, inventory));
          } catch (error) {
            throw error instanceof InputError ? error.in(source, line) : error;
          }
        }
        read += documents.length;
        progress.update(() => `Reading ${nameOf(source)}: ${counted(read, "object")} so far`);
      }
    }
  } finally {
    progress.clear();
  }

  // The clocks of nodes and of the user's machine differ, so a time before the newest timestamp is no mistake.
  inventory.now = Math.max(inventory.now, takenAt ?? 0);

  // An empty List is what kubectl prints for an empty namespace.
  if (read === 0) return inventory;
  const { unseen, hasEvents, jobs } = inventory;
  const hasPods = kinds.has(PODS.kind);
  const allOver = jobs.size > 0 && [...jobs.values()].every(({ state }) => state.is !== "active");
  if (allOver && !hasPods) return inventory;
  if (!hasPods && !hasEvents) {
    throw new UserError(`There are no pods or Events to check in ${sources.map(nameOf).join(" or ")}`, SAVE);
  }
  if (!hasPods) unseen.push("The dump has no pods, and most problems show only in pods.");
  if (!hasEvents) unseen.push(`The dump has no Events, so ${WITHOUT_EVENTS}, and ages may be too low.`);
  return inventory;
}

/** Returns the object's kind. */
function addObject(value: unknown, inventory: Inventory): string {
  if (isObject(value) && isObject(value.object)) {
    throw new InputError("this is a recording, not a dump", "Give it to `unstick replay`.");
  }
  const { apiVersion, kind } = isObject(value) ? value : {};
  if (typeof apiVersion !== "string" || typeof kind !== "string") {
    throw new InputError("this is not a Kubernetes object, since it lacks apiVersion or kind", SAVE);
  }
  const resource =
    [PODS, EVENTS, NAMESPACES, NODES, NODE_INCIDENTS].find(
      (core) => core.apiVersion === apiVersion && core.kind === kind,
    ) ??
    kindOf({ apiVersion, kind }, inventory.policy)?.resource ??
    sourceOf({ apiVersion, kind })?.resource;
  if (!resource) return kind;
  try {
    inventory.add(resource, value);
  } catch (error) {
    if (!(error instanceof z.ZodError)) throw error;
    throw new InputError(`this ${kind} is not as a cluster returns it (${firstIssue(error)})`, SAVE);
  }
  inventory.hasEvents ||= resource === EVENTS;
  inventory.now = Math.max(inventory.now, newestTime(value));
  return kind;
}

function newestTime(value: unknown): number {
  if (typeof value !== "object" || value === null) return 0;
  return Object.entries(value).reduce((newest, [key, child]) => {
    if (typeof child === "string") return Math.max(newest, (PAST_TIME.test(key) && timeOf(child)) || 0);
    return USER_FIELDS.test(key) ? newest : Math.max(newest, newestTime(child));
  }, 0);
}
