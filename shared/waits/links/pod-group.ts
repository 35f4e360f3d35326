import { latest } from "../../classifier/events.ts";
import { holds } from "../../kinds/conditions.ts";
import { isLive } from "../../kubernetes/objects/pod-facts.ts";
import { scrub } from "../../kubernetes/objects/privacy.ts";
import { amountsOf, formatAmount } from "../../kubernetes/objects/quantity.ts";
import { type Answer, ASK_ADMIN, kubectl, type Link, type Question, UNSCHEDULED } from "../link.ts";
import { findOutage, logCommand, operatorOf, schedulerNamed } from "../operators.ts";
import { describeShortage, isShort, isTooSmall } from "../quota.ts";
import type { Reader } from "../reader.ts";
import { coschedulerPodGroups, type ObjectOf, volcanoPodGroups, volcanoQueues } from "../sources.ts";

type PodGroup = ObjectOf<typeof volcanoPodGroups>;

export const VOLCANO_GROUP = "scheduling.k8s.io/group-name";
export const COSCHEDULER_GROUP = "scheduling.x-k8s.io/pod-group";

/** Volcano gives its reason on the PodGroup. While the group is Pending, the job's controller makes no pod at all. */
export const volcanoPodGroup: Link = {
  causes: [...UNSCHEDULED, "Queued"],
  async follow(question, reader) {
    const name = volcanoGroupOf(question);
    const group = name && (await reader.get(volcanoPodGroups, name));
    const controller = operatorOf(question.tree.job.ref);
    const askAboutController = `${ASK_ADMIN} to search the log of ${controller.name} for ${question.tree.job.meta.name}.${logCommand(controller)}`;
    // Only `explain` asks of a job without pods, and it reads a cluster. A recording or a dump may lack the PodGroup.
    if (!group)
      return name && !question.pod && reader.couldRead(volcanoPodGroups)
        ? { reason: "the job has no PodGroup, so Volcano's scheduler cannot see it", remedy: askAboutController }
        : undefined;
    const { metadata, spec, status } = group;
    const subject = `PodGroup ${metadata.name} is ${status?.phase ?? "Pending"} in Volcano's queue ${spec?.queue ?? "default"}`;
    const queue = await followVolcanoQueue(group, reader);
    if (queue?.reason) return { ...queue, reason: `${subject}, and ${queue.reason}` };

    if (!question.pod && status?.phase === "Inqueue")
      return {
        reason: `${subject}, so Volcano has let it in, and the job has made no pod`,
        remedy: askAboutController,
      };

    // The condition says "NotEnoughResources" whatever the reason. Only a Normal Event says which limit kept the group out.
    const events = status?.phase === "Pending" ? await reader.eventsOf(metadata.uid) : [];
    const refusal = latest(events, ({ warning, reason }) => !warning && reason === "Unschedulable");
    const says = refusal?.message ?? holds(status?.conditions, "Unschedulable")?.message;
    if (says) {
      const isKeptOut = status?.phase === "Pending";
      const remedy = isKeptOut ? "Wait for other jobs to end, or submit the job with smaller requests." : undefined;
      const lacksRoom =
        isKeptOut && !refusal ? `, until the queue and the cluster have room for ${describeMinimum(group)}` : "";
      const quote = lacksRoom + (says === question.pod?.unschedulable ? "" : `. Volcano says: ${scrub(says)}`);
      return describeMissingMembers(group, question) ?? { remedy, ...queue, reason: subject + quote };
    }
    if (question.pod?.unschedulable) return { ...queue, reason: subject };
    const scheduler = schedulerNamed("volcano");
    return (
      (await findOutage(scheduler, reader)) ?? {
        reason: `${subject}, and Volcano's scheduler has said nothing of it`,
        remedy: `${ASK_ADMIN} whether ${scheduler.name} runs.${logCommand(scheduler)}`,
      }
    );
  },
};

