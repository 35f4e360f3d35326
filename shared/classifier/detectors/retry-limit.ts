import { countedRetries } from "../failures/ledger.ts";
import { aboutJob } from "../symptom.ts";
import type { Detector } from "./detector.ts";

/** The job's own backoffLimit, for operators that forget the retries of deleted pods. */
export const retryLimit: Detector = {
  name: "retries",
  detect({ job, pods, memory, settings }) {
    if (!job.unenforcedLimit || !settings.countRetries) return [];
    const present = new Set(pods.map(({ meta }) => meta.uid));
    const { restarts, lost } = countedRetries(memory);
    const forgotten = memory.tallies.findLast((pod) => !present.has(pod.uid) && (pod.lost || pod.restarts > 0));
    // As in the operator, the limit trips when it is reached, and a limit of 0 at the first retry.
    if (!forgotten || restarts + lost < Math.max(1, job.unenforcedLimit.limit)) return [];

    const detail = `${lost} lost pods and ${restarts} container restarts have reached the job's backoffLimit of ${job.unenforcedLimit.limit}`;
    const culprit = { name: forgotten.name, role: forgotten.role, exitCode: forgotten.crash?.exitCode };
    return [{ ...aboutJob("retries", job.meta.uid), cause: "RetryLimitExceeded", detail, culprit }];
  },
};
