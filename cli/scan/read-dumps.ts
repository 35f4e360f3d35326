import { join } from "node:path";
import * as z from "zod";
import { firstIssue } from "../../events/envelope.ts";
import { type BundleFile, openSource } from "../../shared/files/bundle.ts";
import type { Bytes } from "../../shared/files/bytes.ts";
import { LogSections, logNameOf, readLogTail } from "../../shared/files/container-logs.ts";
import { NoDocuments, parseDocuments } from "../../shared/files/documents.ts";
import { InputError, nameOf } from "../../shared/files/input-error.ts";
import { hasType, isObject } from "../../shared/files/lists.ts";
import { type Declarations, kindOf } from "../../shared/kinds/registry.ts";
import { timeOf } from "../../shared/kubernetes/objects/meta.ts";
import { EVENTS, NAMESPACES, NODE_INCIDENTS, NODES, PODS } from "../../shared/kubernetes/objects/resource.ts";
import { UserError } from "../../shared/runtime/errors.ts";
import { sourceOf } from "../../shared/waits/sources.ts";
import { Inventory, WITHOUT_EVENTS } from "../../simulator/scan/inventory.ts";
import { startProgress } from "../output/progress.ts";
import { counted } from "../output/text.ts";
import { DumpLogs } from "./dump-logs.ts";

const SAVE = "Save it with: kubectl get jobs,pods,events -A -o yaml";

/** The keys of times that have passed. A deletionTimestamp lies in the future, and a spec may hold anything. */
const PAST_TIME = /^(time|(creation|first|last)Timestamp|(start|completion|event|last\w+)Time|(started|finished)At)$/;
const USER_FIELDS = /^(spec|labels|annotations|fieldsV1)$/;

const MAX_WARNINGS = 5;

const OBJECT_FILE = /\.(json|ya?ml)(\.gz)?$/i;
/** In the folder that `kubectl cluster-info dump` writes, one such file has the logs of all of a pod's containers. */
const POD_LOG_FILE = /(^|\/)logs\.txt$/;
/** macOS adds such a file to an archive for each real one. */
const APPLE_METADATA = /(^|\/)\._[^/]*$/;

/**
 * Reads what `kubectl get` or `kubectl cluster-info dump` printed, and bundles of such files and of logs. Without
 * `takenAt`, "now" is the newest timestamp.
 */
export async function readDumps(sources: string[], policy: Declarations, takenAt?: number): Promise<Inventory> {
  const inventory = new Inventory(policy);
  const logs = new DumpLogs(inventory);
  const progress = startProgress();
  const kinds = new Set<string>();
  const damage: string[] = [];
  let read = 0;

  /** A bundle also holds documents that are not Kubernetes objects, and one bad object must not hide the rest. */
  async function readFile(bytes: Bytes, name: string, isInBundle: boolean): Promise<void> {
    for await (const documents of parseDocuments(bytes, name, new LogSections(logs.add))) {
      for (const { value, line } of documents) {
        if (isInBundle && !hasType(value)) continue;
        try {
          kinds.add(addObject(value, inventory));
          read++;
        } catch (error) {
          if (!(error instanceof InputError)) throw error;
          if (!isInBundle) throw error.in(name, line);
          noteDamage(error.in(name, line));
        }
      }
      progress.update(() => `Reading ${nameOf(name)}: ${counted(read, "object")} so far`);
    }
  }

  function noteDamage(error: unknown): void {
    if (!(error instanceof UserError)) throw error;
    if (!(error instanceof NoDocuments)) damage.push(error.problem);
  }

  /** The first pass reads the objects, which decide whose logs the second pass keeps. */
  async function readBundle(files: () => AsyncIterable<BundleFile>, source: string): Promise<void> {
    const before = read;
    for await (const { path, bytes } of files()) {
      if (OBJECT_FILE.test(path) && !APPLE_METADATA.test(path))
        await readFile(bytes, join(source, path), true).catch(noteDamage);
    }
    if (read === before) throw new UserError(damage[0] ?? `${nameOf(source)} holds no Kubernetes objects`, SAVE);
    for await (const { path, bytes } of files()) {
      const name = logNameOf(path);
      if (name && logs.wants(name)) await readLogTail(bytes).then((log) => logs.add(name, log), noteDamage);
      else if (POD_LOG_FILE.test(path)) await readFile(bytes, join(source, path), true).catch(noteDamage);
    }
  }

  try {
    for (const source of sources) {
      const opened = await openSource(source);
      await (opened.is === "file" ? readFile(opened.bytes, source, false) : readBundle(opened.files, source));
    }
  } finally {
    progress.clear();
  }
  inventory.unseen.push(...damage.slice(0, MAX_WARNINGS).map((problem) => `Skipped ${problem}.`));
  if (damage.length > MAX_WARNINGS)
    inventory.unseen.push(`Skipped ${damage.length - MAX_WARNINGS} more damaged parts.`);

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
