import type { JobRef } from "../../events/envelope.ts";
import type { Declarations } from "../../shared/kinds/registry.ts";
import type { ApiCluster } from "../../shared/kubernetes/api/api-cluster.ts";
import { discoverKinds } from "../../shared/kubernetes/api/discovery.ts";
import { qualifiedName } from "../../shared/kubernetes/objects/resource.ts";
import { findRequeued, type RequeuedJob } from "../../shared/requeue/find-requeued.ts";
import { UserError } from "../../shared/runtime/errors.ts";
import { FORBIDDEN, inScope, unlessForbidden } from "../connect.ts";
import type { Subject } from "../explain/subject.ts";
import { jobName } from "../job-names.ts";

/** Every requeued job of these namespaces, or of all. `unseen` names what may not be listed. */
export async function listRequeued(cluster: ApiCluster, namespaces: string[] | undefined, policy: Declarations) {
  const kinds = (await discoverKinds(cluster, policy)).filter(({ suspendField }) => suspendField);
  const jobs: RequeuedJob[] = [];
  const unseen: string[] = [];
  for (const namespace of namespaces ?? [undefined]) {
    for (const kind of kinds) {
      const found = await unlessForbidden(findRequeued(cluster, kind, namespace));
      if (found === FORBIDDEN) unseen.push(`${qualifiedName(kind.resource)} ${inScope(namespace)}`);
      else jobs.push(...found);
    }
  }
  return { jobs, unseen };
}

/** The job that the user named. A bare name that several kinds have means the one that is requeued. */
export async function findNamed(cluster: ApiCluster, namespace: string, subject: Subject): Promise<JobRef> {
  const { name } = subject;
  if (subject.is !== "job") {
    const remedy = "Name the job itself, as in job/train. For a kind that the policy declares, pass --policy.";
    throw new UserError(`Nothing was released: ${name} is not of a kind of job that unstick knows`, remedy);
  }
  const reads = await Promise.all(
    subject.kinds.map(async ({ resource, parse }) => {
      const object = await unlessForbidden(cluster.get({ resource, namespace, name }));
      return object === FORBIDDEN ? FORBIDDEN : object ? parse(object) : undefined;
    }),
  );
  const jobs = reads.filter((job) => typeof job === "object");
  const requeued = jobs.filter(({ requeueMark }) => requeueMark);
  const names = new Set(requeued.map(({ ref }) => jobName(ref)));
  if (names.size > 1) {
    throw new UserError(`Nothing was released: "${name}" may mean ${[...names].join(" or ")}`, "Give KIND/NAME.");
  }
  const [job] = [...requeued, ...jobs];
  if (job) return job.ref;
  const problem = reads.includes(FORBIDDEN) ? `no job "${name}" that you may read` : `no job "${name}"`;
  throw new UserError(`Nothing was released: there is ${problem} ${inScope(namespace)}`, "Check the name and -n.");
}
