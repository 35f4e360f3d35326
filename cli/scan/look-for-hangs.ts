import { openSource } from "../../hosts/process/signals.ts";
import { paceOf } from "../../shared/classifier/hangs/times.ts";
import type { ApiCluster } from "../../shared/kubernetes/api/api-cluster.ts";
import type { Policy } from "../../shared/policy/schema.ts";
import { settingsFor } from "../../shared/policy/settings.ts";
import { messageOf } from "../../shared/runtime/errors.ts";
import { readLastLines } from "../../shared/signals/last-lines.ts";
import type { Inventory } from "../../simulator/scan/inventory.ts";
import { findQuiet, isWhollyMeasured, type RunningJob, runningJobs } from "../../simulator/scan/quiet.ts";
import { counted } from "../output/text.ts";

const MAX_QUERIES = 5;

/** Adds the quiet jobs to the inventory, where the policy has `hangs`. Unreadable metrics or logs only add a warning. */
export async function lookForHangs(
  cluster: ApiCluster,
  namespace: string | undefined,
  inventory: Inventory,
  policy: Policy,
): Promise<void> {
  const source = await openSource(policy, cluster, namespace === undefined ? undefined : [namespace]);
  if (!source) return;
  const { unseen, now } = inventory;
  const lookBack = Math.max(paceOf(policy).window, settingsFor(policy, []).respondTo("Hang").reportAfter);
  const sample = await source.read(lookBack).catch(messageOf);
  if (typeof sample === "string") {
    unseen.push(`Hangs cannot be detected without metrics. ${sample}`);
    return;
  }
  const jobs = await runningJobs(inventory, policy, sample.readings);
  const checkLogs = (some: RunningJob[], window: number) =>
    findQuiet(some, window, (...job) => readLastLines(cluster, ...job), now);
  const { quiet, unread } = await checkLogs(jobs, sample.window);
  inventory.quiet = quiet;

  // A job that allows a longer pause than the policy needs a longer query. If that query fails, the job stays Suspect.
  const longer = jobs.filter(({ job, reportAfter }) => quiet.has(job.uid) && reportAfter > lookBack);
  const limits = [...new Set(longer.map(({ reportAfter }) => reportAfter))].sort((a, b) => a - b);
  for (const limit of sample.window > 0 ? limits.slice(0, MAX_QUERIES) : []) {
    const further = await source.read(limit).catch(() => undefined);
    const again = further ? await runningJobs(inventory, policy, further.readings) : [];
    const found = await checkLogs(
      again.filter(({ reportAfter }) => reportAfter === limit),
      limit,
    );
    for (const [uid, activity] of found.quiet) quiet.set(uid, activity);
  }

  const unmeasured = jobs.filter((job) => !isWhollyMeasured(job)).length;
  if (unmeasured > 0) {
    const share = `${unmeasured} of ${counted(jobs.length, "running job")}`;
    unseen.push(`The metrics lack some pods of ${share}, so hangs in those jobs cannot be detected.`);
  }
  if (unread[0])
    unseen.push(
      `The logs of ${counted(unread.length, "idle job")} cannot be read, so hangs in those jobs cannot be detected: ${unread[0]}`,
    );
}
