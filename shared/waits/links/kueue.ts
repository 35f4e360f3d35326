import { latest } from "../../classifier/events.ts";
import { isQueuedByKueue } from "../../classifier/tracks.ts";
import { holds } from "../../kinds/conditions.ts";
import { suspendedIn } from "../../kinds/job-tree.ts";
import { JOB_UID } from "../../kubernetes/objects/kueue-workload.ts";
import { scrub } from "../../kubernetes/objects/privacy.ts";
import { type Answer, ASK_ADMIN, kubectl, type Link, type Question } from "../link.ts";
import { findOutage, KUEUE, logCommand, operatorOf } from "../operators.ts";
import type { Reader } from "../reader.ts";
import { type ObjectOf, workloads } from "../sources.ts";
import { followQueues } from "./kueue-queues.ts";

type Workload = ObjectOf<typeof workloads>;

/** Each of these labels holds the name of a Workload that Kueue did not make for one job alone. */
export const WORKLOAD_NAME_LABELS = ["kueue.x-k8s.io/prebuilt-workload-name", "kueue.x-k8s.io/pod-group-name"];

/** Kueue's Workload, and from there its admission checks or its queues. */
export const kueue: Link = {
  causes: ["Queued", "NotResumed"],
  async follow(question, reader) {
    const { job, parents } = question.tree;
    const isLabelled = isQueuedByKueue([job, ...parents]);
    // Kueue may also manage suspended jobs that have no label, and the single pods of any job.
    const isSuspended = suspendedIn(question.tree) !== undefined;
    if (!isSuspended && !question.pod?.gated) return undefined;
    const workload = await findWorkload(question, isLabelled ? reader : reader.quietly());
    if (workload) return describeWorkload(workload, question, reader);
    return isLabelled && isSuspended && reader.couldRead(workloads) ? describeNoWorkload(question, reader) : undefined;
  },
};

async function findWorkload({ tree, pod }: Question, reader: Reader): Promise<Workload | undefined> {
  const { job } = tree;
  const labels = { ...job.meta.labels, ...pod?.meta.labels };
  const [name] = WORKLOAD_NAME_LABELS.flatMap((key) => labels[key] ?? []);
  if (name) return reader.get(workloads, name);
  for (const uid of new Set([job.meta.uid, suspendedIn(tree)?.meta.uid, job.meta.owner?.uid, pod?.meta.uid])) {
    const found = uid ? await reader.list(workloads, { labels: [`${JOB_UID}=${uid}`] }) : [];
    if (found.length > 0 || !reader.couldRead(workloads))
      return found.find(({ status }) => !holds(status?.conditions, "Finished")) ?? found[0];
  }
  return undefined;
}

async function describeNoWorkload({ tree: { job } }: Question, reader: Reader): Promise<Answer> {
  const missing = "Kueue has made no Workload for the job";
  const warning = latest(await reader.eventsOf(job.meta.uid), ({ reason }) => /^(Err)?Workload/.test(reason));
  if (warning)
    return { reason: `${missing}: ${scrub(warning.message)}`, remedy: "Correct the job as Kueue's message says." };
  const outage = await findOutage(KUEUE, reader);
  if (outage) return { ...outage, reason: `${missing}, and ${outage.reason}` };
  return {
    reason: missing,
    remedy: `${ASK_ADMIN} whether ${KUEUE.name} runs, has ${job.ref.kind} in integrations.frameworks, was started after that kind was installed, and manages namespace ${reader.namespace}.${logCommand(KUEUE)}`,
  };
}

async function describeWorkload(workload: Workload, question: Question, reader: Reader): Promise<Answer | undefined> {
  const { metadata, spec, status } = workload;
  const subject = `Workload ${metadata.name}`;
  const saying = (type: string) => {
    const message = holds(status?.conditions, type)?.message;
    return message ? `: ${scrub(message)}` : "";
  };
  if (holds(status?.conditions, "Finished"))
    return {
      reason: `Kueue has finished ${subject}, and will not admit it again${saying("Finished")}`,
      remedy: "Correct what Kueue's message names, then delete the job and submit it again.",
    };
  if (spec.active === false) {
    const patch = ["patch", "workloads.kueue.x-k8s.io", metadata.name, "-n", reader.namespace, "--type=merge"];
    return {
      reason: `${subject} is deactivated${saying("Evicted")}`,
      remedy: `To queue the job again: ${kubectl(...patch, "-p", '{"spec":{"active":true}}')}`,
    };
  }
  const evicted = holds(status?.conditions, "Evicted");
  const requeueAt = status?.requeueState?.requeueAt;
  if (evicted && (requeueAt || status?.admission))
    return {
      reason: `Kueue evicted ${subject}${saying("Evicted")}`,
      remedy: `Kueue queues the job again ${requeueAt ? `at ${scrub(requeueAt, 40)}` : "once its pods are gone"}.`,
    };

  const holder = `ClusterQueue ${status?.admission?.clusterQueue}`;
  if (holds(status?.conditions, "Admitted"))
    return describeAdmitted(`${subject} holds quota in ${holder}`, question, reader);
  if (holds(status?.conditions, "QuotaReserved")) return describeChecks(workload, holder);
  const queued = await followQueues(workload, reader);
  const earlier = evicted ? [`Kueue had admitted the job before, and evicted it${saying("Evicted")}`] : [];
  return { ...queued, evidence: [...(queued.evidence ?? []), ...earlier] };
}

async function describeAdmitted(holding: string, { tree, cause }: Question, reader: Reader): Promise<Answer> {
  const reason = cause === "NotResumed" ? holding : `Kueue has admitted the job, and has not started it: ${holding}`;
  const outage = await findOutage(KUEUE, reader);
  if (outage) return { ...outage, reason: `${reason}, and ${outage.reason}` };
  if (tree.job.state.is === "active") {
    const operator = operatorOf(tree.job.ref);
    const remedy = `${ASK_ADMIN} to search the log of ${operator.name} for ${tree.job.meta.name}: Kueue has resumed the job, and the operator has not passed that on.${logCommand(operator)}`;
    return { reason, remedy };
  }
  return {
    reason,
    remedy: `${ASK_ADMIN} to search the log of ${KUEUE.name} for ${tree.job.meta.name}: Kueue's update of the job is failing, often at a webhook, or something suspends the job again. Deleting the job frees the quota.${logCommand(KUEUE)}`,
  };
}

function describeChecks({ status }: Workload, holder: string): Answer {
  const open = status?.admissionChecks?.filter(({ state }) => state !== "Ready") ?? [];
  const checks = open.map(({ name, state, message }) => `${name} is ${state}${message ? `: ${message}` : ""}`);
  const [first] = open;
  if (!first?.name) return { reason: `the job has quota in ${holder}, and Kueue has not admitted it yet` };
  return {
    reason: `the job has quota in ${holder}, and admission check ${scrub(checks.join("; "))}`,
    remedy: `Wait for the check's controller. If it does not answer, ask a cluster administrator to look at: ${kubectl("describe", "admissionchecks.kueue.x-k8s.io", first.name)}`,
  };
}
