import { EventEmitter } from "node:events";
import type { MemoryCluster } from "../../../simulator/memory-cluster.ts";
import { Api } from "./api.ts";
import { Clock } from "./clock.ts";
import { Ledger } from "./ledger.ts";
import type { Job, Node, Pod } from "./state.ts";

interface Signals {
  podCreated: [Pod];
  podUnschedulable: [Pod];
  containerStarted: [Pod];
  /** Its program has died or been told to stop. */
  containerStopped: [Pod];
  containerRestarted: [Pod];
  /** It has failed, succeeded or gone, and holds no GPU any more. */
  podEnded: [Pod];
  nodeChanged: [Node];
}

/** What the model's components share. They hear of each other's work by signals, as real ones do by watches. */
export class World extends EventEmitter<Signals> {
  readonly seed: number;
  readonly clock = new Clock();
  readonly api: Api;
  readonly ledger = new Ledger(this.clock);
  readonly jobs = new Map<string, Job>();
  /** Those that have not ended. */
  readonly pods = new Map<string, Pod>();
  readonly nodes = new Map<string, Node>();
  registryIsDown = false;

  constructor(seed: number, cluster: MemoryCluster, watched: boolean) {
    super();
    this.seed = seed;
    this.api = new Api(cluster, this.clock, watched);
  }
}
