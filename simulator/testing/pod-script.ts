import type { CrashKind } from "../../events/crash.ts";
import { runKey } from "../../shared/crashes/pick-runs.ts";
import { every, type Fields, type KubeObject, type Scenario, type Strings, stamp } from "./scenario.ts";

type PodObject = KubeObject & {
  spec: Fields;
  status: Fields & { conditions: Fields[]; initContainerStatuses: Fields[]; containerStatuses: Fields[] };
};

export interface PodOptions {
  index?: number;
  /** In a Kubeflow job. By default, "worker". */
  role?: string;
  /** When it is created. */
  at?: number;
  name?: string;
  labels?: Strings;
  annotations?: Strings;
  node?: string;
  image?: string;
  gpus?: number;
  /** @internal */
  restartPolicy?: string;
  /** @internal */
  init?: boolean;
  /** @internal */
  nativeSidecar?: boolean;
  /** @internal */
  sidecar?: string;
  /** @internal */
  gated?: boolean;
}

interface Span {
  from?: number;
  until?: number;
}

interface PullOptions extends Span {
  /** @internal Back-offs repeat the error, as they do from Kubernetes 1.32. */
  detailed?: boolean;
  /** @internal When the kubelet begins to throttle its Events away. */
  eventsUntil?: number;
}

interface Ending {
  reason?: string;
  message?: string;
  /** The kind of crash that its log shows. */
  kind?: CrashKind;
  /** @internal */
  container?: string;
}

/** @internal */
export const backOff = (failures: number) => Math.min(10 * 2 ** failures, 300);

/** One pod's changes, as a kubelet and a scheduler would write them. Call its methods in the order of their times. */
export class PodScript {
  readonly object: PodObject;
  /** @internal When the run after the last of `crashes` is due. */
  restartsAt = 0;
  #restarts = 0;
  readonly #scenario: Scenario;
  readonly #image: string;
  readonly #node: string;

  /** @internal */
  constructor(scenario: Scenario, { apiVersion, kind, metadata }: KubeObject, options: PodOptions) {
    const { name = metadata.name, labels, annotations, at = 1, gpus = 1, restartPolicy } = options;
    const { image = "registry.example.com/team/train:v1", init, nativeSidecar, sidecar, gated } = options;
    const { namespace } = metadata;
    const ownerReferences = [{ apiVersion, kind, name: metadata.name, uid: metadata.uid, controller: true }];
    this.#scenario = scenario;
    this.#image = image;
    this.#node = options.node ?? `node-${name}`;
    this.object = {
      apiVersion: "v1",
      kind: "Pod",
      metadata: {
        name,
        namespace,
        uid: scenario.uid(),
        creationTimestamp: stamp(at),
        labels,
        annotations,
        ownerReferences,
      },
      spec: {
        restartPolicy,
        schedulingGates: gated ? [{ name: "example.com/gate" }] : undefined,
        initContainers:
          init || nativeSidecar ? [{ name: "init", image, restartPolicy: nativeSidecar && "Always" }] : [],
        containers: [
          { name: "main", image, resources: { limits: { "nvidia.com/gpu": `${gpus}` } } },
          ...(sidecar ? [{ name: sidecar, image: "proxy" }] : []),
        ],
      },
      status: { phase: "Pending", conditions: [], initContainerStatuses: [], containerStatuses: [] },
    };
    scenario.emit(at, this.object);
  }

  change(at: number, edit: (pod: PodObject) => void): this {
    edit(this.object);
    this.#scenario.emit(at, this.object);
    return this;
  }

  unschedulable(at: number, message = "0/6 nodes are available: 6 Insufficient nvidia.com/gpu."): this {
    this.object.spec.schedulingGates = undefined;
    return this.condition(at, { type: "PodScheduled", status: "False", reason: "Unschedulable", message });
  }

  waits(at: number, reason = "ContainerCreating", message?: string, container = "main"): this {
    return this.#status(at, container, { waiting: { reason, message } });
  }

  runs(at: number, container = "main"): this {
    return this.#status(at, container, { running: { startedAt: stamp(at) } });
  }

  /** A container ends for good, after it `ran` so many seconds. Give `phase` if the pod ends with it. */
  exits(at: number, exitCode: number, options: Ending & { ran?: number; phase?: "Succeeded" | "Failed" } = {}): this {
    const { phase, ran = 2, container = "main", reason = exitCode ? "Error" : "Completed", message } = options;
    const terminated = { exitCode, reason, message, startedAt: stamp(at - ran), finishedAt: stamp(at) };
    this.#status(at, container, { terminated });
    this.#logs(at, container, this.#restarts, options.kind);
    return phase ? this.change(at, ({ status }) => Object.assign(status, { phase })) : this;
  }

