import type { Change } from "../../events/change.ts";
import { createEvent } from "../../events/envelope.ts";
import type { Finding } from "../../shared/classifier/finding.ts";
import type { JobTree } from "../../shared/kinds/job-tree.ts";
import { readSignature } from "../../shared/kinds/signature.ts";
import type { StringMap } from "../../shared/kubernetes/objects/meta.ts";
import { isLive } from "../../shared/kubernetes/objects/pod-facts.ts";
import { scrub } from "../../shared/kubernetes/objects/privacy.ts";
import { MODE, readMode } from "../../shared/policy/annotations.ts";
import type { EffectivePolicy } from "../../shared/policy/effective.ts";
import { DAY, MINUTE, SECOND } from "../../shared/runtime/duration.ts";
import type { Context } from "./context.ts";
import { type Ending, failureCause } from "./failure-cause.ts";
import { freePods } from "./free.ts";
import { reconcileInactive } from "./inactive.ts";
import type { IncidentUpdate } from "./incident-update.ts";
import { announceFailure } from "./kube-events.ts";
import { leftoversOf, tendLeftovers } from "./leftovers.ts";
import { keepOutput } from "./output.ts";
import { countRepeats } from "./repeats.ts";
import { settleClaim } from "./replace.ts";

/** An operator that was already at work may make one more pod after the job has failed. */
const SWEEP_AFTER = 20 * SECOND;

/** Frees a job that we failed, and publishes any job's failure. Each step is safe to repeat. */
export async function reconcileFailed(
  update: IncidentUpdate,
  tree: JobTree,
  shown: Ending,
  effective: EffectivePolicy,
  context: Context,
): Promise<void> {
  const { status, now } = update;
  // A declared status may have no room for our signature.
  const ending = { ...shown, ...status.failing };
  const ours = readSignature(ending.message) !== undefined;
  const news = status.state !== "Failed";
  // Its incident may have come and gone already.
  if (!update.incident.stored && now - (ending.at ?? now) > DAY) return;

  const frees = ours && effective.mode === "enforce";
  const free = () => freePods(context.cluster, tree, { ...ending, at: now }, effective.settings, now);
  const freeing = frees ? await free().catch((error: unknown) => ({ error })) : "freed";
  if (news) {
    const finding = await failureCause(update, ending, tree, context);
    await countRepeats(update, finding, context);
    if (frees) await announceFailure(context, tree.job.ref, update.idOf("failed"), finding, effective.settings);
    if (!ours) await keepOutput(update, tree, finding, 0, context);
    recordFailure(update, finding, ending);
  }
  if (typeof freeing === "object") return update.failWith(freeing.error);
  if (freeing === "unfinished") return update.finish(now + SECOND);
  if (freeing === "requested" || (frees && news)) return update.finish(now + SWEEP_AFTER);
  if (!ours && tree.job.kind.origin !== "inferred" && tree.pods.some(isLive) && !tree.job.expects.waitsFor) {
    const leftovers = leftoversOf(tree, "failed", status.closedAt ?? now);
    return update.finish(await tendLeftovers(update, tree, leftovers, effective, context));
  }
  if (freeing === "terminating") return update.finish(now + 5 * MINUTE);
  return update.rest(false);
}

/** The job cannot be read any more, so its failure, if it had one, comes from the message. */
export async function reconcileDeleted(
  update: IncidentUpdate,
  { failure }: Change,
  namespaceLabels: StringMap,
  context: Context,
): Promise<void> {
  settleClaim(update, []);
  const optedOut = !update.incident.stored && readMode(namespaceLabels[MODE]) === "off";
  if (!failure || optedOut || update.status.state === "Failed") return reconcileInactive(update, "deleted", []);
  update.status.labels = failure.labels;
  recordFailure(update, await failureCause(update, failure, undefined, context), failure);
  return update.rest(false);
}

function recordFailure(update: IncidentUpdate, finding: Finding, { reason, message }: Ending): void {
  const failedBy = readSignature(message) ? ("unstick" as const) : ("owner" as const);
  const data = { ...update.problemOf(finding), failedBy, reason: scrub(reason, 200) };
  update.enqueueEvent(createEvent("dev.unstick.job.failed.v1", update.idOf("failed"), update.now, data));
  update.record(failedBy === "unstick" ? "failed" : "ownerFailed", finding, finding.message);
  const memory = { ...update.status.memory, tracks: [] };
  Object.assign(update.status, {
    state: "Failed",
    failedBy,
    finding,
    memory,
    closedAt: update.now,
    plan: undefined,
    outcome: undefined,
  });
}
