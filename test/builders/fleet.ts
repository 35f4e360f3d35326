import { QUARANTINE_TAINT } from "../../shared/kubernetes/objects/node.ts";
import { batchJob } from "./controllers.ts";
import { Stream, stamp } from "./stream.ts";

export const NO_DRIVER = "nvidia-container-cli: initialization error: nvml error: driver not loaded";

export function nodeObject(
  name,
  { gpus = 8, labels = {}, conditions = {}, spec = {}, createdAt = -3600, readyAt = -3600 } = {},
) {
  const amounts = { cpu: "32", memory: "128Gi", ...(gpus > 0 && { "nvidia.com/gpu": `${gpus}` }) };
  const all = Object.entries({ Ready: "True", ...conditions });
  return {
    apiVersion: "v1",
    kind: "Node",
    metadata: {
      name,
      uid: `uid-${name}`,
      creationTimestamp: stamp(createdAt),
      labels: { "kubernetes.io/hostname": name, ...labels },
    },
    spec,
    status: {
      allocatable: amounts,
      capacity: amounts,
      conditions: all.map(([type, status]) => ({ type, status, lastTransitionTime: stamp(readyAt) })),
    },
  };
}

/** A stream with nodes, named n0, n1 and so on. It has no scheduler: each pod lands where the test says. */
export class Fleet extends Stream {
  #jobs = 0;

  constructor(size = 4) {
    super();
    for (let index = 0; index < size; index++) this.node(0, `n${index}`);
  }

  node(at, name, options) {
    this.emit(at, nodeObject(name, options));
    return this;
  }

  /** A new Job with one pod. Unless they are given, its namespace is its own, and its image is everybody's. */
  submit(at, node, { namespace, spec, ...options } = {}) {
    const name = `job-${this.#jobs++}`;
    const job = batchJob(this, { name, namespace: namespace ?? `team-of-${name}`, at, spec });
    return { job, pod: job.pod({ at, node, ...options }) };
  }

  works(at, node, options) {
    return this.submit(at, node, options).pod.runs(at + 2);
  }

  /** The kubelet says that the registry has served the pod's image. */
  pulled(pod, at) {
    const message = `Successfully pulled image "${pod.object.spec.containers[0].image}" in 1s`;
    this.event(pod.object, [at], "Pulled", message, { type: "Normal", container: "main" });
    return pod;
  }

  /** A Job with a backoffLimit of 0, whose program exits 1 after two seconds. */
  dies(at, node, options, ending = {}) {
    const { job, pod } = this.submit(at, node, { ...options, spec: { backoffLimit: 0 } });
    if (!ending.reason) pod.runs(at + 2);
    pod.exits(at + 4, ending.reason ? 128 : 1, { phase: "Failed", ...ending });
    job.ends(at + 5, "Failed", "BackoffLimitExceeded");
  }

  /** A Job with a worker that runs on each of `sound`, and one that cannot start on `bad`. */
  gang(at, bad, sound, { podSpec, annotations } = {}) {
    const name = `job-${this.#jobs++}`;
    const job = batchJob(this, { name, namespace: `team-of-${name}`, at, pods: sound.length + 1 });
    for (const [index, node] of sound.entries()) job.pod({ at, index: index + 1, node }).runs(at + 2);
    const pod = job.pod({ at, node: bad, annotations }).change(at, ({ spec }) => Object.assign(spec, podSpec));
    return { job, pod: pod.waits(at + 2, "CreateContainerError", NO_DRIVER) };
  }
}

export const suspectsOf = ({ nodeEvents }) => [
  ...new Set(nodeEvents.filter(({ what }) => what === "suspect").map(({ node }) => node.name)),
];

/** Each time that unstick set or removed its taint. */
export const taintsOf = ({ writes }) =>
  writes
    .filter(({ target }) => target.resource.kind === "Node")
    .map(({ at, target, body }) => ({
      at,
      node: target.name,
      on: body.spec.taints.some(({ key }) => key === QUARANTINE_TAINT),
    }));
