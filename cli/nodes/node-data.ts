import { isoOf } from "../../shared/runtime/instant.ts";
import type { SuspectNode } from "../../simulator/scan/suspect-node.ts";

/** A node in `-o json` and `-o yaml`, without the function's own bookkeeping. */
export function nodeData({ name, cause, message, hint, since, jobs, evidence, conditions, record }: SuspectNode) {
  const facts = {
    name,
    state: record?.state ?? "Suspect",
    cause,
    message,
    hint,
    since: isoOf(since),
    jobs,
    evidence,
    conditions,
  };
  if (!record) return facts;
  const { state, quarantine, suspectedAt, until, repeats, clearedAt, outcome } = record;
  const lifecycle =
    state === "Suspect" ? { quarantine, until: isoOf(until) } : { clearedAt: clearedAt && isoOf(clearedAt), outcome };
  return { ...facts, suspectedAt: isoOf(suspectedAt), repeats, ...lifecycle };
}
