import type { Finding } from "../classifier/finding.ts";
import type { Status } from "../incident/schema.ts";
import { digest } from "../runtime/digest.ts";
import { DAY, HOUR, MINUTE } from "../runtime/duration.ts";
import { type JobInputs, type Needs, unanswered } from "./inputs.ts";

/** A CronJob may run every minute or once a week, so the short spans are searched first. */
const SPANS = [10 * MINUTE, 3 * HOUR, 2 * DAY, 32 * DAY];
/** A workflow whose tasks have all been healthy for this long is news again. */
const RUN_SPAN = 6 * HOUR;

/** Notes whether this problem was reported before: of a CronJob's or a wrapper's earlier run, or of another task. */
export function countRepeats(status: Status, { cause, engine }: Finding, inputs: JobInputs): Status | Needs {
  const { snapshot, answers, now } = inputs;
  if (status.run?.cause === cause) return status;
  const cronJob = snapshot.parents.find(({ ref }) => ref.kind === "CronJob");
  const others = answers.earlierRuns ?? [];
  const series = cronJob?.ref.uid ?? status.wrapper?.key;
  if (series) {
    const after = [...new Set(SPANS.map((span) => Math.max(now - span, cronJob?.lastSucceededAt ?? 0)))];
    const last = others.toSorted((a, b) => a.at - b.at).at(-1);
    const run = { of: series, at: now, cause, repeats: last?.cause === cause ? last.repeats + 1 : 0 };
    return unanswered(inputs, { what: "earlierRuns", of: series, after }) ?? { ...status, run };
  }
  if (!engine) return status;
  const of = digest(`${engine.name} ${engine.run} ${cause}`, 32);
  const run = { of, at: now, cause, repeats: 0, followsTask: others.length > 0 };
  return unanswered(inputs, { what: "earlierRuns", of, after: [now - RUN_SPAN], limit: 2 }) ?? { ...status, run };
}

/** A CronJob's first run is reported, and the second says that the problem repeats. The rest would say nothing new. */
export const isRepeat = ({ wrapper, run }: Status, { cause }: Finding) =>
  !wrapper && run?.cause === cause && run.repeats >= 2;
