import type { Conditions } from "../../kinds/conditions.ts";
import { placementOf } from "../../kubernetes/objects/placement.ts";
import { scrub } from "../../kubernetes/objects/privacy.ts";
import { amountsOf, parseQuantity } from "../../kubernetes/objects/quantity.ts";
import { groupBy } from "../../runtime/group-by.ts";
import { type Answer, ASK_ADMIN, kubectl, remedyFor } from "../link.ts";
import { describeShortage, isShort, isTooSmall, type Quota } from "../quota.ts";
import type { Reader } from "../reader.ts";
import { clusterQueues, localQueues, type ObjectOf, type workloads } from "../sources.ts";

type Workload = ObjectOf<typeof workloads>;
type ClusterQueue = ObjectOf<typeof clusterQueues>;

const WAIT = "Wait for other jobs of the queue to end, or submit the job with smaller requests or a higher priority.";
const NEVER = `Waiting cannot help. Submit the job with smaller requests, or ask a cluster administrator to raise the quota.`;

/** By what Kueue's scheduler says. It gives one clause for each flavor, and one flavor that may free up is enough. */
const REMEDIES: [RegExp, string][] = [
  [/Pending the preemption/, "Wait: Kueue is stopping other jobs to make room."],
  [/insufficient unused quota/, WAIT],
  [/> maximum capacity/, NEVER],
  [
    /unavailable in ClusterQueue/,
    `${ASK_ADMIN} to give the ClusterQueue a quota for that resource, or do not request it.`,
  ],
  [
    /untolerated taint|match node affinity/,
    "Change the job's tolerations or node selector to match one of the queue's flavors.",
  ],
  [/doesn't match ClusterQueue selector/, `${ASK_ADMIN} to add the namespace to the ClusterQueue's namespaceSelector.`],
  [/topology/, "Wait for room in one topology domain, or relax the job's required topology."],
  [/LimitRange|validation failed/, "Correct the job's requests and limits as the message says, and submit it again."],
];

/** The message of a condition that is False. */
const refusal = (conditions: Conditions, type: string) =>
  conditions?.find((condition) => condition.type === type && condition.status === "False")?.message;

/** Why no job of this LocalQueue can be admitted, or else the ClusterQueue behind it, as far as that may be read. */
export async function readQueues(
  name: string,
  reader: Reader,
): Promise<{ blocked: Answer } | { clusterQueueName: string | undefined; clusterQueue: ClusterQueue | undefined }> {
  const localQueue = await reader.get(localQueues, name);
  if (!localQueue && reader.couldRead(localQueues)) {
    const others = (await reader.list(localQueues, { limit: 10 })).map(({ metadata }) => metadata.name);
    const remedy = others[0]
      ? `Set the job's label kueue.x-k8s.io/queue-name to one of: ${others.join(", ")}.`
      : `${ASK_ADMIN} for a LocalQueue in this namespace.`;
    return { blocked: { reason: `there is no LocalQueue ${name} in namespace ${reader.namespace}`, remedy } };
  }
  const clusterQueueName = localQueue?.spec.clusterQueue ?? undefined;
  const clusterQueue = clusterQueueName ? await reader.get(clusterQueues, clusterQueueName) : undefined;
  const ofCluster = refusal(clusterQueue?.status?.conditions, "Active");
  const why = ofCluster ?? refusal(localQueue?.status?.conditions, "Active");
  if (!why) return { clusterQueueName, clusterQueue };
  const inactive = ofCluster ? `ClusterQueue ${clusterQueueName}` : `LocalQueue ${name}`;
  const isMissing = !clusterQueue && reader.couldRead(clusterQueues);
  return {
    blocked: {
      reason: `${inactive} is inactive: ${isMissing ? `its ClusterQueue ${clusterQueueName} does not exist` : scrub(why)}`,
      remedy: `${ASK_ADMIN} to repair or restart the queue. The job needs no change. See: ${kubectl("describe", "clusterqueues.kueue.x-k8s.io", clusterQueueName ?? "")}`,
    },
  };
}

/** For a Workload that has no quota yet. */
export async function followQueues(workload: Workload, reader: Reader): Promise<Answer> {
  const name = workload.spec.queueName;
  if (!name) return { reason: "the job names no queue", remedy: "Give the job the label kueue.x-k8s.io/queue-name." };
  const queues = await readQueues(name, reader);
  if ("blocked" in queues) return queues.blocked;
  const { clusterQueueName, clusterQueue } = queues;
  const where = `the job is queued in LocalQueue ${name}${clusterQueueName ? ` of ClusterQueue ${clusterQueueName}` : ""}`;
  const shortages = clusterQueue ? shortagesOf(workload, clusterQueue) : [];
  const evidence = [...shortages.flat().map(describeShortage), ...(clusterQueue ? describeLoad(clusterQueue) : [])];
  const cohort = clusterQueue?.spec.cohortName ?? clusterQueue?.spec.cohort;
  // Kueue judges one pod set after another, so it may call a request merely short that can never fit.
  const never = !cohort && shortages.some((flavors) => flavors.every(isTooSmall)) ? NEVER : undefined;

  const says = refusal(workload.status?.conditions, "QuotaReserved");
  if (says)
    return { reason: `${where}. Kueue says: ${scrub(says)}`, remedy: never ?? remedyFor(REMEDIES, says), evidence };
  const order =
    clusterQueue?.spec.queueingStrategy === "StrictFIFO"
      ? ", which admits strictly in order, and an earlier job is still waiting"
      : ", and Kueue has not said why yet";
  return { reason: where + order, remedy: never ?? WAIT, evidence };
}

/** For each resource that no flavor has enough of, its quota in each flavor. */
function shortagesOf(workload: Workload, { spec, status }: ClusterQueue): Quota[][] {
  const asked = requestsOf(workload);
  const reserved = (flavor: string, resource: string) =>
    status?.flavorsReservation?.find(({ name }) => name === flavor)?.resources.find(({ name }) => name === resource);
  const quotas = (spec.resourceGroups ?? [])
    .flatMap(({ flavors }) => flavors ?? [])
    .flatMap((flavor) =>
      flavor.resources.map(({ name, nominalQuota }) => ({
        resource: name,
        holder: `flavor ${flavor.name}`,
        limit: parseQuantity(nominalQuota ?? 0),
        used: parseQuantity(reserved(flavor.name, name)?.total ?? 0),
        asked: asked.reduce((sum, amounts) => sum + (amounts[name] ?? 0), 0),
      })),
    );
  return [...groupBy(quotas, ({ resource }) => resource).values()].filter((flavors) => flavors.every(isShort));
}

/** Of each pod set. Kueue's own figures include its defaults and transformations, but it may not have written them yet. */
function requestsOf({ spec, status }: Workload) {
  if (status?.resourceRequests) return status.resourceRequests.map(({ resources }) => amountsOf(resources));
  return (spec.podSets ?? []).map(({ count, template }) => {
    const requests = Object.entries(template ? placementOf(template.spec).requests : {});
    return Object.fromEntries(requests.map(([name, amount]) => [name, amount * (count ?? 1)]));
  });
}

function describeLoad({ metadata, spec, status }: ClusterQueue): string[] {
  const cohort = spec.cohortName ?? spec.cohort;
  const jobs = `jobs that hold quota: ${status?.reservingWorkloads ?? 0}, jobs that wait: ${status?.pendingWorkloads ?? 0}`;
  return [`in ClusterQueue ${metadata.name}, ${jobs}${cohort ? `. It may also borrow from cohort ${cohort}` : ""}`];
}
