import type { JobRef } from "../../events/envelope.ts";
import { ClusterStatistics } from "../../exporter/observe/outages/cluster-statistics.ts";
import type { Snapshot } from "../../shared/classifier/facts.ts";
import type { Finding } from "../../shared/classifier/finding.ts";
import { NO_MEMORY } from "../../shared/classifier/memory.ts";
import { sharedProblemOf } from "../../shared/classifier/outages/shared-problem.ts";
import { reportAtOf } from "../../shared/classifier/plan/plan.ts";
import type { Crash } from "../../shared/crashes/crash.ts";
import { crashFromStatuses } from "../../shared/crashes/read-crash.ts";
import { decide } from "../../shared/decision/decide.ts";
import type { Decision } from "../../shared/decision/decision.ts";
import type { Answers, JobInputs } from "../../shared/decision/inputs.ts";
import { UNUSED_LEASE } from "../../shared/incident/control-lease.ts";
import type { Status } from "../../shared/incident/schema.ts";
import { initialStatus } from "../../shared/incident/transition.ts";
import type { JobState } from "../../shared/kinds/job.ts";
import { stateOf, suspendedIn } from "../../shared/kinds/job-tree.ts";
import { readNamespace } from "../../shared/kubernetes/api/read-snapshot.ts";
import { hasEnded } from "../../shared/kubernetes/objects/pod-facts.ts";
import { effectivePolicy } from "../../shared/policy/effective.ts";
import type { Policy } from "../../shared/policy/schema.ts";
import type { RequeueMark } from "../../shared/requeue/mark.ts";
import { readQueueWorkload } from "../../shared/requeue/queue-workload.ts";
import { followWait, withWaitReason } from "../../shared/waits/follow-wait.ts";
import { backdatedMemory } from "./backdate.ts";
import { type ExpectedAction, expectedActionOf } from "./expected-action.ts";
import type { Inventory } from "./inventory.ts";
import { jobTreesOf } from "./job-trees.ts";
import type { SuspectNode } from "./suspect-node.ts";

export interface Problem {
  /** As an incident would be: Suspect until the problem has lasted long enough to be reported. */
  state: "Stuck" | "Suspect";
  /** When it counts as stuck. Infinite while there is too little evidence. */
  reportAt: number;
  finding: Finding;
  effects: NonNullable<Status["effects"]>;
  expected: ExpectedAction;
}

export interface Assessment {
  job: JobRef;
  state: JobState;
  optedOut: boolean;
  requeueMark?: RequeueMark;
  unseenKind: string | undefined;
  problem: Problem | undefined;
  /** Where its pods are. */
  nodes: string[];
}

/**
 * Takes the decision that an installation which enforces everywhere would take for each job, and applies none.
 *
 * @param crashes what the logs of some jobs say, by UID. For the others, their pods' statuses stand in.
 */
