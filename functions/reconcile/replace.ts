import { createEvent } from "../../events/envelope.ts";
import type { Plan } from "../../shared/classifier/classify.ts";
import type { Finding } from "../../shared/classifier/finding.ts";
import type { JobTree } from "../../shared/kinds/job-tree.ts";
import type { Pod } from "../../shared/kubernetes/objects/pod.ts";
import { PODS } from "../../shared/kubernetes/objects/resource.ts";
import { MINUTE, SECOND } from "../../shared/runtime/duration.ts";
import { type Context, RECONCILE_TIMEOUT } from "./context.ts";
import { assertRecent } from "./freshness.ts";
import type { IncidentUpdate } from "./incident-update.ts";
import { announceReplacement } from "./kube-events.ts";
import { stillActive } from "./still-active.ts";

/** After this long, the check that claimed a pod has ended, and its delete request cannot still be under way. */
const CLAIM_TIMEOUT = RECONCILE_TIMEOUT + MINUTE;

/** Claims the pod in the incident, deletes exactly the version that was judged, and then counts it. */
export async function replacePod(
  update: IncidentUpdate,
  tree: JobTree,
  finding: Finding,
  { pod, graceSeconds }: Extract<Plan, { action: "replace" }>,
  context: Context,
): Promise<void> {
  const { status, now } = update;
  const { namespace, name, uid, version } = pod.meta;
  // Another invocation may be about to delete another pod. One at a time keeps the job's own limit safe.
  if (status.claim && status.claim.replacement.uid !== uid) return update.finish(now + 10 * SECOND);

  if (!(await survives(tree, pod, context))) return update.finish(now + 2 * SECOND);

  const { job } = tree;
  const { replica } = job.kind.replicaOf(pod);
  const replacements = status.memory.replacements.filter((earlier) => earlier.replica === replica).length + 1;
  const data = { ...update.problemOf(finding), replacements };
  const event = createEvent("dev.unstick.pod.replaced.v1", `${uid}.replaced`, now, data);
  status.claim = { replacement: { uid, name, replica, node: pod.node, at: now }, version, event };
  await update.checkpoint();
  assertRecent(update, context);
  const target = { resource: PODS, namespace, name };
  await context.cluster.write({ verb: "delete", target, uid, version, graceSeconds }).catch(update.failWith);
  context.log.info({ job: job.ref, pod: name, cause: finding.cause }, "replaced a pod");

  await announceReplacement(context, job.ref, event.id, finding);
  settleClaim(update, []);
  await update.finish(now + SECOND);
}

/** Whether the job can still afford the deletion. No precondition on a pod can say that its job has not changed. */
async function survives(tree: JobTree, pod: Pod, { cluster, installation }: Context): Promise<boolean> {
  if (pod.meta.deletedAt !== undefined) return true;
  const { job, parts } = await stillActive(cluster, tree, installation.policy);
  const uncounted = tree.pods.filter(({ meta }) => meta.deletedAt !== undefined).length;
  return job.canDelete(pod, uncounted, parts).safe;
}

/** Learns from the job's pods what became of a claim: the deletion happened, can no longer happen, or still may. */
export function settleClaim(update: IncidentUpdate, pods: Pod[]): void {
  const { status, now } = update;
  if (!status.claim) return;
  const { replacement, version, event } = status.claim;
  const meta = pods.find((pod) => pod.meta.uid === replacement.uid)?.meta;
  if (meta?.version === version && now - replacement.at < CLAIM_TIMEOUT) return;
  status.claim = undefined;
  if (meta && (meta.deletedAt === undefined || meta.version === version)) return;

  status.memory = { ...status.memory, replacements: [...status.memory.replacements, replacement] };
  update.enqueueEvent(event);
  if (status.finding)
    update.record("replaced", status.finding, `pod ${replacement.name} on node ${replacement.node ?? "none"}`);
}
