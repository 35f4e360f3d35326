import { type Finding, ownMessage } from "../../shared/classifier/finding.ts";
import type { Job } from "../../shared/kinds/job.ts";
import type { JobTree } from "../../shared/kinds/job-tree.ts";
import { sign } from "../../shared/kinds/signature.ts";
import { hasStatus } from "../../shared/kubernetes/api/cluster.ts";
import { scrub } from "../../shared/kubernetes/objects/privacy.ts";
import type { EffectivePolicy } from "../../shared/policy/effective.ts";
import { MINUTE, SECOND } from "../../shared/runtime/duration.ts";
import type { Context } from "./context.ts";
import { whySpared } from "./dependants.ts";
import { reconcileFailed } from "./failed.ts";
import { assertRecent } from "./freshness.ts";
import type { IncidentUpdate } from "./incident-update.ts";

/** Saves the evidence and writes the job's status. From that write on, any later check can finish the rest. */
export async function failJob(
  update: IncidentUpdate,
  tree: JobTree,
  finding: Finding,
  effective: EffectivePolicy,
  context: Context,
): Promise<void> {
  const { job, parts, child } = tree;
  // A Trial takes the reason of its child.
  const reason = finding.cause === "ChildFailed" && child?.state.is === "failed" ? child.state.reason : finding.cause;
  const failure = { reason, message: sign(finding.cause, ownMessage(finding)), at: update.now };
  const write = job.fail(failure, parts);
  if (!write) return update.finish(update.now + MINUTE);

  const spared = await whySpared(tree, context.cluster);
  if (spared) return giveUp(update, job, spared, context);

  const isDeclared = job.kind.origin === "declared";
  if (isDeclared) update.status.failing = { reason, message: failure.message };
  await update.checkpoint();
  assertRecent(update, context);
  const sent = context.cluster.write(write);
  const whyNotFailed = await (isDeclared ? misfitOf(sent, job) : sent.then(() => undefined)).catch(update.failWith);
  if (whyNotFailed) return giveUp(update, job, whyNotFailed, context);
  context.log.info({ job: job.ref, cause: finding.cause }, "failed the job");
  await reconcileFailed(update, tree, failure, effective, context);
}

/** The job is reported once more, with this reason, and never written. */
function giveUp(update: IncidentUpdate, job: Job, whyNotFailed: string, { log }: Context): Promise<void> {
  const { status } = update;
  Object.assign(status, {
    failing: undefined,
    memory: { ...status.memory, whyNotFailed },
    episode: status.episode + 1,
    said: [],
  });
  log.warn({ job: job.ref }, whyNotFailed);
  return update.finish(update.now + SECOND);
}

/** A CRD may refuse the declared write, have no status to take it, or drop the field without a word. */
async function misfitOf(written: Promise<unknown>, { kind }: Job): Promise<string | undefined> {
  const misfit = (how: string) => `its declaration does not fit its CRD (see unstick doctor): ${how}`;
  try {
    return kind.parse(await written).state.is === "failed" ? undefined : misfit("the API server dropped the write");
  } catch (error) {
    if (!hasStatus(error, 404, 422)) throw error;
    return misfit(scrub(error.message, 300));
  }
}
