import { type PodOptions, PodScript } from "./pod-script.ts";
import { every, type Fields, type KubeObject, type Scenario, type Strings, stamp } from "./scenario.ts";

type JobObject = KubeObject & { spec: Fields; status: Fields };

export interface JobOptions {
  /** By default, "train". */
  name?: string;
  /** By default, "team". */
  namespace?: string;
  labels?: Strings;
  annotations?: Strings;
  /** When it is created. */
  at?: number;
  /** Its owner, such as a CronJob. */
  parent?: KubeObject;
  /** Fields to set in its spec. */
  spec?: Fields;
  restartPolicy?: string;
}

/** @internal */
export interface Shape {
  apiVersion: string;
  kind: string;
  spec(uid: string): Fields;
  status: Fields;
  /** How its controller names and labels a pod. */
  podOf?(job: KubeObject["metadata"], options: PodOptions): PodOptions;
}

/** One job's changes, as its controller would write them. It has no pods but those that you add. */
export class JobScript {
  readonly object: JobObject;
  readonly #scenario: Scenario;
  readonly #podOf: Shape["podOf"];

  /** @internal */
  constructor(scenario: Scenario, { apiVersion, kind, spec, status, podOf }: Shape, options: JobOptions) {
    const { name = "train", namespace = "team", labels, annotations, at = 0, parent } = options;
    const ownerReferences = parent && [
      { apiVersion: parent.apiVersion, kind: parent.kind, ...parent.metadata, controller: true },
    ];
    const uid = scenario.uid();
    const metadata = { name, namespace, uid, creationTimestamp: stamp(at), labels, annotations, ownerReferences };
    this.#scenario = scenario;
    this.#podOf = podOf;
    this.object = { apiVersion, kind, metadata, spec: spec(uid), status };
    scenario.emit(at, this.object);
  }

  pod(options: PodOptions = {}): PodScript {
    const own = this.#podOf?.(this.object.metadata, options);
    const labels = { ...own?.labels, ...options.labels };
    return new PodScript(this.#scenario, this.object, { ...own, ...options, labels });
  }

  /** Pods that start at once and keep running. */
  healthyPods(indexes: number[], options: PodOptions = {}): PodScript[] {
    return indexes.map((index) => this.pod({ index, ...options }).runs((options.at ?? 1) + 5));
  }

  change(at: number, edit: (job: JobObject) => void): this {
    edit(this.object);
    this.#scenario.emit(at, this.object);
    return this;
  }

  suspend(at: number, suspend = true): this {
    return this.change(at, ({ spec, status }) => {
      Object.assign(spec.runPolicy ?? spec, { suspend });
      status.startTime = suspend ? undefined : stamp(at);
      status.conditions = [{ type: "Suspended", status: suspend ? "True" : "False", lastTransitionTime: stamp(at) }];
    });
  }

  /** Its controller gives it this condition, such as Complete or Failed. */
  ends(at: number, type: string, reason?: string): this {
    return this.change(at, ({ status }) => {
      status.conditions = [{ type, status: "True", reason, lastTransitionTime: stamp(at) }];
    });
  }

  /** The API server refuses to create its pods. */
  refused(message: string, { from = 1, until = this.#scenario.forever }: { from?: number; until?: number } = {}): this {
    this.#scenario.event(this.object, every(60, from, until), "FailedCreate", message);
    return this;
  }
}

/** An indexed Job with a backoffLimit of 100, which wants this many `pods`. */
export function batchJob(scenario: Scenario, options: JobOptions & { pods?: number } = {}): JobScript {
  const { pods = 1, restartPolicy = "Never" } = options;
  const selectorOf = (uid: string) => ({ "batch.kubernetes.io/controller-uid": uid });
  const spec = { parallelism: pods, completions: pods, completionMode: "Indexed", backoffLimit: 100, ...options.spec };
  const shape: Shape = {
    apiVersion: "batch/v1",
    kind: "Job",
    spec: (uid) => ({ ...spec, selector: { matchLabels: selectorOf(uid) } }),
    status: { startTime: stamp(options.at ?? 0) },
    podOf: ({ name, uid }, { index = 0, at = 1 }) => ({
      name: `${name}-${index}-${at}`,
      labels: {
        ...selectorOf(uid),
        ...(spec.completionMode === "Indexed" && { "batch.kubernetes.io/job-completion-index": `${index}` }),
      },
      restartPolicy,
    }),
  };
  return new JobScript(scenario, shape, options);
}

const REPLICA_SPECS = { PyTorchJob: "pytorchReplicaSpecs", TFJob: "tfReplicaSpecs", MPIJob: "mpiReplicaSpecs" };

/** @param roles how many replicas each has, as in `{ Master: 1, Worker: 4 }`. */
export function kubeflowJob(
  scenario: Scenario,
  kind: "PyTorchJob" | "TFJob" | "MPIJob",
  roles: Record<string, number>,
  options: JobOptions = {},
): JobScript {
  const { restartPolicy = "OnFailure" } = options;
  const replicaSpecs = Object.entries(roles).map(([role, replicas]) => [role, { replicas, restartPolicy }]);
  const shape: Shape = {
    apiVersion: "kubeflow.org/v1",
    kind,
    spec: () => ({ runPolicy: {}, [REPLICA_SPECS[kind]]: Object.fromEntries(replicaSpecs), ...options.spec }),
    status: { startTime: stamp(options.at ?? 0) },
    podOf: kubeflowPods(restartPolicy),
  };
  return new JobScript(scenario, shape, options);
}

/** @internal */
export function kubeflowPods(restartPolicy: string): Shape["podOf"] {
  return ({ name }, { role = "worker", index = 0 }) => ({
    name: `${name}-${role.toLowerCase()}-${index}`,
    labels: {
      "training.kubeflow.org/job-name": name,
      "training.kubeflow.org/replica-type": role.toLowerCase(),
      "training.kubeflow.org/replica-index": `${index}`,
    },
    restartPolicy: restartPolicy === "ExitCode" ? "Never" : restartPolicy,
  });
}
