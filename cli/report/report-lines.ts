import { formatDuration } from "../../shared/runtime/duration.ts";
import { inScope } from "../connect.ts";
import { jobName } from "../job-names.ts";
import type { Paint } from "../output/colour.ts";
import { INVOCATION } from "../output/invocation.ts";
import { tableLines } from "../output/table.ts";
import { counted } from "../output/text.ts";
import { adviceOf, policyLines, type Suggestion } from "./graces.ts";
import { NO_LABEL, type Summary } from "./summary.ts";
import type { Group, Totals } from "./totals.ts";

const COLUMNS: [string, keyof Totals][] = [
  ["INCIDENTS", "incidents"],
  ["STUCK", "stuck"],
  ["FAILED", "failedByUnstick"],
  ["OWNER-FAILED", "failedByOwner"],
  ["RECOVERED", "recovered"],
  ["ENDED", "ended"],
  ["GPU-HOURS", "gpuHours"],
];

/** Of nodes, and of a label's values. */
const MAX_SHOWN = 10;

export function reportLines(report: Summary, paint: Paint): string[] {
  const { totals, namespace, byNode, ordinaryFailures } = report;
  const span = `${inScope(namespace)} in the last ${formatDuration(report.to - report.from)}`;
  const ordinary =
    ordinaryFailures > 0 ? [`Not counted: ${counted(ordinaryFailures, "job")} that failed without being stuck.`] : [];
  if (totals.incidents === 0)
    return [
      `No incidents ${span}.${namespace ? " Pass -A for every namespace." : ""}`,
      `Only jobs that got stuck while unstick ran are counted. For what is stuck now: ${INVOCATION} scan -A`,
      ...ordinary,
    ];

  const rows = (title: string, groups: Group[]) => [
    [title, ...COLUMNS.map(([heading]) => heading)],
    ...groups.map((group) => [
      group.name || NO_LABEL,
      ...COLUMNS.map(([, key]) => (key === "gpuHours" ? group[key].toFixed(2) : `${group[key]}`)),
    ]),
  ];
  const costliest = (title: string, groups: Group[], noun: string) => [
    ...(groups.length > 0 ? ["", ...tableLines(rows(title, groups.slice(0, MAX_SHOWN)), paint)] : []),
    ...(groups.length > MAX_SHOWN
      ? [`and ${counted(groups.length - MAX_SHOWN, `more ${noun}`)}, which -o json lists`]
      : []),
  ];
  return [
    paint("bold", `${counted(totals.incidents, "incident")} ${span}.`),
    `Their jobs held ${totals.gpuHours.toFixed(2)} GPU-hours while stuck. unstick failed ${counted(totals.failedByUnstick, "job")} and replaced ${counted(totals.podsReplaced, "pod")}.`,
    ...ordinary,
    "",
    ...tableLines(rows("CAUSE", report.byCause), paint),
    ...(namespace ? [] : ["", ...tableLines(rows("NAMESPACE", report.byNamespace), paint)]),
    ...[...report.byLabel].flatMap(([key, groups]) => costliest(key.toUpperCase(), groups, "value")),
    ...costliest("NODE", byNode, "node"),
    ...observedLines(report, paint),
    ...graceLines(report.suggestions, paint),
  ];
}

/** What the decision to enforce rests on. */
function observedLines({ incidentRows, totals }: Summary, paint: Paint): string[] {
  if (totals.wouldHaveFailed === 0) return [];
  const would = `Where it only observed, enforce mode would have failed ${counted(totals.wouldHaveFailed, "job")}.`;
  const harmed = incidentRows.filter(({ wouldHaveHarmed }) => wouldHaveHarmed);
  if (harmed.length === 0) return ["", `${would} ${paint("green", "None of them has recovered.")}`];
  const rows = harmed.map(({ job, wouldHave, recoveredAt }) => [
    job.namespace,
    jobName(job),
    wouldHave?.cause ?? "",
    wouldHave && recoveredAt ? `${formatDuration(recoveredAt - wouldHave.at)} later` : "",
  ]);
  return [
    "",
    `${would} ${paint("red", `${harmed.length} of them recovered:`)}`,
    ...tableLines([["NAMESPACE", "JOB", "CAUSE", "RECOVERED"], ...rows], paint),
  ];
}

function graceLines(suggestions: Suggestion[], paint: Paint): string[] {
  if (suggestions.length === 0) return [];
  const rows = suggestions.map((one) => [
    one.cause,
    ...[one.observed, one.recovered, one.harmed].map(String),
    one.longest === undefined ? "" : formatDuration(one.longest),
    adviceOf(one),
  ]);
  const policy = policyLines(suggestions);
  return [
    "",
    "The grace that would have harmed none of the observed jobs:",
    ...tableLines([["CAUSE", "OBSERVED", "RECOVERED", "HARMED", "LONGEST", "GRACE"], ...rows], paint),
    ...(policy.length > 0 ? ["", "Before you enforce, add this to the policy:", "", ...policy] : []),
  ];
}