export async function assess(
  inventory: Inventory,
  policy: Policy,
  suspects: SuspectNode[] = [],
  crashes = new Map<string, Crash>(),
): Promise<Assessment[]> {
  const { cluster, links, now } = inventory;
  const installation = { cluster: "scan", home: "", policy, enforce: true };
  const nodeFacts = nodeFactsOf(inventory, suspects);
  const jobs: { assessment: Assessment; inputs: JobInputs | undefined }[] = [];
  for await (const tree of jobTreesOf(inventory)) {
    const { job, parents, pods } = tree;
    const namespace = await readNamespace(cluster, job.ref.namespace);
    const effective = effectivePolicy(installation, job, parents, namespace?.labels ?? {});
    const state = stateOf(tree);
    const optedOut = effective.mode === "off";
    const nodes = [...new Set(pods.flatMap((pod) => (pod.node && !hasEnded(pod) ? [pod.node] : [])))];
    const assessment = {
      job: job.ref,
      state,
      optedOut,
      requeueMark: job.requeueMark,
      unseenKind: tree.unseenOwner?.kind,
      problem: undefined,
      nodes,
    };

    const crash = crashes.get(job.ref.uid) ?? crashFromStatuses(pods, effective.settings.crashPatterns).crash;
    const isJudged = (state.is === "active" || state.is === "suspended") && !optedOut && !job.requeueMark;
    const snapshot = {
      ...tree,
      ...nodeFacts,
      crash,
      queueWorkload: isJudged ? await readQueueWorkload(links, tree) : undefined,
    };
    const empty = { ...NO_MEMORY, activity: inventory.quiet?.get(job.ref.uid) };
    const shouldRun = state.is === "active" || (suspendedIn(tree) && snapshot.queueWorkload?.admittedAt !== undefined);
    const memory = isJudged && shouldRun ? backdatedMemory(snapshot, empty, effective.settings, now) : undefined;
    const message = { cluster: "scan", job: job.ref, suspects: [], gone: [], longestRunSeconds: 0, sentAt: now };
    const inputs = memory && {
      ...{ now, installation, message, namespace, snapshot, policy: effective, contactSince: now },
      incident: { job: job.ref, status: { ...initialStatus(now), memory, crash } },
      answers: {},
    };
    jobs.push({ assessment, inputs });
  }

  // Whether a job is part of an outage depends on the problems of the others, so those are found first.
  const statistics = new ClusterStatistics(policy);
  const shared = jobs.flatMap(({ assessment: { job }, inputs }) => {
    const problem = inputs && sharedProblemOf(job.namespace, decideFrom(inputs).status, true);
    return problem ? { ...inputs, problem } : [];
  });
  for (const { message, problem } of shared) statistics.problemChanged(message.job.uid, problem, now);
  for (const { message, problem } of shared) message.outage = statistics.evidenceFor(problem, now);
  return Promise.all(
    jobs.map(async ({ assessment, inputs }) => {
      const problem = inputs && problemOf(inputs, assessment.unseenKind);
      if (!inputs || problem?.state !== "Stuck") return { ...assessment, problem };
      const finding = withWaitReason(problem.finding, await followWait(links, inputs.snapshot, problem.finding));
      return { ...assessment, problem: { ...problem, finding } };
    }),
  );
}

function nodeFactsOf({ nodes }: Inventory, suspects: SuspectNode[]): Pick<Snapshot, "nodes" | "allNodes"> {
  const facts: Snapshot["nodes"] = new Map([...nodes].map(([name, node]) => [name, { node, suspicion: undefined }]));
  for (const { name, message, idlePeers } of suspects)
    facts.set(name, { node: nodes.get(name), suspicion: { message, idlePeers, taintAwaited: false } });
  return { nodes: facts, allNodes: nodes.size > 0 ? [...nodes.values()] : undefined };
}

/** A scan has read all that it can, so every read has its answer from the start. It knows of no earlier check. */
function decideFrom(inputs: JobInputs): Decision {
  const { nodes, allNodes, events } = inputs.snapshot;
  const answers: Answers = {
    ...{ nodes, allNodes, events },
    // `assess` adds the reason afterwards.
    waitReason: { evidence: [] },
    control: UNUSED_LEASE,
    confirmedHang: inputs.incident.status.memory.activity,
    stillActive: true,
    queueWorkload: inputs.snapshot.queueWorkload,
    mayRequeue: true,
    kubelet: undefined,
    nodeIsSuspect: false,
    earlierAttempts: [],
    earlierRuns: [],
    crash: undefined,
    log: "",
  };
  const decision = decide({ ...inputs, answers });
  if ("needs" in decision) throw new Error(`A scan has no answer to the read "${decision.needs[0]?.what}".`);
  return decision;
}

function problemOf(inputs: JobInputs, unseenKind: string | undefined): Problem | undefined {
  const { plan, status } = decideFrom(inputs);
  const { finding, effects = [] } = status;
  if (!plan || !finding) return undefined;
  const state = status.state === "Stuck" ? "Stuck" : "Suspect";
  return { state, reportAt: reportAtOf(plan), finding, effects, expected: expectedActionOf(plan, inputs, unseenKind) };
}
