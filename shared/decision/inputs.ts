import type { Change } from "../../events/change.ts";
import type { Activity } from "../../events/signals.ts";
import type { Snapshot } from "../classifier/facts.ts";
import type { Finding } from "../classifier/finding.ts";
import type { ClusterFacts } from "../classifier/plan/conditions.ts";
import type { CrashReport } from "../crashes/read-crash.ts";
import type { ControlLease } from "../incident/control-lease.ts";
import type { Incident } from "../incident/incident.ts";
import type { Meta } from "../kubernetes/objects/meta.ts";
import type { EffectivePolicy, Installation } from "../policy/effective.ts";
import type { WaitReason } from "../waits/follow-wait.ts";

/** A change as it arrived. */
export type Message = Change & { sentAt: number };

/** All that a decision rests on. This much is known even of a job that has been deleted. */
export interface Inputs {
  now: number;
  installation: Installation;
  message: Message;
  /** As it is stored, or a new one. */
  incident: Incident;
  namespace: Meta | undefined;
  /** Since when the API server has answered this process without a break. */
  contactSince: number;
  answers: Partial<Answers>;
}

export interface JobInputs extends Inputs {
  snapshot: Snapshot;
  policy: EffectivePolicy;
}

/** The reads that few checks need. A decision asks for each at most once. */
export type Read =
  | { what: "control" | "allNodes" | "confirmedHang" | "stillActive" | "queueWorkload" | "mayRequeue" }
  | { what: "waitReason"; finding: Finding }
  | { what: "nodes"; names: string[] }
  | { what: "kubelet" | "nodeIsSuspect"; node: string }
  | { what: "crash"; withLogs: boolean }
  | { what: "events"; uids: string[] }
  | { what: "earlierAttempts"; wrapperKey: string }
  | { what: "earlierRuns"; of: string; after: number[]; limit?: number }
  | { what: "log"; pod: string; container: string; previous: boolean; lines: number };

export interface Answers extends Record<Read["what"], unknown> {
  /** The pause and the budget. Undefined without the right to read them. */
  control: ControlLease | undefined;
  allNodes: Snapshot["allNodes"];
  /** What the exporter's Lease says of this job. */
  confirmedHang: Activity | undefined;
  /** A job is read before its pods, so a missing pod may mean that the job has ended since. That read fails as a conflict. */
  stillActive: true;
  queueWorkload: Snapshot["queueWorkload"];
  mayRequeue: boolean;
  waitReason: WaitReason;
  nodes: Snapshot["nodes"];
  kubelet: ClusterFacts["kubelet"];
  nodeIsSuspect: boolean;
  events: Snapshot["events"];
  earlierAttempts: Incident[];
  /** The other runs that were reported after the first of the times that finds any. */
  earlierRuns: { at: number; cause: string | undefined; repeats: number }[];
  crash: CrashReport | undefined;
  log: string;
}

export interface Needs {
  needs: Read[];
}

/** Those of the wanted reads that have no answer yet, if there are any. */
export function unanswered({ answers }: Inputs, ...wanted: (Read | false | undefined)[]): Needs | undefined {
  const needs = wanted.flatMap((read) => (read && !(read.what in answers) ? read : []));
  return needs.length > 0 ? { needs } : undefined;
}
