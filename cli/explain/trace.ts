import type { JobRef } from "../../events/envelope.ts";
import { type Incident, LABELS } from "../../shared/incident/incident.ts";
import { inferredJobOf, isPod, ownerOfPod } from "../../shared/kinds/inferred.ts";
import type { Kind } from "../../shared/kinds/job.ts";
import { KINDS, kindOf } from "../../shared/kinds/registry.ts";
import type { ApiCluster } from "../../shared/kubernetes/api/api-cluster.ts";
import { type Pod, parsePod } from "../../shared/kubernetes/objects/pod.ts";
import { PODS } from "../../shared/kubernetes/objects/resource.ts";
import { UserError } from "../../shared/runtime/errors.ts";
import type { Assessment } from "../../simulator/scan/assess.ts";
import { FORBIDDEN, unlessForbidden } from "../connect.ts";
import { listIncidents } from "../incidents.ts";
import { jobName } from "../job-names.ts";
import { counted } from "../output/text.ts";
import { findJobs, type Search } from "./find.ts";
import { anyKindOf } from "./subject.ts";

/** Where a pod or a parent leads. */
export type Trace =
  | { is: "job"; job: JobRef; via: string | undefined }
  /** A pod of a service, which unstick does not judge. */
  | { is: "pod"; pod: Pod }
  /** A parent without a run. */
  | { is: "parent"; parent: JobRef };

export async function tracePod(search: Search, name: string): Promise<Trace | undefined> {
  const { cluster, namespace, policy } = search;
  const read = async (podName: string) => {
    const object = await unlessForbidden(cluster.get({ resource: PODS, namespace, name: podName }));
    return object && object !== FORBIDDEN ? parsePod(object) : undefined;
  };
  const pod = await read(name);
  if (!pod) return undefined;
  // A Spark driver owns its executors.
  const outer = pod.meta.owner?.kind === PODS.kind ? await read(pod.meta.owner.name) : pod;
  const outerOwner = outer && ownerOfPod(outer);
  const owner = outerOwner && kindOf(outerOwner, policy) ? outerOwner : inferredJobOf(pod, policy);
  if (!owner) return { is: "pod", pod };
  const { apiVersion, kind, uid } = owner;
  const ref = { apiVersion, kind, namespace, name: owner.name, uid };
  const [job = ref] = (await findJobs(search, owner.name, [anyKindOf(ref, policy)])).jobs;
  if (anyKindOf(job, policy).level !== "job") return { is: "pod", pod };
  return { is: "job", job, via: uid === pod.meta.uid ? undefined : `pod/${name} belongs to it` };
}

/** The pods that people ask about are often those that unstick has deleted. */
export async function traceGonePod({ cluster, namespace, present }: Search, name: string): Promise<Trace | undefined> {
  const names = ({ status: { finding, output, memory } }: Incident) =>
    output?.pod === name ||
    [...(finding?.pods ?? []), ...memory.replacements, ...memory.tallies].some((pod) => pod.name === name);
  const recorded = await readIncidents(cluster, namespace, [], names);
  const named = recorded.find(({ isIt }) => isIt)?.job;
  if (named)
    return {
      is: "job",
      job: named,
      via: isPod(named) && named.name === name ? undefined : `pod/${name} belonged to it, and is gone`,
    };

  const existing = [...(await present()).inventory.jobs.values()].filter(({ kind }) => kind.level === "job");
  const [job] = [...existing.map(({ ref }) => ref), ...recorded.map((one) => one.job)]
    .filter((one) => name.startsWith(`${one.name}-`))
    .sort((a, b) => b.name.length - a.name.length);
  return job && { is: "job", job, via: `there is no pod/${name} now, and its name suggests this job` };
}

/** The run that most needs explaining: one unhealthy, which may block the later ones, or else the latest. */
export async function traceParent(
  { cluster, namespace, present }: Search,
  name: string,
  kinds: readonly Kind[],
): Promise<Trace | undefined> {
  const found = await Promise.all(
    kinds.map(async ({ resource, parse }) => {
      const object = await unlessForbidden(cluster.get({ resource, namespace, name }));
      if (object === FORBIDDEN && kinds.length === 1)
        throw new UserError(`You may not get ${resource.plural} in namespace ${namespace}`, "Name one of its jobs.");
      return object && object !== FORBIDDEN ? [parse(object).ref] : [];
    }),
  );
  const [parent] = found.flat();
  if (!parent) return undefined;

  const { inventory, assessments } = await present();
  const metaOf = ({ job }: Assessment) => inventory.jobs.get(job.uid)?.meta;
  const rank = ({ problem, state }: Assessment) =>
    problem ? Number(problem.state !== "Stuck") : state.is === "active" ? 2 : 3;
  const runs = assessments
    .filter((run) => metaOf(run)?.owner?.uid === parent.uid)
    .sort((a, b) => rank(a) - rank(b) || (metaOf(b)?.createdAt ?? 0) - (metaOf(a)?.createdAt ?? 0));
  const [run] = runs;
  if (run) {
    const which = run.problem ? "unhealthy" : run.state.is === "active" ? "active" : "there";
    const via = `${jobName(parent)} has ${counted(runs.length, "run")}, and this is the latest that is ${which}`;
    return { is: "job", job: run.job, via: runs.length > 1 ? via : `it is the only run of ${jobName(parent)}` };
  }
  const [last] = await readIncidents(cluster, namespace, [`${LABELS.runOf}=${parent.uid}`], () => true);
  if (!last) return { is: "parent", parent };
  return { is: "job", job: last.job, via: `${jobName(parent)} has no run now, and this is the last with an incident` };
}

export const PARENT_KINDS = KINDS.filter(({ level }) => level === "parent");

/** The newest first. None without the right to list them. */
async function readIncidents(
  cluster: ApiCluster,
  namespace: string,
  labels: string[],
  test: (one: Incident) => boolean,
) {
  const pick = (incident: Incident) => ({ job: incident.job, at: incident.status.firstSeenAt, isIt: test(incident) });
  const listed = await unlessForbidden(listIncidents(cluster, { namespace, labels }, pick));
  return listed === FORBIDDEN ? [] : listed.picked.sort((a, b) => b.at - a.at);
}
