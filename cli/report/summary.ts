import type { JobRef } from "../../events/envelope.ts";
import { SECOND } from "../../shared/runtime/duration.ts";
import type { Capacity } from "./capacity.ts";
import { type Suggestion, suggestGraces } from "./graces.ts";
import { gpuSecondsBetween } from "./losses.ts";
import { labelOf, ORDINARY, type ReportRow } from "./rows.ts";
import { type Group, gpuHoursOf, type Totals, totalsBy, totalsOf } from "./totals.ts";

export interface Span {
  from: number;
  to: number;
  /** Absent for the whole cluster. */
  namespace: string | undefined;
}

/** What the terminal, the data formats and the page all show. */
export interface Summary extends Span {
  incidentRows: ReportRow[];
  totals: Totals;
  byCause: Group[];
  byNamespace: Group[];
  byNode: Group[];
  /** With the ordinary failures, since their error is all that there is to say of them. */
  byError: (Group & { example: JobRef | undefined })[];
  /** The jobs without the label are a group with an empty name. */
  byLabel: Map<string, Group[]>;
  ordinaryFailures: number;
  ordinaryFailureGpuHours: number;
  /** The cluster's GPU time over the part of the span that unstick was installed for, and the share that was lost. */
  cluster: { gpus: number; over: number; gpuHours: number; shareLost: number } | undefined;
  gpuHoursGivenBack: number;
  assumeStuck: number;
  suggestions: Suggestion[];
}

export const NO_LABEL = "(none)";

export const labelsIn = (rows: ReportRow[]) => [...new Set(rows.flatMap(({ labels }) => Object.keys(labels)))].sort();

interface Options {
  /** By default, every label that an incident carries. */
  labels?: string[] | undefined;
  capacity?: Capacity | undefined;
  /** How much longer a job would have stayed stuck without unstick. */
  assumeStuck: number;
}

export function summarize(rows: ReportRow[], span: Span, { labels, capacity, assumeStuck }: Options): Summary {
  const recent = rows.filter(({ closedAt = span.to }) => closedAt >= span.from);
  const ordinary = totalsOf(recent.filter(({ cause }) => cause === ORDINARY));
  const incidentRows = recent.filter(({ cause }) => cause !== ORDINARY).sort((a, b) => a.firstSeenAt - b.firstSeenAt);
  const byLabel = (key: string) => totalsBy(incidentRows, (row) => labelOf(row, key));
  return {
    ...span,
    incidentRows,
    totals: totalsOf(incidentRows),
    byCause: totalsBy(incidentRows, ({ cause }) => cause),
    byNamespace: totalsBy(incidentRows, ({ job }) => job.namespace),
    byNode: totalsBy(incidentRows, ({ node }) => node ?? "").filter(({ name }) => name),
    byError: byError(recent),
    byLabel: new Map((labels ?? labelsIn(incidentRows)).map((key) => [key, byLabel(key)])),
    ordinaryFailures: ordinary.incidents,
    ordinaryFailureGpuHours: ordinary.gpuHours,
    cluster: capacity && compareWith(capacity, incidentRows, span),
    gpuHoursGivenBack: givenBack(incidentRows, span, assumeStuck),
    assumeStuck,
    suggestions: suggestGraces(incidentRows),
  };
}

function byError(rows: ReportRow[]): Summary["byError"] {
  const crashed = rows.filter(({ error }) => error);
  const examples = new Map(crashed.map(({ error, job }) => [error, job]));
  return totalsBy(crashed, ({ error = "" }) => error).map((group) => ({ ...group, example: examples.get(group.name) }));
}

function compareWith({ gpus, installedAt = 0 }: Capacity, rows: ReportRow[], { from, to }: Span): Summary["cluster"] {
  const over = Math.max(SECOND, to - Math.max(from, installedAt));
  const lost = gpuSecondsBetween(
    rows.flatMap(({ losses }) => losses),
    to - over,
    to,
  );
  const gpuSeconds = (gpus * over) / SECOND;
  return { gpus, over, gpuHours: gpuHoursOf(gpuSeconds), shareLost: lost / gpuSeconds };
}

/** Time that has not passed yet is not counted. */
function givenBack(rows: ReportRow[], { to }: Span, assumeStuck: number): number {
  const assumed = rows
    .flatMap(({ unstuck }) => unstuck ?? [])
    .reduce((sum, { gpus, at }) => sum + (gpus * Math.max(0, Math.min(assumeStuck, to - at))) / SECOND, 0);
  return gpuHoursOf(rows.reduce((sum, row) => sum + row.suspendedGpuSeconds, assumed));
}
