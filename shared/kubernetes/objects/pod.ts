import { type Meta, metaOf, timeOf } from "./meta.ts";
import { clockLag } from "./node-clock.ts";
import { parserOf } from "./parser.ts";
import type { Placement } from "./placement.ts";
import type { PodNeeds } from "./pod-needs.ts";
import type { RawPod } from "./pod-schema.ts";
import { podSchema, type RawContainer, type RawState, type RawStatus } from "./pod-schema.ts";

/** One run of a container that has ended. */
export interface Run {
  exitCode: number;
  reason: string;
  /** The runtime's error if the container never started, and otherwise the application's own, private, text. */
  message: string;
  ranMs: number;
  finishedAt: number | undefined;
}

export type ContainerState =
  | { is: "waiting"; reason: string; message: string }
  | { is: "running"; startedAt: number }
  | { is: "terminated"; run: Run };

export interface Container {
  name: string;
  image: string;
  /** A sidecar here is a native one: an init container that restarts always. */
  role: "main" | "init" | "sidecar";
  restarts: number;
  /** The kubelet says that it is not ready. */
  unready: boolean;
  /** It runs for the first time, and its startup probe has not passed yet. */
  probing: boolean;
  state: ContainerState;
  /** The run before the present state. */
  last: Run | undefined;
}

export interface Pod {
  meta: Meta;
  node: string | undefined;
  phase: string;
  /** Why the kubelet refused or evicted it. */
  reason: string;
  message: string;
  restartPolicy: string;
  /** Every main container has a liveness or a readiness probe. */
  probed: boolean;
  gated: boolean;
  gpus: number;
  /** The scheduler's message, while it finds no node. */
  unschedulable: string | undefined;
  /** When its volumes and network were ready, if the kubelet says. */
  sandboxReadyAt: number | undefined;
  scheduledAt: number | undefined;
  initializedAt: number | undefined;
  /** Preempted, evicted or refused by its node: nobody's fault. */
  disrupted: boolean;
  nodeLostAt: number | undefined;
  containers: Container[];
  /** How far its node's clock is known to be behind. The times here are corrected by it. */
  clockLag: number;
  /** Only from `parseWholePod`. */
  placement?: Placement;
  needs?: PodNeeds;
}

export const ACCELERATOR = /\/(gpu(\.shared)?|vgpu(-number)?|mig-.+|tpu|neuron(core|device)?|gaudi)$/;

const parseRaw = parserOf(podSchema);

export const parsePod = (object: unknown): Pod => podFrom(parseRaw(object));

export function podFrom({ metadata, spec, status }: RawPod): Pod {
  const meta = metaOf(metadata);
  const condition = (type: string, value: string) =>
    status?.conditions?.find((c) => c.type === type && c.status === value);
  const unready = condition("Ready", "False");
  const unscheduled = spec.nodeName ? undefined : condition("PodScheduled", "False");
  const phase = status?.phase ?? "Pending";
  const reason = status?.reason ?? "";
  // The node controller lowers Ready alone. A live kubelet lowers ContainersReady with it.
  const silent =
    unready &&
    /^(Node|$)/.test(unready.reason ?? "") &&
    condition("ContainersReady", "True") &&
    !spec.readinessGates?.length;
  const lost = phase === "Unknown" || reason === "NodeLost" || (phase === "Running" && silent);
  const scheduledAt = timeOf(condition("PodScheduled", "True")?.lastTransitionTime);
  const initialized = condition("Initialized", "True")?.lastTransitionTime;
  const lag = clockLag(Math.max(meta.createdAt, scheduledAt ?? 0), timeOf(status?.startTime ?? initialized));
  return {
    meta,
    node: spec.nodeName || undefined,
    phase,
    reason,
    message: status?.message ?? "",
    restartPolicy: spec.restartPolicy ?? "Always",
    probed: spec.containers.every(({ livenessProbe, readinessProbe }) => livenessProbe ?? readinessProbe),
    gated: Boolean(spec.schedulingGates?.length),
    gpus: spec.containers.reduce((sum, container) => sum + gpusOf(container), claimedGpus(spec)),
    unschedulable: unscheduled && (unscheduled.message ?? ""),
    sandboxReadyAt: stampOf(condition("PodReadyToStartContainers", "True")?.lastTransitionTime, lag),
    // For a pod that was made with a node, the kubelet stamps this.
    scheduledAt: scheduledAt && Math.max(meta.createdAt, scheduledAt),
    initializedAt: stampOf(initialized, lag),
    disrupted:
      Boolean(condition("DisruptionTarget", "True") ?? condition("TerminationTarget", "True")) ||
      unready?.reason === "Evict" ||
      (phase === "Failed" && reason !== "" && reason !== "DeadlineExceeded"),
    nodeLostAt: lost ? (timeOf(unready?.lastTransitionTime) ?? meta.createdAt) : undefined,
    containers: [
      ...(spec.initContainers ?? []).map((container) =>
        containerOf(
          container,
          container.restartPolicy === "Always" ? "sidecar" : "init",
          status?.initContainerStatuses,
          lag,
        ),
      ),
      ...spec.containers.map((container) => containerOf(container, "main", status?.containerStatuses, lag)),
    ],
    clockLag: lag,
  };
}

