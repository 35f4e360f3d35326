import type { JobRef } from "../../events/envelope.ts";
import { parseIncident } from "../../shared/incident/incident.ts";
import type { JobState, Kind } from "../../shared/kinds/job.ts";
import { kindsUnder } from "../../shared/kinds/registry.ts";
import type { Pod } from "../../shared/kubernetes/objects/pod.ts";
import { isLive } from "../../shared/kubernetes/objects/pod-facts.ts";
import { INCIDENTS, PODS } from "../../shared/kubernetes/objects/resource.ts";
import { UserError } from "../../shared/runtime/errors.ts";
import { FORBIDDEN, unlessForbidden } from "../connect.ts";
import { jobName, kindsSpelt, kindWords } from "../job-names.ts";
import type { Explanation } from "./explanation.ts";
import { findIncidents, findJobs, type Search } from "./find.ts";
import { findNotices } from "./notices.ts";
import { anyKindOf, type Subject } from "./subject.ts";
import { PARENT_KINDS, type Trace, traceGonePod, traceParent, tracePod } from "./trace.ts";
import { podWaits } from "./waits.ts";

interface NotFound {
  problem: string;
  remedy?: string | undefined;
  unseen: string[];
}

export async function findExplanation(subject: Subject, search: Search): Promise<Explanation | NotFound> {
  const { namespace } = search;
  const { name } = subject;
  const asPod = async () => (await tracePod(search, name)) ?? (await traceGonePod(search, name));
  const asParent = (kinds: readonly Kind[]) => traceParent(search, name, kinds);
  const missing = (what: string) => ({ problem: `Found no ${what} in namespace ${namespace}`, unseen: [] });
  switch (subject.is) {
    case "incident":
      return ofIncident(name, search);
    case "pod":
      return (await follow(await asPod(), search)) ?? missing(`pod/${name}, nor a job that it could belong to,`);
    case "parent":
      return (await follow(await asParent(subject.kinds), search)) ?? missing(`${subject.word}/${name}`);
    case "owner": {
      const kinds = kindsSpelt(subject.word, await inferredKindsOf(name, search));
      if (kinds.length > 0) return ofJob(name, kinds, search);
      const known = `${kindWords(kindsUnder(search.policy)).join(", ")}, cronjob, pod`;
      const problem = `"${subject.word}" is not a known kind of job, and no pod in namespace ${namespace} belongs to one named ${name}`;
      return { problem, remedy: `Name one of its pods, or give one of: ${known}.`, unseen: [] };
    }
    case "job": {
      const found = await ofJob(name, subject.kinds, search);
      if (!("problem" in found) || !subject.isBare) return found;
      const trace = (await asParent(PARENT_KINDS)) ?? (await tracePod(search, name));
      const kinds = trace ? [] : await inferredKindsOf(name, search);
      return kinds.length > 0 ? ofJob(name, kinds, search) : ((await follow(trace, search)) ?? found);
    }
  }
}

/** The kinds of the jobs of this name, past or present, that are neither built in nor declared. */
async function inferredKindsOf(name: string, { cluster, namespace, policy, present }: Search): Promise<Kind[]> {
  const { incidents } = await findIncidents(cluster, namespace, name);
  const jobs = (incidents.length > 0 ? incidents : (await present()).assessments).map(({ job }) => job);
  const kinds = jobs.filter((job) => job.name === name).map((job) => anyKindOf(job, policy));
  return [...new Set(kinds)].filter(({ origin }) => origin === "inferred");
}

async function follow(trace: Trace | undefined, search: Search): Promise<Explanation | NotFound | undefined> {
  switch (trace?.is) {
    case undefined:
      return undefined;
    case "job": {
      const found = await ofJob(trace.job.name, [anyKindOf(trace.job, search.policy)], search, trace.job.uid);
      return "problem" in found ? found : { ...found, via: trace.via };
    }
    case "pod":
      return ofOtherPod(trace.pod);
    case "parent": {
      const waits = [{ what: "its next run: it has none now", see: ["describe", jobName(trace.parent)] }];
      return { ...unassessed(trace.parent, { is: "active" }), waits };
    }
  }
}

