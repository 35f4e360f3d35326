import type { Paint } from "../output/colour.ts";
import { tableLines } from "../output/table.ts";
import { counted, grouped, safeText } from "../output/text.ts";
import type { Coverage } from "./coverage.ts";
import { isAction, type JobTimeline, kindNameOf } from "./timeline.ts";

export interface Side {
  name: string;
  jobTimelines: JobTimeline[];
}

/** The jobs for which two policies act or report differently. */
export function compareLines(base: Side, other: Side, coverage: Coverage, paint: Paint): string[] {
  const sides = [base, other].map(
    ({ jobTimelines }) => new Map(jobTimelines.map((jobTimeline) => [jobTimeline.job.uid, jobTimeline])),
  );
  const jobs = new Map([...base.jobTimelines, ...other.jobTimelines].map(({ job }) => [job.uid, job]));
  const rows = [...jobs.values()].flatMap((job) => {
    const jobTimelines = sides.map((side) => side.get(job.uid));
    const [before, after] = jobTimelines.map((jobTimeline) => verdictOf(jobTimeline, coverage));
    const causes = new Set(
      jobTimelines.flatMap((jobTimeline) => jobTimeline?.entries.map(({ problem }) => problem.cause) ?? []),
    );
    const [was, is] = jobTimelines.map((jobTimeline) => jobTimeline?.entries.findLast(isAction)?.problem.cause);
    if (before === after && was === is) return [];
    return [[`${kindNameOf(job)} ${job.namespace}/${job.name}`, [...causes].join(), `${before}`, `${after}`]];
  });
  const count = `${grouped(rows.length)} of ${counted(Math.max(coverage.jobs.total, jobs.size), "job")}`;
  return [
    ...(rows.length > 0 ? [...tableLines([["JOB", "CAUSE", base.name, other.name], ...rows], paint), ""] : []),
    safeText(`${other.name} changes the verdict on ${count}.`),
    ...[base, other].map(({ name, jobTimelines }) => safeText(`  ${name}: ${coverage.tally(jobTimelines)}`)),
  ];
}

/** What was done and how it ended. When a report came matters only if nothing else happened, and a retry never. */
function verdictOf(jobTimeline: JobTimeline | undefined, { clock }: Coverage): string {
  const entries = jobTimeline?.entries ?? [];
  const shown = entries.filter(({ what }, index) =>
    what === "requeued" ? entries[index - 1]?.what !== "requeued" : what !== "stuck" || index === entries.length - 1,
  );
  return shown.map(({ what, at }) => `${what} ${clock(at)}`).join(", ") || "left alone";
}
