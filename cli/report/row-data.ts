import { incidentName } from "../../shared/incident/incident.ts";
import { isoOf } from "../../shared/runtime/instant.ts";
import { csvLine, type Field } from "../output/csv.ts";
import { labelOf, lostGpuSeconds, type ReportRow } from "./rows.ts";
import { gpuHoursOf } from "./totals.ts";

/** Scripts and spreadsheets rely on these names, and on their order. A new one goes last. */
const FIELDS: Record<string, (one: ReportRow) => Field> = {
  incident: ({ job }) => incidentName(job),
  cause: ({ cause }) => cause,
  ending: ({ ending }) => ending,
  mode: ({ mode }) => mode,
  firstSeenAt: ({ firstSeenAt }) => isoOf(firstSeenAt),
  closedAt: ({ closedAt }) => closedAt && isoOf(closedAt),
  gpuHours: (one) => gpuHoursOf(lostGpuSeconds(one)),
  podsReplaced: ({ podsReplaced }) => podsReplaced,
  wouldHave: ({ wouldHave }) => wouldHave?.action,
  wouldHaveAt: ({ wouldHave }) => wouldHave && isoOf(wouldHave.at),
  wouldHaveHarmed: ({ wouldHaveHarmed }) => wouldHaveHarmed,
  recoveredAt: ({ recoveredAt }) => recoveredAt && isoOf(recoveredAt),
  message: ({ message }) => message,
  node: ({ node }) => node,
  failedRunGpuHours: ({ failedRunGpuSeconds }) => gpuHoursOf(failedRunGpuSeconds),
  requeues: ({ requeues }) => requeues,
  saved: ({ saved }) => saved,
  error: ({ error }) => error,
};

const JOB_FIELDS = ["namespace", "apiVersion", "kind", "name"] as const;

export const rowData = (one: ReportRow) => ({
  job: one.job,
  ...Object.fromEntries(Object.entries(FIELDS).map(([name, read]) => [name, read(one)])),
  labels: one.labels,
});

export function csvLines(incidentRows: ReportRow[], labels: string[] = []): string[] {
  const rowOf = (one: ReportRow) => [
    ...JOB_FIELDS.map((name) => one.job[name]),
    ...Object.values(FIELDS).map((read) => read(one)),
    ...labels.map((key) => labelOf(one, key)),
  ];
  const header = [...JOB_FIELDS, ...Object.keys(FIELDS), ...labels.map((key) => `label:${key}`)];
  return [header, ...incidentRows.map(rowOf)].map(csvLine);
}
