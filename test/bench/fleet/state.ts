import type { Pool } from "./assumptions.ts";
import type { Timer } from "./clock.ts";
import type { Dice } from "./dice.ts";
import type { Symptom } from "./outages.ts";
import type { Submission } from "./workload.ts";

// The truth of the model. unstick sees only the Kubernetes objects that objects.ts makes of it.

/** Why a job is not at work. */
export type Setback =
  | "bad node"
  | "bug"
  | "typo"
  | "late image, Secret or data"
  | "registry outage"
  | "reboot"
  | "upgrade"
  | "warm-up"
  | "spot reclaim"
  | "stopped by unstick while at work";

export interface Job {
  spec: Submission;
  dice: Dice;
  /** Those that have not ended. */
  pods: Set<Pod>;
  podsMade: number;

  /** The Job controller's. */
  sync: Timer;
  failed: number;
  succeeded: number;
  backOffUntil: number;
  outcome?: "completed" | "failed" | "failed by unstick" | "deleted";

  /** The program's. `saved` is the work up to its last checkpoint. */
  run: Timer;
  workingSince?: number;
  saved: number;

  /** The latest one. From the first on, the GPUs that the job holds without working are lost. */
  setback?: Setback;
  accountedUntil: number;
}

/** How a container ended. */
export interface Ending {
  exitCode: number;
  reason: string;
  /** The runtime's, for a container that never started. */
  message?: string;
  log?: string;
}

export interface Run extends Ending {
  startedAt?: number;
  finishedAt: number;
}

export type Container =
  | { is: "waiting"; reason: string; message?: string }
  | { is: "running"; startedAt: number }
  | { is: "terminated"; run: Run };

export interface Pod {
  name: string;
  job: Job;
  index: number;
  createdAt: number;
  /** Nodes that its affinity rules out. */
  avoids: string[];
  next: Timer;
  unschedulable?: { since: number; message: string };
  bound?: { node: Node; at: number };
  sandboxAt?: number;
  container: Container;
  lastRun?: Run;
  restarts: number;
  /** Failed pulls or crashes in a row, for the kubelet's back-off. */
  backOffs: number;
  /** Its program runs, and nothing has doomed it. */
  healthy: boolean;
  deletedAt?: number;
  /** The reason of its DisruptionTarget condition. */
  disruption?: string;
  /** The kubelet's message, if it refused the pod. */
  refusal?: string;
  /** False once the Job controller has deleted it itself. */
  counts: boolean;
  /** Its Events, and when the kubelet's rate limit is next at rest. */
  events: Map<string, { name: string; count: number; firstAt: number }>;
  eventsRestAt: number;
}

/** One outage of the trace, and what came of it. */
export interface Fault {
  node: string;
  symptom: Symptom;
  from: number;
  until: number;
  /** The jobs whose pods died or could not start there. */
  harmed: Set<Job>;
}

export interface Node {
  name: string;
  pool: Pool;
  createdAt: number;
  pods: Set<Pod>;
  freeGpus: number;
  /** The most recently used last. */
  images: string[];
  boots: number;
  /** `off` before the node controller has noticed, and `unreachable` after. */
  power: "on" | "off" | "unreachable";
  readyChangedAt: number;
  driverLoadsAt: number;
  /** Who wants it cordoned. */
  cordons: Set<Setback>;
  /** Whether it has a NoSchedule taint. No job tolerates any. */
  tainted: boolean;
  fault?: Fault;
}

export const gpusHeld = ({ pods, spec }: Job) => [...pods].filter(({ bound }) => bound).length * spec.gpus;
