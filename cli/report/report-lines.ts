import { formatDuration } from "../../shared/runtime/duration.ts";
import { inScope } from "../connect.ts";
import { jobName } from "../job-names.ts";
import type { Paint } from "../output/colour.ts";
import { fieldLines, indented, type Labelled } from "../output/fields.ts";
import { INVOCATION } from "../output/invocation.ts";
import { tableLines } from "../output/table.ts";
import { counted } from "../output/text.ts";
import { describeOrdinaryFailures, describeWouldRequeue, methodOf, percent } from "./figures.ts";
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
  const { totals, namespace, byNode } = report;
  const span = `${inScope(namespace)} in the last ${formatDuration(report.to - report.from)}`;
  const ordinary = [describeOrdinaryFailures(report) ?? []].flat();
  if (totals.incidents === 0)
    return [
      `No incidents ${span}.${namespace ? " Pass -A for every namespace." : ""}`,
      `Only jobs that got stuck while unstick ran are counted. For what is stuck now: ${INVOCATION} scan -A`,
      ...ordinary,
      ...errorLines(report, paint),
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
    "",
    ...fieldLines(headlines(report), paint),
    ...ordinary,
    "",
    ...tableLines(rows("CAUSE", report.byCause), paint),
    ...(namespace ? [] : ["", ...tableLines(rows("NAMESPACE", report.byNamespace), paint)]),
    ...[...report.byLabel].flatMap(([key, groups]) => costliest(key.toUpperCase(), groups, "value")),
    ...costliest("NODE", byNode, "node"),
    ...errorLines(report, paint),
    "",
    paint("dim", "How the figures are counted:"),
    ...methodOf(report).flatMap(([figure, method]) =>
      indented(`${figure}: ${method}`).map((line) => paint("dim", line)),
    ),
    ...[describeWouldRequeue(report) ?? []].flat().flatMap((text) => ["", text]),
    ...observedLines(report, paint),
    ...graceLines(report.suggestions, paint),
  ];
}

function headlines({ totals, cluster, gpuHoursGivenBack }: Summary): Labelled[] {
  const { gpuHours, stuckGpuHours, failedRunGpuHours, failedByUnstick, podsReplaced, requeued, saved } = totals;
  const parts = `${stuckGpuHours.toFixed(2)} while stuck, ${failedRunGpuHours.toFixed(2)} in runs that failed`;
  return [
    ["Lost", `${gpuHours.toFixed(2)} GPU-hours (${parts})`],
    ["Share", cluster && `${percent(cluster.shareLost)} of the cluster's ${cluster.gpuHours.toFixed(2)} GPU-hours`],
    [
      "Given back",
      `about ${gpuHoursGivenBack.toFixed(2)} GPU-hours (${totals.suspendedGpuHours.toFixed(2)} measured in requeues)`,
    ],
    ["Saved", counted(saved, "job")],
    [
      "Actions",
      `${counted(requeued, "job")} requeued, ${failedByUnstick} failed, ${counted(podsReplaced, "pod")} replaced`,
    ],
  ];
}

function errorLines({ byError }: Summary, paint: Paint): string[] {
  if (byError.length === 0) return [];
  const rows = byError
    .slice(0, MAX_SHOWN)
    .map(({ name, incidents, gpuHours, example }) => [
      `${incidents}`,
      gpuHours.toFixed(2),
      example ? `${example.namespace}/${example.name}` : "",
      name,
    ]);
  const more =
    byError.length > MAX_SHOWN ? [`and ${counted(byError.length - MAX_SHOWN, "more error")}, which -o json lists`] : [];
  return ["", ...tableLines([["JOBS", "GPU-HOURS", "SUCH AS", "ERROR"], ...rows], paint), ...more];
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
    "Suggested graces, long enough to spare every observed job that recovered:",
    ...tableLines([["CAUSE", "OBSERVED", "RECOVERED", "HARMED", "LONGEST", "GRACE"], ...rows], paint),
    ...(policy.length > 0 ? ["", "Before you enforce, add this to the policy:", "", ...policy] : []),
  ];
}
