import type { Finding } from "../../shared/classifier/finding.ts";
import { readRuns } from "../../shared/incident/incident.ts";
import { digest } from "../../shared/runtime/digest.ts";
import { DAY, HOUR, MINUTE } from "../../shared/runtime/duration.ts";
import type { Context } from "./context.ts";
import type { IncidentUpdate } from "./incident-update.ts";

/** A CronJob may run every minute or once a week, so the short spans are asked for first. */
const SPANS = [10 * MINUTE, 3 * HOUR, 2 * DAY, 32 * DAY];

/** A run whose tasks have all been sound for this long is news again. */
const RUN_SPAN = 6 * HOUR;

/** Notes whether this problem has been told of before: of a CronJob's or a wrapper's earlier run, or of another task. */
export async function countRepeats(
  update: IncidentUpdate,
  { cause, engine }: Finding,
  { cluster }: Context,
): Promise<void> {
  const { parent, incident, status, now } = update;
  if (status.run?.cause === cause) return;
  const othersOf = async (of: string, after: number, limit?: number) =>
    (await readRuns(cluster, incident.job.namespace, of, after, limit)).filter(
      ({ jobUid }) => jobUid !== incident.job.uid,
    );

  const of = parent?.ref.uid ?? status.wrapper?.key;
  if (of) {
    for (const span of SPANS) {
      const after = Math.max(now - span, parent?.lastSucceededAt ?? 0);
      const last = (await othersOf(of, after)).sort((a, b) => a.at - b.at).at(-1);
      status.run = { of, at: now, cause, repeats: last?.cause === cause ? last.repeats + 1 : 0 };
      if (last || after > now - span) return;
    }
  } else if (engine) {
    const run = digest(`${engine.name} ${engine.run} ${cause}`, 32);
    status.run = {
      of: run,
      at: now,
      cause,
      repeats: 0,
      followsTask: (await othersOf(run, now - RUN_SPAN, 2)).length > 0,
    };
  }
}
