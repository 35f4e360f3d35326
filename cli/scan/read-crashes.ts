import pLimit from "p-limit";
import type { Finding } from "../../shared/classifier/finding.ts";
import type { Crash } from "../../shared/crashes/crash.ts";
import { crashFromStatuses, readCrash } from "../../shared/crashes/read-crash.ts";
import type { Cluster } from "../../shared/kubernetes/api/cluster.ts";
import type { Policy } from "../../shared/policy/schema.ts";
import { settingsFor } from "../../shared/policy/settings.ts";
import type { Inventory } from "../../simulator/scan/inventory.ts";
import { jobTreesOf } from "../../simulator/scan/job-trees.ts";

const MOST_JOBS = 100;
const JOBS_AT_ONCE = 8;

export const isAboutCrash = (finding: Finding | undefined) =>
  finding?.class === "crashing" || Boolean(finding?.pods.some(({ exitCode }) => exitCode));

/**
 * Why these jobs crashed, by UID, and what could not be seen. It reads logs with the caller's own rights. Without a
 * cluster, or without those rights, it has the termination messages.
 */
export async function readCrashes(
  uids: string[],
  inventory: Inventory,
  policy: Policy,
  cluster: Pick<Cluster, "logTail"> | undefined,
): Promise<{ crashes: Map<string, Crash>; unseen: string[] }> {
  const crashes = new Map<string, Crash>();
  if (uids.length === 0) return { crashes, unseen: [] };
  const [wanted, withLogs] = [new Set(uids), new Set(uids.slice(0, MOST_JOBS))];
  const whyUnread = new Set<string>();
  const limit = pLimit(JOBS_AT_ONCE);
  const reads: Promise<void>[] = [];
  for await (const { job, parents, pods } of jobTreesOf(inventory)) {
    const { uid } = job.ref;
    if (!wanted.has(uid)) continue;
    const patterns = settingsFor(policy, [job, ...parents]).crashPatterns;
    const read = async () => {
      const { crash, unreadable } =
        cluster && withLogs.has(uid) ? await readCrash(cluster, pods, patterns) : crashFromStatuses(pods, patterns);
      if (crash && saysMoreThanStatus(crash)) crashes.set(uid, crash);
      for (const { why } of unreadable) whyUnread.add(why);
    };
    reads.push(limit(read));
  }
  await Promise.all(reads);
  const gaps = [
    whyUnread.has("forbidden") && "You may not read the logs of some crashed pods",
    whyUnread.has("failed") && "The nodes of some crashed pods did not serve their logs",
    cluster && uids.length > MOST_JOBS && `The logs of only the worst ${MOST_JOBS} crashing jobs were read`,
  ];
  return { crashes, unseen: gaps.flatMap((gap) => (gap ? `${gap}, so some errors may be missing.` : [])) };
}

export const saysMoreThanStatus = ({ source, kind, traceback }: Crash) =>
  source !== "status" || kind !== "unclear" || traceback !== undefined;
