import { describeCause } from "../../shared/classifier/causes.ts";
import { type Finding, nameCulprit, ownMessage } from "../../shared/classifier/finding.ts";
import { incidentName } from "../../shared/incident/incident.ts";
import { isOverdue } from "../../shared/incident/overdue.ts";
import { type Entry, isOpen, type Status } from "../../shared/incident/schema.ts";
import { isPod } from "../../shared/kinds/inferred.ts";
import { clockOf } from "../../shared/kubernetes/objects/meta.ts";
import { formatDuration, HOUR, SECOND } from "../../shared/runtime/duration.ts";
import { describeExpected } from "../../simulator/scan/expected-action.ts";
import { isStillSuspect, type SuspectNode } from "../../simulator/scan/suspect-node.ts";
import { jobName } from "../job-names.ts";
import { describeQuarantine } from "../nodes/node-lines.ts";
import type { Paint } from "../output/colour.ts";
import { fieldLines, type Labelled, terminalWidth, wrap } from "../output/fields.ts";
import { INVOCATION } from "../output/invocation.ts";
import { tableLines } from "../output/table.ts";
import { counted, safeLines, safeText } from "../output/text.ts";
import { crashFields, crashOf, tracebackSection } from "./crash.ts";
import { type Explanation, jobOf } from "./explanation.ts";
import { heldBy, statusNow } from "./held-by.ts";
import { hasProblem } from "./needs/check.ts";
import { checkLines } from "./needs/check-lines.ts";
import { nextSteps } from "./next-steps.ts";
import { describeAssessment, describeEntry, describeLostLog, describePlan, describeState, when } from "./phrases.ts";

type Recorded = Extract<Explanation, { is: "recorded" }>;
type Judged = Extract<Explanation, { is: "judged" }>;

export function explanationLines(explanation: Explanation, now: number, clusterFlags: string, paint: Paint): string[] {
  const section = (title: string, lines: string[]) =>
    lines.length > 0 ? ["", paint("bold", safeText(title)), ...lines.map((line) => `  ${line}`)] : [];
  const others = explanation.others.map(({ job, status }) => [
    clockOf(status.firstSeenAt),
    status.state,
    status.finding?.cause ?? "",
    `${INVOCATION} explain ji/${incidentName(job)} -n ${job.namespace}${clusterFlags}`,
  ]);
  const earlier = section("Other jobs of this name:", plainTable(others));
  const nodes = section("Suspect nodes:", explanation.suspectNodes?.flatMap((node) => suspectLines(node, now)) ?? []);
  const traceback = section(...tracebackSection(crashOf(explanation)));
  const needs = section("What its pods will need:", checkLines(explanation.needs ?? [], paint));
  const steps = nextSteps(explanation, now, clusterFlags);
  const next = section(
    "Next:",
    steps.flatMap(({ why, command }) => [paint("dim", `# ${why}`), safeText(command)]),
  );
  if (explanation.is === "judged") {
    const effects = effectLines(explanation.assessment.problem?.effects ?? [], now);
    const notices = explanation.notices?.flatMap(({ at, reason, message }) => [
      safeText(`${clockOf(at)}   ${reason}`),
      ...wrap(message, terminalWidth() - 4).map((line) => `  ${line}`),
    ]);
    return [
      ...fieldLines(judgedFields(explanation, now), paint),
      ...traceback,
      ...needs,
      ...nodes,
      ...section("Rules that shaped the plan:", effects),
      ...section("unstick's Events on the job:", notices ?? []),
      ...earlier,
      ...next,
    ];
  }

  const status = statusNow(explanation);
  const { output, history } = status;
  const crash = crashOf(explanation);
  const isShown = crash && (crash.source === "terminationMessage" || output?.terminationMessage?.includes(crash.error));
  const words = [isShown ? undefined : output?.terminationMessage, output?.log].flatMap((text) =>
    text ? safeLines(text.trimEnd()) : [],
  );
  return [
    ...fieldLines(recordedFields(explanation, status, now), paint),
    ...traceback,
    ...needs,
    ...nodes,
    ...section("Rules that shaped the plan:", effectLines(status.effects ?? [], now)),
    ...section("History:", plainTable(history.map((entry) => historyRow(entry, status)))),
    ...section(
      `Last output of pod ${output?.pod}, container ${output?.container}:`,
      words.map((line) => `| ${line}`),
    ),
    ...earlier,
    ...next,
  ];
}

const plainTable = (rows: string[][]) => tableLines(rows, (_style, text) => text);

function suspectLines(suspect: SuspectNode, now: number): string[] {
  const { name, cause, message } = suspect;
  const state = `${name} ${isStillSuspect(suspect) ? "is" : "was"} suspect of ${cause} (${describeQuarantine(suspect, now)})`;
  return [safeText(state), `  ${safeText(message)}`];
}

const effectLines = (effects: NonNullable<Status["effects"]>, now: number) =>
  plainTable(effects.map(({ rule, why, until = 0 }) => [rule, until > now ? `${why}, until ${clockOf(until)}` : why]));

function historyRow(entry: Entry, { history, finding }: Status): string[] {
  // A cause's message is long, so it is printed only once.
  const isRepeat = [finding, history[history.indexOf(entry) - 1]].some((other) => other?.cause === entry.cause);
  return [clockOf(entry.at), describeEntry(entry, isRepeat)];
}

function jobFields(explanation: Explanation): Labelled[] {
  const job = jobOf(explanation);
  const { deleted, via } = explanation;
  const name = `${jobName(job)} in namespace ${job.namespace}${deleted ? ", since deleted" : ""}`;
  return [["Job", via ? [name, `(${via})`] : name]];
}

