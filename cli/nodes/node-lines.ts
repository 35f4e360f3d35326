import type { JobFailure } from "../../events/node.ts";
import { formatDuration } from "../../shared/runtime/duration.ts";
import { isStillSuspect, type SuspectNode } from "../../simulator/scan/suspect-node.ts";
import { jobName } from "../job-names.ts";
import type { Paint } from "../output/colour.ts";
import { indented } from "../output/fields.ts";
import { INVOCATION } from "../output/invocation.ts";
import { type Cell, tableLines } from "../output/table.ts";
import { safeText } from "../output/text.ts";

export function nodesLines(suspects: SuspectNode[], strays: string[], now: number, flags: string, paint: Paint) {
  const open = suspects.filter(isStillSuspect);
  const example = open[0]?.name ?? strays[0];
  const paragraphs = [
    suspects.length > 0 ? nodeTable(suspects, now, paint) : [],
    ...suspects.map((suspect) => evidenceLines(suspect, paint)),
    [
      open.length === 0 && paint("green", "No node is suspect."),
      strays.length > 0 &&
        paint("yellow", safeText(`Tainted by unstick, with no open incident: ${strays.join(", ")}.`)),
      example && paint("dim", safeText(`Once a node is fixed: ${INVOCATION} nodes release ${example}${flags}`)),
    ].flatMap((line) => line || []),
  ];
  return paragraphs.flatMap((lines) => (lines.length > 0 ? ["", ...lines] : [])).slice(1);
}

export function nodeTable(suspects: SuspectNode[], now: number, paint: Paint): string[] {
  const rows = suspects.map((suspect): Cell[] => [
    suspect.name,
    isStillSuspect(suspect) ? { text: "Suspect", style: "red" } : { text: "Cleared", style: "green" },
    suspect.cause,
    formatDuration(now - suspect.since),
    `${suspect.jobs.length}`,
    describeQuarantine(suspect, now),
  ]);
  return tableLines([["NODE", "STATE", "CAUSE", "AGE", "JOBS", "QUARANTINE"], ...rows], paint);
}

export function describeQuarantine({ record }: SuspectNode, now: number): string {
  if (!record) return "not tainted";
  const { state, quarantine, until, clearedAt = now, outcome } = record;
  if (state === "Cleared") return `${outcome} ${formatDuration(Math.max(0, now - clearedAt))} ago`;
  if (quarantine.state === "tainted" && quarantine.why) return `tainted: ${quarantine.why}`;
  if (quarantine.state === "tainted")
    return until > now ? `tainted for ${formatDuration(until - now)} more` : "tainted, and due to be released";
  if (quarantine.state === "wouldTaint") return "would be tainted";
  return quarantine.why ? `not tainted: ${quarantine.why}` : "not tainted";
}

const ELSEWHERE: Record<JobFailure["worksElsewhere"], string> = {
  job: "the same job",
  similar: "pods like it",
  none: "nothing",
};

export function evidenceLines(suspect: SuspectNode, paint: Paint): string[] {
  const { name, cause, message, hint, jobs, evidence, conditions } = suspect;
  const rows = jobs.map(({ job, pods, cause, worksElsewhere }) => [
    job.namespace,
    jobName(job),
    `${pods}`,
    cause,
    ELSEWHERE[worksElsewhere],
  ]);
  return [
    `${paint("bold", safeText(cause))} on node ${safeText(name)}`,
    ...[message, ...evidence].flatMap(indented).map((line) => paint("dim", line)),
    ...conditions.flatMap(({ name, evidence }, index) => indented(`${index + 1}. ${name}. ${evidence}`)),
    ...tableLines([["NAMESPACE", "JOB", "PODS", "CAUSE", "WORKS ELSEWHERE"], ...rows], paint).map(
      (line) => `  ${line}`,
    ),
    ...(isStillSuspect(suspect) ? indented(hint) : []),
  ];
}
