import { isCause } from "../../shared/classifier/causes.ts";
import { policySchema } from "../../shared/policy/schema.ts";
import { DAY, formatDuration, HOUR, MINUTE } from "../../shared/runtime/duration.ts";
import { groupBy } from "../../shared/runtime/group-by.ts";
import type { Harm, ReportRow } from "./rows.ts";

/** A grace for one cause, worked out from the jobs that were only observed. */
export interface Suggestion {
  cause: string;
  /** How many of them had this cause. */
  observed: number;
  recovered: number;
  harmed: number;
  /** The longest that the problem of a harmed job lasted. */
  longest: number | undefined;
  /** Absent if the current grace harmed no job, or the policy cannot set it. */
  grace: number | undefined;
  /** The indexes of the overrides that set the grace of a harmed job. They win over the top of the policy. */
  overrides: number[];
  /** Whether a harmed job's grace came from the top of the policy, or from the defaults. */
  atTop: boolean;
}

/** The next job may be a little slower than the slowest so far. */
const MARGIN = 1.25;

function roundUp(time: number): number {
  const step = time <= 10 * MINUTE ? MINUTE : time <= HOUR ? 5 * MINUTE : time <= DAY ? 15 * MINUTE : HOUR;
  return Math.ceil(time / step) * step;
}

/** The most harmful cause first. Never suggests a shorter grace: a problem that passed unreported left no record. */
export function suggestGraces(incidentRows: ReportRow[]): Suggestion[] {
  const evidence = incidentRows
    .filter(({ mode, wouldHave }) => mode === "observe" || wouldHave)
    .flatMap((row) => {
      const { harms } = row;
      const causes = new Set([row.cause, ...harms.map(({ cause }) => cause)]);
      return [...causes].map((cause) => ({ cause, row, harms: harms.filter((harm) => harm.cause === cause) }));
    });
  return [...groupBy(evidence, ({ cause }) => cause)]
    .map(([cause, jobs]): Suggestion => {
      const harms = jobs.flatMap(({ harms }) => harms);
      const settable = harms.filter((harm) => layerOf(harm) !== "job");
      const longestOf = (some: Harm[]) => some.reduce((longest, { lasted }) => Math.max(longest, lasted), 0);
      const layers = new Set(settable.map(layerOf));
      return {
        cause,
        observed: jobs.length,
        recovered: jobs.filter(({ row }) => row.ending === "recovered" || row.wouldHaveHarmed).length,
        harmed: jobs.filter(({ harms }) => harms.length > 0).length,
        longest: harms.length > 0 ? longestOf(harms) : undefined,
        grace: settable.length > 0 ? roundUp(Math.max(MINUTE, MARGIN * longestOf(settable))) : undefined,
        overrides: [...layers].filter((layer) => typeof layer === "number").sort((a, b) => a - b),
        atTop: layers.has("top"),
      };
    })
    .sort((a, b) => b.harmed - a.harmed || b.observed - a.observed || a.cause.localeCompare(b.cause, "en"));
}

/** Where a grace is set: at the top of the policy, in the override with this index, or by the job itself. */
function layerOf({ cause, setting }: Harm): "top" | number | "job" {
  const isSettable = isCause(cause) && policySchema.safeParse({ causes: { [cause]: {} } }).success;
  if (!isSettable || setting.startsWith("the job's")) return "job";
  const [, index] = /overrides\[(\d+)\]/.exec(setting) ?? [];
  return index === undefined ? "top" : Number(index);
}

/** In a table's last column. */
export function adviceOf({ harmed, grace, cause }: Suggestion): string {
  if (grace !== undefined) return formatDuration(grace);
  return harmed === 0 ? "no change" : isCause(cause) ? "set by the job" : "unknown to this release";
}

/** Lines of a policy file. Every cause in them is one of ours, so they hold no text from a job. */
export function policyLines(suggestions: Suggestion[]): string[] {
  const entry = ({ cause, grace = 0, harmed, observed }: Suggestion) =>
    `${cause}: { grace: ${formatDuration(grace)} } # ${observed} observed, ${harmed} harmed`;
  const top = suggestions.filter(({ atTop }) => atTop);
  const indexes = [...new Set(suggestions.flatMap(({ overrides }) => overrides))].sort((a, b) => a - b);
  return [
    ...(top.length > 0 ? ["causes:", ...top.map((one) => `  ${entry(one)}`)] : []),
    ...indexes.flatMap((index) => [
      `# Under causes in overrides[${index}], which wins over the top of the policy:`,
      ...suggestions.filter(({ overrides }) => overrides.includes(index)).map((one) => `#   ${entry(one)}`),
    ]),
  ];
}

export function suggestionData({ cause, observed, recovered, harmed, longest, grace, overrides }: Suggestion) {
  const written = (time: number | undefined) => (time === undefined ? undefined : formatDuration(time));
  return { cause, observed, recovered, harmed, longest: written(longest), grace: written(grace), overrides };
}
