import type { JobRef } from "../../events/envelope.ts";
import type { Finding } from "../../shared/classifier/finding.ts";
import type { Incident } from "../../shared/incident/incident.ts";
import type { NodeIncident } from "../../shared/incident/node-incident.ts";
import type { Status } from "../../shared/incident/schema.ts";
import { SECOND } from "../../shared/runtime/duration.ts";
import { type Loss, runLossOf, stuckLossesOf } from "./losses.ts";

/** The little that a report keeps of an incident. */
export interface ReportRow {
  job: JobRef;
  cause: string;
  ending: "stuck" | "failedByUnstick" | "failedByOwner" | "recovered" | "ended";
  mode: Status["mode"];
  firstSeenAt: number;
  /** Absent while it is stuck. */
  closedAt: number | undefined;
  stuckGpuSeconds: number;
  /** The run that the job's own controller failed, less the time that is counted as stuck. */
  failedRunGpuSeconds: number;
  losses: Loss[];
  podsReplaced: number;
  requeues: number;
  /** The GPUs that the job gave back, times the time for which it was suspended. */
  suspendedGpuSeconds: number;
  /** When enforce mode would first have taken its GPUs, by a requeue or a failure. */
  wouldFreeAt: number | undefined;
  /** It ran again after unstick requeued it or replaced a pod. */
  saved: boolean;
  /** The GPUs that stopped being stuck because unstick failed the job or replaced its pod, and when. */
  unstuck: { gpus: number; at: number } | undefined;
  wouldHave: Status["wouldHave"];
  /** Enforce mode would have failed it, and it then ran or succeeded. */
  wouldHaveHarmed: boolean;
  recoveredAt: number | undefined;
  message: string;
  /** The first real error of its crashed pods. */
  error: string | undefined;
  /** The node that was blamed. */
  node: string | undefined;
  /** Those that the policy publishes. */
  labels: Record<string, string>;
  /** Each cause for which a harmed job would have been failed. */
  harms: Harm[];
}

export interface Harm {
  cause: string;
  /** From when its grace began until it had passed. */
  lasted: number;
  /** What set that grace, if it is known. */
  setting: string;
}

/** Empty without it. A label may be called `constructor`. */
export const labelOf = ({ labels }: ReportRow, key: string) => (Object.hasOwn(labels, key) && labels[key]) || "";

export type Blames = Map<string, { node: string; cause: string }>;

/** By job UID. The first jobs that a bad node kills fail before the node is suspect, so only its incident names them. */
export const blamesIn = (incidents: NodeIncident[]): Blames =>
  new Map(
    incidents.flatMap(({ node, status }) => status.jobs.map(({ job, cause }) => [job.uid, { node: node.name, cause }])),
  );

/** The cause of a job that failed by itself, with no symptom before and no node to blame. */
export const ORDINARY = "OwnerFailed";

/** Undefined for a problem that was never reported: it is still too new, or it passed by itself. */
export function rowOfIncident({ job, status }: Incident, blames?: Blames): ReportRow | undefined {
  const { state, history, wouldHave, finding, outcome } = status;
  if (state === "Counting" || (state === "Suspect" && status.episode === 0)) return undefined;
  // A job that was stuck may now be Suspect with a new finding. The history still has the reported cause.
  const reported = history.filter(({ what }) => what !== "seen");
  const last = reported.at(-1);
  const blame = blames?.get(job.uid);
  const latest = (state === "Stuck" ? finding?.cause : last?.cause) ?? finding?.cause;
  const earlier = reported.findLast(({ cause }) => cause !== ORDINARY)?.cause;
  const cause = latest === ORDINARY ? (blame?.cause ?? earlier ?? latest) : latest;
  if (!cause) return undefined;

  const recoveryAfter = (time: number) => history.find(({ what, at }) => what === "recovered" && at >= time)?.at;
  const recoveredAt = recoveryAfter(wouldHave?.at ?? 0);
  const hasRecovered = outcome === "running" || outcome === "succeeded";
  const wouldHaveHarmed = wouldHave?.action === "fail" && (hasRecovered || recoveredAt !== undefined);
  const replacements = history.filter(({ what }) => what === "replaced");
  const lastRemedy = history.findLast(({ what }) => what === "replaced" || what === "requeued");
  const savedAt = lastRemedy && status.failedBy !== "unstick" ? recoveryAfter(lastRemedy.at) : undefined;
  const unstuckAt =
    status.failedBy === "unstick" ? status.closedAt : lastRemedy?.what === "replaced" ? savedAt : undefined;
  // A node that the job left is to blame only if the job then ran.
  const left = savedAt ? status.requeues?.leftNodes.at(-1)?.node : undefined;
  // A job that failed by itself after an earlier problem did not lose its run to that problem.
  const runLoss = latest === cause || blame ? runLossOf(status) : undefined;
  const own = finding?.cause === cause || blame ? finding : undefined;
  return {
    job,
    cause,
    ending: endingOf(status, last?.what === "recovered"),
    mode: status.mode,
    firstSeenAt: status.firstSeenAt,
    closedAt: state === "Stuck" ? undefined : (status.closedAt ?? last?.at),
    stuckGpuSeconds: status.gpuSeconds,
    failedRunGpuSeconds: runLoss?.gpuSeconds ?? 0,
    losses: [...stuckLossesOf(status), ...(runLoss ? [runLoss] : [])],
    podsReplaced: replacements.length,
    requeues: status.requeues?.count ?? 0,
    suspendedGpuSeconds: status.requeues?.freedGpuSeconds ?? 0,
    wouldFreeAt: history.find(({ what, note }) => what === "wouldAct" && note !== "replace")?.at,
    saved: savedAt !== undefined,
    unstuck: unstuckAt === undefined ? undefined : { gpus: finding?.gpus ?? 0, at: unstuckAt },
    wouldHave,
    wouldHaveHarmed,
    recoveredAt: recoveredAt ?? (hasRecovered ? status.closedAt : undefined),
    message: own?.message ?? "",
    error: status.crash?.error,
    node: (own && nodeOf(own)) ?? blame?.node ?? left,
    labels: status.labels,
    harms: wouldHaveHarmed ? harmsOf(status) : [],
  };
}

function nodeOf({ class: causeClass, cause, suspectNode, pods }: Finding): string | undefined {
  const isOfNode = causeClass === "node" || cause === "NodeLost" || cause === "PodRejected";
  return suspectNode ?? (isOfNode ? pods[0]?.node : undefined);
}

export const lostGpuSeconds = (row: ReportRow) => row.stuckGpuSeconds + row.failedRunGpuSeconds;

const harmsOf = ({ overstays = [] }: Status): Harm[] =>
  overstays.flatMap(({ cause, setting, survivedSeconds }) =>
    survivedSeconds === undefined ? [] : { cause, setting, lasted: survivedSeconds * SECOND },
  );

function endingOf({ state, failedBy }: Status, recovered: boolean): ReportRow["ending"] {
  if (state === "Stuck") return "stuck";
  if (state === "Failed") return failedBy === "unstick" ? "failedByUnstick" : "failedByOwner";
  return state === "Recovered" || (state === "Suspect" && recovered) ? "recovered" : "ended";
}
