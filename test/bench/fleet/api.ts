import * as z from "zod";
import { JOBS } from "../../../shared/kinds/batch-job.ts";
import { ApiError } from "../../../shared/kubernetes/api/cluster.ts";
import { stampOf } from "../../../shared/kubernetes/objects/meta.ts";
import { EVENTS, NODES, PODS } from "../../../shared/kubernetes/objects/resource.ts";
import { MINUTE } from "../../../shared/runtime/duration.ts";
import type { MemoryCluster } from "../../../simulator/memory-cluster.ts";
import type { Clock } from "./clock.ts";
import { endOf, jobObject, nodeObject, podObject } from "./objects.ts";
import type { Job, Node, Pod } from "./state.ts";

const requirementSchema = z.object({
  key: z.literal("metadata.name"),
  operator: z.literal("NotIn"),
  // The API server takes exactly one value for a field.
  values: z.tuple([z.string()]),
});

/** The only affinity that the model's scheduler knows. Any other stops the run, rather than being ignored. */
const affinitySchema = z.object({
  nodeAffinity: z.object({
    requiredDuringSchedulingIgnoredDuringExecution: z
      .object({ nodeSelectorTerms: z.tuple([z.strictObject({ matchFields: z.array(requirementSchema) })]) })
      .optional(),
  }),
});

const jobSchema = z.object({
  spec: z.object({
    suspend: z.boolean().optional(),
    template: z.object({ spec: z.object({ affinity: affinitySchema.optional() }) }),
  }),
  status: z.object({
    startTime: z.string().optional(),
    conditions: z.array(z.looseObject({ type: z.string(), status: z.string() })).default([]),
  }),
});
export type JobStatus = z.infer<typeof jobSchema>["status"];

const nodeSchema = z.object({ spec: z.object({ taints: z.array(z.looseObject({ key: z.string() })).default([]) }) });
const UNREACHABLE = "node.kubernetes.io/unreachable";

/** client-go lets through a burst of 25 Events about one object, and then one in five minutes. */
const EVENT_BURST = 25;
const EVENT_EVERY = 5 * MINUTE;

/** The model's side of the API server. Its writes keep what unstick has written to the same object. */
export class Api {
  readonly #cluster: MemoryCluster;
  readonly #clock: Clock;
  readonly #watched: boolean;
  /** With those that have ended, until their job is removed. */
  readonly #pods = new Map<string, Pod>();

  /** @param watched whether unstick runs. Nobody else reads pods and Events, so without it none are stored. */
  constructor(cluster: MemoryCluster, clock: Clock, watched: boolean) {
    this.#watched = watched;
    this.#cluster = cluster;
    this.#clock = clock;
  }

  createJob({ spec }: Job): void {
    this.#cluster.put(JOBS, jobObject(spec));
  }

  readJob(job: Job) {
    const stored = this.#storedJob(job);
    if (!stored) return undefined;
    const { spec, status } = jobSchema.parse(stored);
    const required = spec.template.spec.affinity?.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution;
    const avoids = required?.nodeSelectorTerms[0].matchFields.flatMap(({ values }) => values) ?? [];
    return { suspend: spec.suspend ?? false, avoids, status };
  }

  putJobStatus(job: Job, status: object): void {
    const stored = this.#storedJob(job);
    if (stored && JSON.stringify(stored.status) !== JSON.stringify(status))
      this.#cluster.put(JOBS, { ...stored, status });
  }

  /** With the pods that have ended, as the garbage collector would. */
  removeJob(job: Job): void {
    const stored = this.#storedJob(job);
    if (stored) this.#cluster.remove(JOBS, stored);
    const live = new Set([...job.pods].map(({ name }) => name));
    const labels = [`batch.kubernetes.io/controller-uid=${job.spec.name}`];
    for (const pod of this.#cluster.table(PODS).select({ labels })) {
      this.#pods.delete(pod.metadata.name);
      if (!live.has(pod.metadata.name)) this.#cluster.remove(PODS, pod);
    }
  }

  createPod(pod: Pod): void {
    if (!this.#watched) return;
    this.#pods.set(pod.name, pod);
    this.#cluster.put(PODS, podObject(pod));
  }

  /** The kubelet keeps one dead container, and no log of a deleted pod. A node that is off serves none. */
  logOf(name: string, previous: boolean): string {
    const pod = this.#pods.get(name);
    if (!pod || !this.#hasPod(pod)) throw new ApiError(404, `pods "${name}" not found`);
    if (pod.bound?.node.power !== "on") throw new ApiError(500, "the node's kubelet does not answer");
    const { container, lastRun } = pod;
    const run = previous || container.is === "waiting" ? lastRun : endOf(container);
    if (previous && !run) throw new ApiError(400, `previous terminated container "main" in pod "${name}" not found`);
    return run?.log ?? "";
  }

  putPod(pod: Pod): void {
    if (this.#hasPod(pod)) this.#cluster.put(PODS, podObject(pod));
  }

  removePod(pod: Pod): void {
    this.#pods.delete(pod.name);
    if (this.#hasPod(pod)) this.#cluster.remove(PODS, podObject(pod));
  }

  /** Also brings `node.tainted` up to date with the taints that others have set or removed. */
  putNode(node: Node): void {
    const stored = this.#cluster.table(NODES).get(undefined, node.name);
    const others = stored ? nodeSchema.parse(stored).spec.taints.filter(({ key }) => key !== UNREACHABLE) : [];
    const taints = node.power === "unreachable" ? [...others, { key: UNREACHABLE, effect: "NoSchedule" }] : others;
    node.tainted = taints.length > 0;
    this.#cluster.put(NODES, nodeObject(node, taints));
  }

  removeNode(node: Node): void {
    this.#cluster.remove(NODES, nodeObject(node, []));
  }

  /** An Event that repeats is one object with a count. */
  record(pod: Pod, type: "Normal" | "Warning", reason: string, message: string): void {
    if (!this.#watched) return;
    const { now } = this.#clock;
    const event = pod.events.get(message) ?? { name: `${pod.name}.${pod.events.size}`, count: 0, firstAt: now };
    pod.events.set(message, event);
    event.count++;
    if (pod.eventsRestAt - now > (EVENT_BURST - 1) * EVENT_EVERY) return;
    pod.eventsRestAt = Math.max(pod.eventsRestAt, now) + EVENT_EVERY;
    const namespace = pod.job.spec.team;
    const fieldPath = pod.sandboxAt && "spec.containers{main}";
    this.#cluster.put(EVENTS, {
      apiVersion: "v1",
      kind: "Event",
      metadata: { name: event.name, namespace, uid: event.name, creationTimestamp: stampOf(event.firstAt) },
      involvedObject: { apiVersion: "v1", kind: "Pod", namespace, name: pod.name, uid: pod.name, fieldPath },
      type,
      reason,
      message,
      count: event.count,
      firstTimestamp: stampOf(event.firstAt),
      lastTimestamp: stampOf(now),
    });
  }

  #storedJob({ spec }: Job) {
    return this.#cluster.table(JOBS).get(spec.team, spec.name);
  }

  #hasPod({ job, name }: Pod): boolean {
    return this.#cluster.table(PODS).get(job.spec.team, name) !== undefined;
  }
}
