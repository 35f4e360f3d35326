import type { FailedWork, NodeFacts } from "../../../events/node.ts";
import { awaitsSandbox } from "../../../shared/classifier/detectors/start-errors.ts";
import { lastTime } from "../../../shared/classifier/events.ts";
import { crashKindOn, failureIn, failureOf, kindOf, namesNode } from "../../../shared/classifier/nodes/pod-failure.ts";
import { readIncident } from "../../../shared/incident/incident.ts";
import type { Status } from "../../../shared/incident/schema.ts";
import type { Cluster } from "../../../shared/kubernetes/api/cluster.ts";
import { parseKubeEvent } from "../../../shared/kubernetes/objects/kube-event.ts";
import { byServerClock } from "../../../shared/kubernetes/objects/node-clock.ts";
import { parseWholePod } from "../../../shared/kubernetes/objects/placement.ts";
import type { Pod } from "../../../shared/kubernetes/objects/pod.ts";
import { EVENTS, PODS } from "../../../shared/kubernetes/objects/resource.ts";
import type { Settings } from "../../../shared/policy/settings.ts";

/** The pods on a node in these namespaces, since the function may have no right to list others. */
export async function readPodsOn(cluster: Cluster, node: string, namespaces: string[]): Promise<Pod[]> {
  const lists = [...new Set(namespaces)].map((namespace) =>
    cluster.list(PODS, { namespace, fields: { "spec.nodeName": node } }, parseWholePod),
  );
  return (await Promise.all(lists)).flat();
}

/**
 * A message is only a hint. This drops each failure that its pod contradicts, and each kind of failure that has no
 * witness: a pod that still shows it, or a JobIncident that recorded it before the pod went.
 */
export async function verify(cluster: Cluster, node: string, facts: NodeFacts, pods: Pod[], settings: Settings) {
  const witnessed = new Set<string>();
  const checked = facts.failures.map(async (claim) => {
    const pod = pods.find(({ meta }) => meta.uid === claim.pod.uid && meta.deletedAt === undefined);
    if (pod && !(await stillShows(cluster, pod, claim, settings))) return [];
    const status = !pod || claim.step === "crash" ? (await readIncident(cluster, claim.job))?.status : undefined;
    if (pod || (status && recorded(status, claim, node))) witnessed.add(kindOf(claim));
    const crashKind = crashKindOn({ step: claim.step, node }, status?.crash);
    return { ...claim, crashKind: crashKind ?? (claim.crashKind === "node" ? "unclear" : claim.crashKind) };
  });
  return { ...facts, failures: (await Promise.all(checked)).flat().filter((one) => witnessed.has(kindOf(one))) };
}

async function stillShows(cluster: Cluster, pod: Pod, claim: FailedWork, settings: Settings) {
  const { step, cause, lastAt } = claim;
  if (step === "crash" && pod.containers.some(({ restarts }) => restarts > 0)) return true;
  const shown = failureOf(pod, settings);
  // An old kubelet's back-off names no error, and reads as ImagePullFailed.
  const inStatus = shown?.step === step && [cause, "ImagePullFailed"].includes(shown.cause);
  if (step === "crash" || step === "container" || !(inStatus || awaitsSandbox(pod))) return inStatus;
  // The kubelet writes no status during a pull, so only Events show that the pod has moved on.
  const query = { namespace: pod.meta.namespace, fields: { "involvedObject.uid": pod.meta.uid } };
  const events = byServerClock(await cluster.list(EVENTS, query, parseKubeEvent), pod.clockLag);
  const pulledAt = lastTime(events, /^Pull(ing|ed)$/);
  if (inStatus) return pulledAt <= lastAt;
  return pulledAt === 0 && events.some((event) => failureIn(event, "", settings)?.cause === cause);
}

function recorded({ finding, memory, requeues }: Status, claim: FailedWork, node: string): boolean {
  // These are the causes of a job that its own controller failed at once.
  const fits = (cause = "") => [claim.cause, namesNode(claim) ? "PodRejected" : "OwnerFailed"].includes(cause);
  return [
    ...((fits(finding?.cause) && finding?.pods) || []),
    ...(requeues?.leftNodes ?? []).filter(({ cause }) => fits(cause)),
    ...memory.replacements.filter(({ uid }) => uid === claim.pod.uid),
  ].some((culprit) => culprit.node === node);
}
