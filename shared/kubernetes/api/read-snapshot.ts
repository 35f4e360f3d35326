import type { JobRef } from "../../../events/envelope.ts";
import type { Snapshot } from "../../classifier/facts.ts";
import { inferJob, ownerOfPod } from "../../kinds/inferred.ts";
import type { Job, Lookup } from "../../kinds/job.ts";
import type { JobTree } from "../../kinds/job-tree.ts";
import { stateOf } from "../../kinds/job-tree.ts";
import { type Declarations, kindOf } from "../../kinds/registry.ts";
import { parseKubeEvent } from "../objects/kube-event.ts";
import { type Meta, type Owner, parseMeta, type StringMap } from "../objects/meta.ts";
import { byServerClock } from "../objects/node-clock.ts";
import { parseWholePod } from "../objects/placement.ts";
import type { Pod } from "../objects/pod.ts";
import { EVENTS, NAMESPACES, PODS } from "../objects/resource.ts";
import type { Cluster } from "./cluster.ts";
import { readInferredPods } from "./read-inferred.ts";

/** Deeper than any real chain of owners. Owner references can be made to form a loop. */
const MAX_DEPTH = 6;

const selector = (labels: StringMap) => Object.entries(labels).map(([key, value]) => `${key}=${value}`);

async function readJob(
  cluster: Cluster,
  namespace: string,
  ref: Omit<Owner, "uid">,
  policy?: Declarations,
): Promise<Job | undefined> {
  const kind = kindOf(ref, policy);
  const object = kind && (await cluster.get({ resource: kind.resource, namespace, name: ref.name }));
  return object ? kind?.parse(object) : undefined;
}

/** An inferred job comes with its pods, since it has no object of its own. */
type OwnerChain = Pick<JobTree, "job" | "parents"> & { pods?: Pod[] };

/**
 * The outermost job around an object, with its parents. Undefined if the object is gone, is no job, or belongs to one
 * that is gone. `podsBy` is from a message.
 */
export async function readOwnerChain(
  cluster: Cluster,
  ref: JobRef,
  policy: Declarations,
  podsBy?: string,
): Promise<OwnerChain | undefined> {
  if (!kindOf(ref, policy)) {
    const { pods, knownOwner } = await readInferredPods(cluster, ref, policy, podsBy);
    if (knownOwner) return readOwnerChain(cluster, { ...knownOwner, namespace: ref.namespace }, policy);
    const job = inferJob(ref, pods);
    return job && { job, parents: [], pods };
  }
  const start = await readJob(cluster, ref.namespace, ref, policy);
  if (!start || start.meta.uid !== ref.uid) return undefined;
  let job: Job = start;
  const parents: Job[] = [];
  for (let depth = 0; depth < MAX_DEPTH; depth++) {
    const owner: Owner | undefined = (parents.at(-1) ?? job).meta.owner;
    const kind = owner && kindOf(owner, policy);
    if (!owner || !kind) break;
    const outer: Job | undefined = await readJob(cluster, ref.namespace, owner, policy);
    const isPart: boolean = parents.length === 0 && kind.contains.includes(job.kind.resource);
    if (!outer || outer.meta.uid !== owner.uid) {
      if (isPart) return undefined;
      break;
    }
    if (isPart) job = outer;
    else parents.push(outer);
  }
  return job.kind.level === "job" ? { job, parents } : undefined;
}

/** Reads a job's whole tree. For an active job, it also reads the Events of the objects that `eventsOf` picks. */
export async function readSnapshot(
  cluster: Cluster,
  { job, parents, pods: known }: OwnerChain,
  eventsOf: (tree: JobTree) => string[],
): Promise<Snapshot> {
  const parts = await readParts(cluster, job);
  const [pods, child] = await Promise.all([known ?? readPods(cluster, job, parts), readChild(cluster, job)]);
  const tree = { job, parents, parts, pods, child };
  return withEvents(cluster, tree, stateOf(tree).is === "active" ? eventsOf(tree) : []);
}

export async function withEvents(cluster: Cluster, tree: JobTree, uids: string[]): Promise<Snapshot> {
  const { namespace } = tree.job.ref;
  async function read(uid: string) {
    const events = await cluster.list(EVENTS, { namespace, fields: { "involvedObject.uid": uid } }, parseKubeEvent);
    return [
      uid,
      byServerClock(
        events.filter(({ isOurs }) => !isOurs),
        tree.pods.find(({ meta }) => meta.uid === uid)?.clockLag,
      ),
    ] as const;
  }
  return { nodes: new Map(), allNodes: undefined, ...tree, events: new Map(await Promise.all(uids.map(read))) };
}

export async function readParts(cluster: Cluster, job: Job): Promise<Job[]> {
  const found = await Promise.all(job.inner.map((lookup) => lookUp(cluster, job.meta.namespace, lookup)));
  const own = found.flat().filter(({ meta }) => meta.owner?.uid === job.meta.uid);
  return [...own, ...(await Promise.all(own.map((part) => readParts(cluster, part)))).flat()];
}

async function lookUp(cluster: Cluster, namespace: string, lookup: Lookup): Promise<Job[]> {
  const { resource } = lookup;
  const kind = kindOf(resource);
  if (!kind) return [];
  if ("labels" in lookup) return cluster.list(resource, { namespace, labels: selector(lookup.labels) }, kind.parse);
  const part = await readJob(cluster, namespace, { ...resource, name: lookup.name });
  return part ? [part] : [];
}

/** Whether a job's own labels find the pods of its parts too. A declared label may be on its own pods alone. */
const covers = ({ podLabels, kind }: Job) =>
  podLabels !== undefined && (kind.origin !== "declared" || Object.keys(podLabels).length === 0);

/** Labels only narrow the search. A pod belongs to the job if its chain of controllers leads there, by UID. */
async function readPods(cluster: Cluster, job: Job, parts: Job[]): Promise<Pod[]> {
  const selectors = (outer: Job): StringMap[] => [
    ...(outer.podLabels ? [outer.podLabels] : []),
    ...parts.filter(({ meta }) => meta.owner?.uid === outer.meta.uid && !covers(outer)).flatMap(selectors),
  ];
  const { namespace } = job.meta;
  const lists = selectors(job).map((labels) =>
    cluster.list(PODS, { namespace, labels: selector(labels) }, parseWholePod),
  );
  const pods = [...new Map((await Promise.all(lists)).flat().map((pod) => [pod.meta.uid, pod])).values()];
  const owners = new Set([job, ...parts].map(({ meta }) => meta.uid));
  const isOwn = (pod: Pod) => owners.has(ownerOfPod(pod)?.uid ?? "");
  if (job.kind.podsOwnPods) for (const { meta } of pods.filter(isOwn)) owners.add(meta.uid);
  const own = pods.filter(isOwn);
  // A wrong label in a declaration must not hide the job's pods.
  return own.length === 0 && job.podLabels && !covers(job) ? readPods(cluster, { ...job, podLabels: {} }, parts) : own;
}

async function readChild(cluster: Cluster, job: Job): Promise<Job | undefined> {
  const child = job.child && (await readJob(cluster, job.meta.namespace, job.child));
  return child?.meta.owner?.uid === job.meta.uid ? child : undefined;
}

export async function readNamespace(cluster: Cluster, name: string): Promise<Meta | undefined> {
  const namespace = await cluster.get({ resource: NAMESPACES, name });
  return namespace ? parseMeta(namespace) : undefined;
}
