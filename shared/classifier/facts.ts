import type { Crash } from "../crashes/crash.ts";
import type { JobTree } from "../kinds/job-tree.ts";
import type { KubeEvent } from "../kubernetes/objects/kube-event.ts";
import type { Node } from "../kubernetes/objects/node.ts";
import type { Settings } from "../policy/settings.ts";
import type { Requeue } from "../requeue/record.ts";
import type { Memory, Track } from "./memory.ts";
import type { AutoscalerWord } from "./nodes/autoscalers.ts";

/** All that has been read about one job. */
export interface Snapshot extends JobTree {
  /** By the UID of their object. An object without an entry is one whose Events were not read. */
  events: Map<string, KubeEvent[]>;
  /** The nodes of its foremost culprits, by name, once they matter. */
  nodes: Map<string, NodeFacts>;
  /** Only if one of its pods may fit no node. */
  allNodes: Node[] | undefined;
  /** As the exporter heard it. To list the Events of one pod, the API server reads all those of its namespace. */
  autoscaler?: AutoscalerWord;
  /** From the job's incident: its latest requeue, and whether its last check found an outage. */
  requeue?: Requeue;
  inOutage?: boolean;
  lacksRequeueRight?: boolean;
  quarantinesNodes?: boolean;
  /** The first real error in the logs of its crashed pods, and whether some log is still to come. */
  crash?: Crash;
  awaitsLog?: boolean;
}

export interface NodeFacts {
  /** Undefined if it cannot be read. */
  node: Node | undefined;
  /** While its NodeIncident is open. `idlePeers` are nodes of its size that have no job's pod. */
  suspicion: { message: string; idlePeers: number; taintAwaited: boolean } | undefined;
}

/** What detectors and rules work from: the snapshot, the policy, what earlier checks remembered, and the time. */
export interface Facts extends Snapshot {
  settings: Settings;
  memory: Memory;
  tracks: Map<string, Track>;
  now: number;
}

/** Works something out once for a job, however many of its pods ask. */
export function memoize<Key extends object, Rest extends unknown[], T>(compute: (key: Key, ...rest: Rest) => T) {
  const results = new WeakMap<Key, { value: T }>();
  return (key: Key, ...rest: Rest): T => {
    const result = results.get(key) ?? { value: compute(key, ...rest) };
    results.set(key, result);
    return result.value;
  };
}
