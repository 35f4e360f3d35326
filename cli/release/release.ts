import pLimit from "p-limit";
import type { JobRef } from "../../events/envelope.ts";
import { loadPolicy } from "../../shared/files/policy-file.ts";
import { pauseUntil } from "../../shared/incident/control-lease.ts";
import type { Declarations } from "../../shared/kinds/registry.ts";
import type { ApiCluster } from "../../shared/kubernetes/api/api-cluster.ts";
import { MINUTE, SECOND } from "../../shared/runtime/duration.ts";
import { messageOf, UserError } from "../../shared/runtime/errors.ts";
import { sleep } from "../../shared/runtime/sleep.ts";
import { readNamespace, withConnection } from "../connect.ts";
import { parseSubject } from "../explain/subject.ts";
import type { ScopeFlags } from "../flags.ts";
import { jobName } from "../job-names.ts";
import { printLines, warn } from "../output/print.ts";
import { counted, safeText } from "../output/text.ts";
import { findNamed, listRequeued } from "./choose-jobs.ts";
import { type Outcome, releaseJob } from "./release-job.ts";

interface ReleaseFlags extends ScopeFlags {
  namespaces?: string[];
  policy?: string;
  timeout: number;
  pauseIn?: string;
}

/** Long enough for an uninstall to stop unstick, and short enough for a new installation to wait out. */
const PAUSE_LASTS = 2 * MINUTE;
/** For the checks that were under way when the pause began. */
const SETTLE = 5 * SECOND;
const POLL_EVERY = 2 * SECOND;
const JOBS_AT_ONCE = 10;

export async function release(first: string | undefined, second: string | undefined, flags: ReleaseFlags) {
  const policy = await loadPolicy(flags.policy);
  const subject = first === undefined ? undefined : parseSubject(first, second, policy);
  if (subject && (flags.allNamespaces || flags.namespaces)) {
    throw new UserError("A named job is in one namespace", "Give that one with -n.");
  }
  await withConnection(flags, async (cluster, namespace) => {
    const { pauseIn, timeout } = flags;
    const stayPaused = (ms: number) => pauseIn && pauseUntil(cluster, pauseIn, Date.now() + ms + PAUSE_LASTS);
    await stayPaused(timeout);
    if (pauseIn) await sleep(SETTLE);

    const { jobs, unseen } = subject
      ? { jobs: [await findNamed(cluster, namespace, subject)], unseen: [] }
      : await chooseAll(cluster, flags, policy);
    const failures = await releaseAll(cluster, jobs, policy, Date.now() + timeout, subject !== undefined);
    await stayPaused(0);
    for (const failure of failures) warn(failure);
    if (failures.length > 0) {
      throw new UserError(`${counted(failures.length, "job")} could not be released`, "The reasons are above.");
    }
    if (unseen.length > 0) {
      const remedy = "Pass -n with a namespace of yours, or ask for those rights.";
      throw new UserError(`Jobs may still be requeued, since you may not list ${unseen.join(", ")}`, remedy);
    }
    if (jobs.length === 0) printLines(["No job is requeued."]);
  });
}

async function chooseAll(cluster: ApiCluster, { namespace, namespaces }: ReleaseFlags, policy: Declarations) {
  if (namespace) await readNamespace(cluster, namespace);
  const { jobs, unseen } = await listRequeued(cluster, namespace ? [namespace] : namespaces, policy);
  return { jobs: jobs.map(({ ref }) => ref), unseen };
}

const SENTENCES: Record<Exclude<Outcome["is"], "stopping">, string> = {
  resumed: "is resumed.",
  queued: "is back in its Kueue queue.",
  notRequeued: "is not requeued.",
  suspendedByOthers: "was suspended by somebody else, and stays suspended.",
  gone: "has been deleted.",
};

/** Resolves to a sentence for each job that is still suspended. One job's refusal or slow pod holds up no other. */
async function releaseAll(
  cluster: ApiCluster,
  jobs: JobRef[],
  policy: Declarations,
  deadline: number,
  wasNamed: boolean,
): Promise<string[]> {
  const limit = pLimit(JOBS_AT_ONCE);
  async function releaseOne(ref: JobRef, title: string): Promise<string | undefined> {
    for (let tries = 0; ; tries++) {
      const isLastTry = Date.now() >= deadline;
      const outcome = await limit(() => releaseJob(cluster, ref, policy, isLastTry));
      if (outcome.is !== "stopping") {
        const sentence = `${title} ${SENTENCES[outcome.is]}`;
        if (wasNamed && outcome.is === "suspendedByOthers") return sentence;
        printLines([safeText(sentence)]);
        return undefined;
      }
      if (isLastTry) return `${title} stays suspended, since pod ${outcome.pod} is still stopping. Raise --timeout.`;
      if (tries === 0) printLines([safeText(`${title} waits for pod ${outcome.pod} to go.`)]);
      await sleep(POLL_EVERY);
    }
  }
  const failures = await Promise.all(
    jobs.map((ref) => {
      const title = `${jobName(ref)} in ${ref.namespace}`;
      return releaseOne(ref, title).catch((error) => `${title}: ${messageOf(error)}`);
    }),
  );
  return failures.filter((failure) => failure !== undefined);
}