/** A kubelet's stamp. A run that never started has the time 0, or none. */
function stampOf(text: string | null | undefined, lag: number): number | undefined {
  const time = timeOf(text);
  return time && time + lag;
}

const NETWORK_WORD = /\b(nics?|net|dranet|network(ing)?|rdma|efa|imex|compute-?domain|channel)\d*\b/i;

/** A pod does not say how many devices a claim holds, nor of what kind. Each counts as one, unless its name says otherwise. */
function claimedGpus({ resourceClaims }: RawPod["spec"]): number {
  const isNetwork = (claim: object) => {
    const names = Object.values(claim).join(" ");
    return NETWORK_WORD.test(names) && !/\bgpus?$/i.test(names);
  };
  return resourceClaims?.filter((claim) => !isNetwork(claim)).length ?? 0;
}

function gpusOf({ resources }: RawContainer): number {
  let gpus = 0;
  for (const name in resources?.limits) if (ACCELERATOR.test(name)) gpus += Number(resources.limits[name]) || 0;
  return gpus;
}

function containerOf(
  spec: RawContainer,
  role: Container["role"],
  statuses: RawStatus[] | null | undefined,
  lag: number,
): Container {
  const status = statuses?.find(({ name }) => name === spec.name);
  return {
    name: spec.name,
    image: spec.image ?? "",
    role,
    restarts: status?.restartCount ?? 0,
    unready: status?.ready === false,
    probing: status?.started === false && Boolean(status.state?.running) && !status.restartCount,
    state: stateOf(status?.state ?? {}, lag),
    last: status?.lastState?.terminated ? runOf(status.lastState.terminated, lag) : undefined,
  };
}

function stateOf({ waiting, running, terminated }: RawState, lag: number): ContainerState {
  if (running) return { is: "running", startedAt: stampOf(running.startedAt, lag) ?? 0 };
  if (terminated) return { is: "terminated", run: runOf(terminated, lag) };
  return { is: "waiting", reason: waiting?.reason ?? "", message: waiting?.message ?? "" };
}

function runOf(terminated: NonNullable<RawState["terminated"]>, lag: number): Run {
  const startedAt = stampOf(terminated.startedAt, lag);
  const finishedAt = stampOf(terminated.finishedAt, lag);
  return {
    exitCode: terminated.exitCode ?? 0,
    reason: terminated.reason ?? "",
    message: terminated.message ?? "",
    ranMs: startedAt && finishedAt ? Math.max(0, finishedAt - startedAt) : 0,
    finishedAt,
  };
}