const unassessed = (job: JobRef, state: JobState): Extract<Explanation, { is: "judged" }> => ({
  is: "judged",
  assessment: { job, state, optedOut: false, unseenKind: undefined, problem: undefined, nodes: [] },
  others: [],
  unseen: [],
});

function ofOtherPod(pod: Pod): Explanation {
  const { namespace, name, uid, owner } = pod.meta;
  const ref = { apiVersion: PODS.apiVersion, kind: PODS.kind, namespace, name, uid };
  const via = `it ${owner ? `belongs to ${jobName(owner)}, and ` : ""}is not meant to end, so it is not a job`;
  return { ...unassessed(ref, { is: "elsewhere" }), via, waits: podWaits([pod].filter(isLive), new Map()) };
}

/**
 * Prefers the job that has the name now to earlier jobs of that name, unless `uid` picks one. Prefers a stored incident
 * to a fresh assessment.
 */
async function ofJob(
  name: string,
  kinds: readonly Kind[],
  search: Search,
  uid?: string,
): Promise<Explanation | NotFound> {
  const { cluster, namespace, policy, present } = search;
  const isOfKinds = (job: JobRef) => kinds.includes(anyKindOf(job, policy));
  const { jobs, unsure } = await findJobs(search, name, kinds);
  if (jobs.length > 1)
    throw new UserError(`Several jobs are named ${name}`, `Say which: ${jobs.map(jobName).join(", ")}.`);
  const existing = jobs.find((job) => job.uid === (uid ?? job.uid));
  const wanted = uid ?? existing?.uid;
  const isAsked = (job: JobRef) => (wanted ? job.uid === wanted : job.name === name && isOfKinds(job));
  const records = await findIncidents(cluster, namespace, existing?.name ?? name);
  const unseen = records.unseen ? [records.unseen] : [];
  const incidents = records.incidents.filter(({ job }) => job.kind === existing?.kind || isOfKinds(job));
  const incident = incidents.find(({ job }) => isAsked(job));
  const others = incidents.filter((other) => other !== incident);
  if (incident) return { is: "recorded", incident, deleted: !existing && !unsure, others, unseen };

  const { inventory, assessments } = existing || unsure ? await present() : {};
  const assessment = assessments?.find(({ job }) => isAsked(job));
  const notices = (await findNotices(cluster, namespace, assessment?.job.name ?? name)).filter(({ job }) =>
    isAsked(job),
  );
  const job = assessment?.job ?? notices.at(-1)?.job;
  if (job) {
    return {
      ...unassessed(job, { is: "ending" }),
      ...(assessment ? { assessment } : { deleted: true }),
      notices: notices.filter((notice) => notice.job.uid === job.uid),
      incidentsHidden: records.forbidden,
      hangsUnchecked: !inventory?.quiet,
      others,
      unseen: [...unseen, ...(inventory?.unseen ?? [])],
    };
  }
  const [word, otherWord] = kindWords(kinds);
  const [sameName] = records.incidents;
  return {
    problem: `Found no ${otherWord ? "job named " : `${word}/`}${name} in namespace ${namespace}, and no incident of one`,
    remedy: sameName && `Did you mean ${jobName(sameName.job)}?`,
    unseen,
  };
}

async function ofIncident(name: string, search: Search): Promise<Explanation> {
  const { cluster, namespace, policy } = search;
  const object = await unlessForbidden(cluster.get({ resource: INCIDENTS, namespace, name }));
  if (object === FORBIDDEN)
    throw new UserError(`You may not read jobincidents in namespace ${namespace}`, "Name the job, as in job/train.");
  if (!object)
    throw new UserError(`There is no incident ${name} in namespace ${namespace}`, "List them with: kubectl get ji -A");
  const incident = parseIncident(object);
  const { jobs, unsure } = await findJobs(search, incident.job.name, [anyKindOf(incident.job, policy)]);
  const deleted = !unsure && !jobs.some(({ uid }) => uid === incident.job.uid);
  return { is: "recorded", incident, deleted, others: [], unseen: [] };
}
