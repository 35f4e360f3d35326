import type { JobRef } from "../../events/envelope.ts";
import { describeCause } from "../../shared/classifier/causes.ts";
import { ownMessage } from "../../shared/classifier/finding.ts";
import type { Crash } from "../../shared/crashes/crash.ts";
import { stampOf } from "../../shared/kubernetes/objects/meta.ts";
import { formatDuration } from "../../shared/runtime/duration.ts";
import { groupBy } from "../../shared/runtime/group-by.ts";
import type { Problem } from "../../simulator/scan/assess.ts";
import { describeExpected } from "../../simulator/scan/expected-action.ts";
import type { SuspectNode } from "../../simulator/scan/suspect-node.ts";
import { jobName } from "../job-names.ts";
import { evidenceLines, nodeTable } from "../nodes/node-lines.ts";
import type { Paint } from "../output/colour.ts";
import { indented } from "../output/fields.ts";
import { INVOCATION } from "../output/invocation.ts";
import { type Cell, tableLines } from "../output/table.ts";
import { counted, safeText } from "../output/text.ts";
import { type Requeued, requeuedLines } from "./requeued.ts";

export type Row = Problem & { job: JobRef; crash?: Crash };

interface Scan {
  /** The worst first. */
  rows: Row[];
  requeued: Requeued[];
  nodes: SuspectNode[];
  checked: number;
  optedOut: number;
  now: number;
  namespace: string | undefined;
  source: { is: "dump"; isDated: boolean } | { is: "cluster"; flags: string };
}

export function scanLines(scan: Scan, wide: boolean, paint: Paint): string[] {
  const { rows, requeued, nodes, now, namespace, source } = scan;
  const [worst] = rows;
  const next = (text: string) => (source.is === "cluster" ? [paint("dim", safeText(text + source.flags))] : []);
  const suspects =
    nodes.length > 0 ? [nodeTable(nodes, now, paint), ...nodes.map((node) => evidenceLines(node, paint))] : [];
  const nodeLines = suspects.flatMap((lines) => [...lines, ""]);
  if (!worst) {
    return [
      ...requeuedLines(requeued, paint),
      ...nodeLines,
      summary(scan, paint),
      ...(namespace ? next(`For every namespace: ${INVOCATION} scan -A`) : []),
    ];
  }
  return [
    ...table(scan, wide, paint),
    ...remedies(rows, paint),
    ...errors(rows, paint),
    "",
    ...requeuedLines(requeued, paint),
    ...nodeLines,
    summary(scan, paint),
    ...next(`For details of one job: ${INVOCATION} explain ${jobName(worst.job)} -n ${worst.job.namespace}`),
  ];
}

function table({ rows, namespace, now }: Scan, wide: boolean, paint: Paint): string[] {
  const columns: [string, boolean, (row: Row) => Cell][] = [
    ["NAMESPACE", namespace === undefined, ({ job }) => job.namespace],
    ["JOB", true, ({ job }) => jobName(job)],
    ["STATE", true, ({ state }) => ({ text: state, style: state === "Stuck" ? "red" : "yellow" })],
    ["CAUSE", true, ({ finding }) => finding.cause],
    ["AGE", true, ({ finding }) => formatDuration(now - finding.since)],
    ["GPUS", true, ({ finding }) => `${finding.gpus}`],
    ["ACTION", true, ({ expected, finding }) => describeExpected(expected, finding)],
    ["NODE", wide, ({ finding }) => finding.pods[0]?.node ?? "<none>"],
    ["MESSAGE", wide, ({ finding }) => ownMessage(finding)],
  ];
  const shown = columns.filter(([, isShown]) => isShown);
  return tableLines([shown.map(([title]) => title), ...rows.map((row) => shown.map(([, , cell]) => cell(row)))], paint);
}

/** One remedy for each cause, with the message of its worst job. */
function remedies(rows: Row[], paint: Paint): string[] {
  return [...groupBy(rows, ({ finding }) => finding.cause).values()].flatMap(([worst, ...others]) => {
    if (!worst) return [];
    const { cause, hint } = worst.finding;
    const more = others.length > 0 ? ` and ${others.length} more` : "";
    return [
      "",
      `${paint("bold", cause)} in ${safeText(jobName(worst.job))}${more}`,
      ...indented(ownMessage(worst.finding)).map((line) => paint("dim", line)),
      // One job's hint may name its node.
      ...indented(others.length > 0 ? describeCause(cause).hint : hint),
    ];
  });
}

const MOST_ERRORS = 10;

/** The first real error of each of the worst crashing jobs. */
function errors(rows: Row[], paint: Paint): string[] {
  const crashed = rows.flatMap(({ job, crash }) => (crash ? { job, ...crash } : []));
  const lines = crashed
    .slice(0, MOST_ERRORS)
    .flatMap(({ job, kind, pod, error }) => [
      "",
      `${paint("bold", "Error")} in ${safeText(`${jobName(job)}, pod ${pod}`)} (${kind})`,
      ...indented(error),
    ]);
  const more = crashed.length - MOST_ERRORS;
  return more > 0 ? [...lines, "", `-o json has ${counted(more, "more error")}.`] : lines;
}

function summary({ rows, requeued, nodes, checked, optedOut, namespace, now, source }: Scan, paint: Paint): string {
  const stuck = rows.filter(({ state }) => state === "Stuck");
  const suspects = rows.length - stuck.length;
  const gpus = stuck.reduce((sum, { finding }) => sum + finding.gpus, 0);
  const whole = source.is === "dump" ? "the dump" : "the cluster";
  const scope = namespace ? `in namespace ${namespace}${source.is === "dump" ? " of the dump" : ""}` : `in ${whole}`;
  const holding = gpus > 0 ? `, holding ${counted(gpus, "GPU")}` : "";
  const found = `${stuck.length > 0 ? stuck.length.toLocaleString("en-US") : "none"} ${stuck.length > 1 ? "are" : "is"} stuck${holding}`;
  const verdict =
    checked > 0
      ? `Checked ${counted(checked, "active job")} ${scope}: ${found}.`
      : `There are no active jobs ${scope}.`;
  return [
    paint(stuck.length > 0 ? "red" : "green", verdict),
    suspects > 0 && `It is too early to tell for ${counted(suspects, "suspect job")}.`,
    requeued.length > 0 && `unstick has requeued ${counted(requeued.length, "job")}.`,
    nodes.length > 0 && paint("red", `${counted(nodes.length, "node")} ${nodes.length > 1 ? "are" : "is"} suspect.`),
    optedOut > 0 && `${counted(optedOut, "job")} opted out.`,
    source.is === "dump" &&
      !source.isDated &&
      checked > 0 &&
      `Ages run up to the dump's newest timestamp, ${stampOf(now)}. If it was taken later, pass --at.`,
  ]
    .filter(Boolean)
    .join(" ");
}