function volcanoGroupOf({ tree: { job }, pod }: Question): string | undefined {
  // Volcano's own controller adds the job's UID to the name, and Kubeflow's does not.
  const { name, uid } = job.meta;
  const { apiVersion } = job.ref;
  const expected = apiVersion.startsWith("batch.volcano.sh/")
    ? `${name}-${uid}`
    : apiVersion === "kubeflow.org/v1" && name;
  return pod ? pod.meta.annotations[VOLCANO_GROUP] : (job.state.is === "active" && expected) || undefined;
}

/** With a `reason` if the queue takes no job at all. */
async function followVolcanoQueue({ spec, status }: PodGroup, reader: Reader): Promise<Answer | undefined> {
  const name = spec?.queue ?? "default";
  // Volcano always has a queue named "default", so an empty list means only that the queues are out of sight.
  const queues = await reader.list(volcanoQueues, { cached: true });
  const queue = queues.find(({ metadata }) => metadata.name === name);
  const list = kubectl("get", "queues.scheduling.volcano.sh");
  if (!queue && queues.length > 0)
    return { reason: "that queue does not exist", remedy: `Submit the job to one of these queues: ${list}` };
  const state = queue?.status?.state;
  if (state && state !== "Open")
    return { reason: `that queue is ${state}`, remedy: `${ASK_ADMIN} to open queue ${name}, or use another: ${list}` };
  // Once the group is let in, what its own pods hold is part of the queue's allocation.
  if (status?.phase !== "Pending") return undefined;

  const [asked, used] = [amountsOf(spec?.minResources), amountsOf(queue?.status?.allocated)];
  const short = Object.entries(amountsOf(queue?.spec?.capability))
    .map(([resource, limit]) => {
      return { resource, holder: `queue ${name}`, limit, used: used[resource] ?? 0, asked: asked[resource] ?? 0 };
    })
    .filter(isShort);
  const never = `Waiting cannot help. Submit the job with smaller requests, or ask a cluster administrator to raise the capability of queue ${name}.`;
  return { evidence: short.map(describeShortage), ...(short.some(isTooSmall) && { remedy: never }) };
}

/** The co-scheduler of scheduler-plugins writes no reason on its PodGroup, but its minimums say what the gang needs. */
export const coschedulerPodGroup: Link = {
  causes: UNSCHEDULED,
  async follow(question, reader) {
    const name = question.pod?.meta.labels[COSCHEDULER_GROUP];
    const group = name && (await reader.get(coschedulerPodGroups, name));
    if (!group) return undefined;
    return (
      describeMissingMembers(group, question) ?? {
        reason: `PodGroup ${name} needs room for ${describeMinimum(group)} at once`,
      }
    );
  },
};

function describeMinimum({ spec }: PodGroup): string {
  // Volcano repeats each amount under the names that a ResourceQuota uses.
  const amounts = Object.entries(amountsOf(spec?.minResources)).filter(
    ([name]) => !/^(pods$|count\/|(limits|requests)\.)/.test(name),
  );
  const resources = amounts.map(([name, amount]) => `${formatAmount(name, amount)} ${name}`).join(", ");
  const pods = spec?.minMember ?? 1;
  return `${pods} pod${pods === 1 ? "" : "s"}${resources && ` with ${resources}`}`;
}

/** A gang scheduler places no pod until all the members exist. */
function describeMissingMembers({ metadata, spec }: PodGroup, { tree }: Question): Answer | undefined {
  const members = tree.pods.filter((pod) => isLive(pod) || pod.phase === "Succeeded").length;
  if (members === 0 || members >= (spec?.minMember ?? 1)) return undefined;
  return {
    reason: `PodGroup ${metadata.name} needs ${spec?.minMember} pods before any is scheduled, and the job has made ${members}`,
    remedy:
      "Lower the group's minMember (minAvailable in most jobs) to the number of pods that the job makes at its start.",
  };
}
