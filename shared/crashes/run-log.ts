import { ApiError, type Cluster } from "../kubernetes/api/cluster.ts";
import { PODS } from "../kubernetes/objects/resource.ts";
import { SECOND } from "../runtime/duration.ts";
import { MOST_LINES } from "./log-lines.ts";
import type { CrashedRun } from "./pick-runs.ts";

const STAMP = /^\d{4}-\d\d-\d\dT[\d:.]{8,18}(?:Z|[+-]\d\d:\d\d) /gm;

/** A status has whole seconds, and the runtime may stamp a process's last lines just after its end. */
const LATE_LINES = 2 * SECOND;

/** The end of one run's log. Rejects with an ApiError of status 400 or 404 if that log is gone. */
export async function readRunLog(cluster: Pick<Cluster, "logTail">, crashed: CrashedRun): Promise<string> {
  const { pod, container, run, previous } = crashed;
  const target = { resource: PODS, namespace: pod.meta.namespace, name: pod.meta.name };
  const read = (previous: boolean) => cluster.logTail(target, container.name, MOST_LINES, previous, true);
  let log = await read(previous);
  if (!previous && run?.finishedAt) {
    // Since the status was read, the kubelet may have restarted the container, or an operator made the pod again.
    const lastLineAt = Date.parse(log.match(STAMP)?.at(-1)?.trim() ?? "") + pod.clockLag;
    const isOfLaterRun = lastLineAt > run.finishedAt + LATE_LINES;
    if (isOfLaterRun || (log === "" && pod.restartPolicy !== "Never")) log = await read(true);
  }
  // A kubelet that has begun its answer can only put an error in it.
  if (/^(?:unable to retrieve container logs|failed to try resolving symlinks)/.test(log)) throw new ApiError(404, log);
  return log.replace(STAMP, "");
}