/** The fields above these have described `problem` already, so its details are not repeated. */
function waitFields(explanation: Explanation, problem: Finding | undefined, now: number): Labelled[] {
  const hold = heldBy(explanation, now);
  const { reason, evidence = [] } = explanation.waitReason ?? {};
  const waits = explanation.waits?.map(({ what, detail }) => (detail && !problem ? `${what}: ${detail}` : what));
  return [
    ["Waits for", waits],
    ["Held back", hold && `${hold.why}${hold.until ? `, until ${clockOf(hold.until)}` : ""} (${hold.rule})`],
    ["Reason", [...(reason ? [reason] : []), ...evidence]],
    ["Remedy", remedyOf(explanation, problem), "cyan"],
  ];
}

/** A check that found a problem has a remedy of its own, and waiting would not help. */
function remedyOf({ waitReason, needs = [] }: Explanation, problem: Finding | undefined): string | undefined {
  return (hasProblem(needs) ? undefined : waitReason?.remedy) ?? problem?.hint;
}

function recordedFields(explanation: Recorded, status: Status, now: number): Labelled[] {
  const { job } = explanation.incident;
  const { state, finding, gpuSeconds, checkedAt } = status;
  const gpuHours = (gpuSeconds * SECOND) / HOUR;
  const stale = `Last checked ${when(checkedAt, now)}. Is unstick running? Check with: ${INVOCATION} doctor`;
  return [
    ...jobFields(explanation),
    [
      "State",
      describeState(status, now),
      state === "Stuck" || state === "Failed" ? "red" : state === "Recovered" ? "green" : "yellow",
    ],
    ["Overdue", isOpen(state) && isOverdue(status, now) ? stale : undefined, "yellow"],
    ...crashFields(crashOf(explanation)),
    ...(finding ? findingFields(finding, describePlan(status, now)) : []),
    ...waitFields(explanation, isOpen(state) || state === "Failed" ? finding : undefined, now),
    ["Log", isPod(job) ? undefined : describeLostLog(status), "yellow"],
    ["GPU time", gpuSeconds > 0 ? `${gpuHours.toFixed(2)} GPU-hours held while stuck` : undefined],
    ["Incident", `ji/${incidentName(job)}, in ${status.mode} mode`],
  ];
}

function describeNoProblem({ assessment, deleted, waits }: Judged, now: number): string {
  if (deleted) return "Deleted";
  const since = assessment.optedOut ? undefined : waits?.find(({ clock }) => clock)?.clock?.since;
  return since
    ? `Waiting for ${formatDuration(now - since)}, which is too short to count as stuck`
    : describeAssessment(assessment, now);
}

const mayHang = ({ assessment: { state, problem, optedOut }, waits = [], hangsUnchecked }: Judged) =>
  hangsUnchecked && state.is === "active" && !problem && !optedOut && waits.length === 0;

/** Only the installation knows its mode and policy, so its Events are the better source. */
const SEE_EVENTS = "see unstick's latest Event on the job, below";

function judgedFields(explanation: Judged, now: number): Labelled[] {
  const { assessment, deleted, incidentsHidden, notices = [] } = explanation;
  const { state, problem } = assessment;
  const age = problem && ` for ${formatDuration(now - problem.finding.since)}`;
  const isDoomed = hasProblem(explanation.needs ?? []);
  const style = problem?.state === "Stuck" || state.is === "failed" ? "red" : problem || isDoomed ? "yellow" : "green";
  const calm = describeNoProblem(explanation, now) + (isDoomed ? ", but its pods will not start: see below" : "");
  return [
    ...jobFields(explanation),
    ["State", problem ? problem.state + age : calm, style],
    ["Message", state.is === "failed" ? [state.reason, state.message].filter(Boolean).join(": ") : undefined],
    ...crashFields(crashOf(explanation)),
    ...(problem
      ? findingFields(problem.finding, [
          notices.length > 0 ? SEE_EVENTS : describeExpected(problem.expected, problem.finding),
        ])
      : []),
    ...waitFields(explanation, problem?.finding, now),
    [
      "Not checked",
      mayHang(explanation) ? "whether it hangs, which needs a --policy that sets hangs" : undefined,
      "yellow",
    ],
    [
      "Incident",
      `${incidentsHidden ? "none that you may read" : "none"}${deleted ? "" : ", so this comes from the job's current state"}`,
    ],
  ];
}

function findingFields(finding: Finding, action: string[]): Labelled[] {
  const { cause, pods, affectedPods, gpus } = finding;
  const culprits = pods
    .slice(0, 3)
    .map(({ name, role, container, node, exitCode, restarts }) =>
      [
        `pod ${name}${role && role !== "pod" ? ` (${role})` : ""}`,
        container && `container ${container}`,
        node && `on node ${node}`,
        exitCode !== undefined && `exit code ${exitCode}`,
        restarts && counted(restarts, "restart"),
      ]
        .filter(Boolean)
        .join(", "),
    );
  const isByOwner = cause === "OwnerFailed";
  const more = affectedPods - culprits.length;
  // The message begins with its pod, which the line above has just named.
  const sole = affectedPods === 1 && pods[0] ? `${nameCulprit(pods[0])}: ` : "";
  return [
    ["Cause", `${cause}. ${describeCause(cause).meaning}`],
    ["Culprit", more > 0 ? [...culprits, `and ${more} more`] : culprits],
    ["Evidence", [ownMessage(finding).replace(sole, ""), ...finding.evidence]],
    ["Node", finding.suspectNode && `${finding.suspectNode} is suspect`],
    ["GPUs", gpus > 0 ? `${gpus}` : undefined],
    ["Action", action],
    ["Rule", isByOwner ? undefined : finding.rule],
    ["Setting", isByOwner ? undefined : finding.setting],
  ];
}
