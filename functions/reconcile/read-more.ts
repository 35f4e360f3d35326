import type { NodeFacts } from "../../shared/classifier/facts.ts";
import { crashFromStatuses, readCrash } from "../../shared/crashes/read-crash.ts";
import type { Answers, Inputs, JobInputs, Read } from "../../shared/decision/inputs.ts";
import { readConfirmedHang } from "../../shared/incident/hang-lease.ts";
import { LABELS, parseIncident, readRuns } from "../../shared/incident/incident.ts";
import { withEvents } from "../../shared/kubernetes/api/read-snapshot.ts";
import { INCIDENTS, PODS } from "../../shared/kubernetes/objects/resource.ts";
import { readQueueWorkload } from "../../shared/requeue/queue-workload.ts";
import { messageOf } from "../../shared/runtime/errors.ts";
import { followWait } from "../../shared/waits/follow-wait.ts";
import type { Context } from "./context.ts";
import { stillActive } from "./still-active.ts";

/** The answers so far, and those to the reads that a decision has asked for. */
export async function readMore(needs: Read[], inputs: Inputs | JobInputs, context: Context): Promise<Partial<Answers>> {
  const answers = await Promise.all(needs.map((read) => answer(read, inputs, context)));
  return Object.assign({}, inputs.answers, ...answers);
}

async function answer(read: Read, inputs: Inputs | JobInputs, context: Context): Promise<Partial<Answers>> {
  const { cluster, installation } = context;
  const { namespace, uid } = inputs.incident.job;
  const job = "snapshot" in inputs ? inputs : undefined;
  const isOther = ({ jobUid }: { jobUid: string | undefined }) => jobUid !== uid;
  switch (read.what) {
    case "control":
      return { control: await context.control() };
    case "allNodes":
      return { allNodes: await context.allNodes() };
    case "confirmedHang": {
      const { controlLease } = await context.rights();
      return { confirmedHang: controlLease ? await readConfirmedHang(cluster, installation.home, uid) : undefined };
    }
    case "stillActive":
      if (job) await stillActive(cluster, job.snapshot, installation.policy);
      return { stillActive: true };
    case "queueWorkload":
      return { queueWorkload: job && (await readQueueWorkload(cluster, job.snapshot)) };
    case "mayRequeue":
      return { mayRequeue: (await context.rights(namespace)).requeue };
    case "waitReason": {
      const snapshot = job && { ...job.snapshot, autoscaler: inputs.message.autoscaler };
      return { waitReason: snapshot && (await followWait(cluster, snapshot, read.finding)) };
    }
    case "nodes":
      return { nodes: new Map(await Promise.all(read.names.map((name) => readNodeFacts(name, context)))) };
    case "kubelet": {
      const heartbeat = job?.policy.mode === "enforce" ? context.heartbeat(read.node) : undefined;
      const [node, renewedAt] = await Promise.all([context.node(read.node), heartbeat]);
      return { kubelet: { name: read.node, node, renewedAt } };
    }
    case "nodeIsSuspect":
      return { nodeIsSuspect: (await context.nodeIncident(read.node))?.status.state === "Suspect" };
    case "events":
      return { events: job && (await withEvents(cluster, job.snapshot, read.uids)).events };
    case "earlierAttempts": {
      const labels = [`${LABELS.wrapper}=${read.wrapperKey}`];
      return { earlierAttempts: await cluster.list(INCIDENTS, { namespace, labels }, parseIncident) };
    }
    case "earlierRuns":
      for (const after of read.after) {
        const earlierRuns = (await readRuns(cluster, namespace, read.of, after, read.limit)).filter(isOther);
        if (earlierRuns.length > 0) return { earlierRuns };
      }
      return { earlierRuns: [] };
    case "crash":
      return { crash: job && (await readCrashOf(job, read.withLogs, context)) };
    case "log": {
      const tail = cluster.logTail(
        { resource: PODS, namespace, name: read.pod },
        read.container,
        read.lines,
        read.previous,
      );
      return { log: await tail.catch((error) => `(unstick could not read the log: ${messageOf(error)})`) };
    }
  }
}

async function readNodeFacts(name: string, context: Context): Promise<[string, NodeFacts]> {
  const [node, incident] = await Promise.all([context.node(name), context.nodeIncident(name)]);
  if (incident?.status.state !== "Suspect") return [name, { node, suspicion: undefined }];
  const { message, idlePeers, quarantine } = incident.status;
  return [
    name,
    { node, suspicion: { message, idlePeers, taintAwaited: quarantine.state === "held" && !quarantine.why } },
  ];
}

async function readCrashOf({ snapshot: { job, pods }, policy }: JobInputs, withLogs: boolean, context: Context) {
  const patterns = policy.settings.crashPatterns;
  if (context.recordedCrash) return context.recordedCrash(pods, patterns);
  if (!withLogs) return crashFromStatuses(pods, patterns);
  const report = await readCrash(context.cluster, pods, patterns);
  if (report.unreadable.some(({ why }) => why === "forbidden"))
    context.log.warn({ job: job.ref }, "unstick may not read pods/log, so it cannot keep the error of a crashed pod");
  return report;
}
