import type { JobRef } from "../../events/envelope.ts";
import { clockOf } from "../../shared/kubernetes/objects/meta.ts";
import type { RequeueMark } from "../../shared/requeue/mark.ts";
import { isoOf } from "../../shared/runtime/instant.ts";
import type { Assessment } from "../../simulator/scan/assess.ts";
import { jobName } from "../job-names.ts";
import type { Paint } from "../output/colour.ts";
import { tableLines } from "../output/table.ts";

export type Requeued = RequeueMark & { job: JobRef };

/** The jobs that an installation has suspended. They have no pods to judge, so their own marks speak for them. */
export const requeuedIn = (assessments: Assessment[]): Requeued[] =>
  assessments.flatMap(({ job, state, requeueMark }) =>
    requeueMark && state.is === "suspended" ? { job, ...requeueMark } : [],
  );

export const requeuedData = ({ retryAt, failAt, ...rest }: Requeued) => ({
  ...rest,
  retryAt: isoOf(retryAt),
  failAt: isoOf(failAt),
});

export function requeuedLines(requeued: Requeued[], paint: Paint): string[] {
  if (requeued.length === 0) return [];
  const rows = requeued.map(({ job, cause, count, retryAt }) => [
    job.namespace,
    jobName(job),
    cause,
    `${count}`,
    clockOf(retryAt),
  ]);
  return [...tableLines([["NAMESPACE", "REQUEUED JOB", "CAUSE", "REQUEUES", "NEXT TRY"], ...rows], paint), ""];
}
