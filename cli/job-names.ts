import type { JobRef } from "../events/envelope.ts";
import type { Kind } from "../shared/kinds/job.ts";
import { KINDS, kindOf } from "../shared/kinds/registry.ts";
import { groupOf, qualifiedName, type Resource } from "../shared/kubernetes/objects/resource.ts";

/** As their CRDs declare them. */
const SHORT_NAMES: Record<string, string[]> = {
  "jobs.batch.volcano.sh": ["vcjob", "vj"],
  "workflows.argoproj.io": ["wf"],
  "sparkapplications.sparkoperator.k8s.io": ["sparkapp"],
  "cronjobs.batch": ["cj"],
};

/** Volcano's kind is also Job, which kubectl would take for the built-in one. A site's own may share a name too. */
function kindWord({ apiVersion, kind }: Pick<JobRef, "apiVersion" | "kind">): string {
  const group = groupOf(apiVersion);
  if (group === "batch.volcano.sh") return "vcjob";
  const clashes = !kindOf({ apiVersion, kind }) && KINDS.some(({ resource }) => resource.kind === kind);
  return clashes ? `${kind.toLowerCase()}.${group}` : kind.toLowerCase();
}

/** As kubectl takes it. */
export const jobName = (job: Pick<JobRef, "apiVersion" | "kind" | "name">) => `${kindWord(job)}/${job.name}`;

/** Each kind of job once, by the word that `jobName` uses. */
export function kindWords(kinds: readonly Kind[]): string[] {
  const jobs = kinds.filter(({ level }) => level === "job");
  return [...new Set(jobs.map(({ resource }) => kindWord(resource)))];
}

/** The kinds that a word means to kubectl: job, Jobs, jobs.batch, job.v1.batch, vcjob. One for each version. */
export function kindsSpelt(word: string, kinds: readonly Kind[]): Kind[] {
  const [name = "", ...rest] = word.toLowerCase().split(".");
  const qualifier = rest.join(".");
  const matches = kinds.filter(({ resource }) => {
    const [group, version] = resource.apiVersion.split("/");
    const singular = resource.kind.toLowerCase();
    const names = [singular, resource.plural || `${singular}s`, ...(SHORT_NAMES[qualifiedName(resource)] ?? [])];
    return names.includes(name) && ["", group, `${version}.${group}`].includes(qualifier);
  });
  const [first] = matches;
  return first ? kinds.filter(({ resource }) => isSameKind(resource, first.resource)) : [];
}

const isSameKind = (a: Resource, b: Resource) => a.kind === b.kind && groupOf(a.apiVersion) === groupOf(b.apiVersion);