  /** The kubelet tries again and again, with its usual back-off. */
  pullFails(message: string, options: PullOptions = {}): this {
    const { from = 4, until = this.#scenario.forever, detailed = false, eventsUntil = until } = options;
    const times = [];
    for (let at = from; at < until; at += backOff(times.length - 1) + 2) times.push(at);
    const backingOff = `Back-off pulling image "${this.#image}"${detailed ? `: ErrImagePull: ${message}` : ""}`;
    for (const at of times) {
      if (at < eventsUntil) this.pulls(at - 1);
      this.waits(at, "ErrImagePull", message);
      if (at + 8 < until) this.waits(at + 8, "ImagePullBackOff", backingOff);
    }
    const told = times.filter((at) => at < eventsUntil);
    const failed = `Failed to pull image "${this.#image}": ${message}`;
    this.#scenario.event(this.object, told, "Failed", failed, { container: "main" });
    return this;
  }

  /** A problem that shows only in Warning Events, one every `step` seconds. */
  warns(reason: string, message: string, options: Span & { step?: number } = {}): this {
    const { from = 4, until = this.#scenario.forever, step = 60 } = options;
    this.waits(from - 1);
    this.#scenario.event(this.object, every(step, from, until), reason, message);
    return this;
  }

  /** Runs of these lengths in seconds, each ending in a crash and a restart in place. */
  crashes(lengths: number[], options: Ending & { from?: number; exitCode?: number } = {}): this {
    const { from = 5, container = "main", exitCode = 1, reason = "Error", message } = options;
    const never = reason === "StartError" || reason === "ContainerCannotRun";
    let at = from;
    let failures = 0;
    for (const [restartCount, length] of lengths.entries()) {
      if (!never) this.#status(at, container, { running: { startedAt: stamp(at) } }, { restartCount });
      const startedAt = never ? "1970-01-01T00:00:00Z" : stamp(at);
      const terminated = { exitCode, reason, message, startedAt, finishedAt: stamp(at + length) };
      at += length;
      if (length >= 600) failures = 0;
      const wait = backOff(failures++);
      this.#status(at, container, { terminated }, { restartCount });
      this.#logs(at, container, restartCount, options.kind);
      const waiting = { reason: "CrashLoopBackOff", message: `back-off ${wait}s restarting failed container` };
      this.#status(at + 1, container, { waiting }, { lastState: { terminated } });
      at += wait;
    }
    this.restartsAt = at;
    this.#restarts = lengths.length;
    return this;
  }

  /** After `crashes`: the next run lasts. */
  recovers(container = "main"): this {
    const running = { startedAt: stamp(this.restartsAt) };
    return this.#status(this.restartsAt, container, { running }, { restartCount: this.#restarts });
  }

  /** @param disruption the reason of its DisruptionTarget condition, such as PreemptionByScheduler. */
  deleted(at: number, disruption?: string): this {
    if (disruption) this.condition(at, { type: "DisruptionTarget", status: "True", reason: disruption });
    this.terminating(at);
    this.#scenario.emit(at + 1, this.object, true);
    return this;
  }

  /** @internal */
  terminating(at: number): this {
    return this.change(at, ({ metadata }) => Object.assign(metadata, { deletionTimestamp: stamp(at + 30) }));
  }

  /** @internal With `until`, the pull succeeds then. */
  pulls(at: number, until?: number): this {
    const message = `Pulling image "${this.#image}"`;
    this.#scenario.event(this.object, [at], "Pulling", message, { type: "Normal", container: "main" });
    if (until === undefined) return this;
    const pulled = `Successfully pulled image "${this.#image}" in ${until - at}s`;
    this.#scenario.event(this.object, [until], "Pulled", pulled, { type: "Normal", container: "main" });
    return this;
  }

  /** @internal */
  condition(at: number, condition: Fields): this {
    return this.change(at, ({ status }) => {
      const others = status.conditions.filter(({ type }) => type !== condition.type);
      status.conditions = [...others, { lastTransitionTime: stamp(at), ...condition }];
    });
  }

  #logs(at: number, container: string, attempt: number, kind: CrashKind | undefined): void {
    if (kind)
      this.#scenario.crash(at, { run: runKey(this.object.metadata.uid, container, attempt), kind, source: "log" });
  }

  #status(at: number, name: string, state: Fields, more: Fields = {}): this {
    return this.change(at, ({ spec, status }) => {
      Object.assign(spec, { nodeName: this.#node, schedulingGates: undefined });
      const list = name === "init" ? status.initContainerStatuses : status.containerStatuses;
      const known = list.find((entry) => entry.name === name);
      if (known) Object.assign(known, { state }, more);
      else list.push({ name, restartCount: 0, state, ...more });
      if (name === "main" && !state.waiting) status.phase = "Running";
    });
  }
}
