import type { Pod } from "../../kubernetes/objects/pod.ts";
import { isLive } from "../../kubernetes/objects/pod-facts.ts";
import { type Cause, stopsJob } from "../causes.ts";
import { type Facts, memoize } from "../facts.ts";
import type { Chosen, Rule } from "./rule.ts";

const FINISHED: Cause[] = ["WorkFinished", "PodsOutliveJob", "SidecarBlocksCompletion", "OperatorSidecarLingers"];

const hasSucceeded = ({ symptom }: Chosen) => FINISHED.includes(symptom.cause) && !symptom.culprit?.exitCode;

export const finishedWork: Rule<Chosen> = {
  name: "finishedWork",
  summary: "unstick never fails or requeues a job whose work has succeeded, whatever the policy says.",
  isEvidence: true,
  check: (problem) => (hasSucceeded(problem) ? { why: "the job's work is done, so it is not failed" } : undefined),
};

export const refusedByNode: Rule<Chosen> = {
  name: "refusedByNode",
  summary:
    "unstick never fails a job because a kubelet refuses its pods. If it cannot requeue the job, it only reports it.",
  check: ({ symptom, action }) =>
    action === "fail" && symptom.type === "crash" && symptom.neverStarts && symptom.lastPod?.disrupted
      ? { why: "the job is not to blame for pods that a node refuses" }
      : undefined,
};

/** The problem costs the job one pod, which unstick cannot replace. */
const losesPod = (problem: Chosen) =>
  stopsJob(problem.action) && problem.symptom.type !== "job" && !hasSucceeded(problem);

const survivesAllLosses = memoize((all: Chosen[], { job, parts, pods }: Facts) => {
  const losses = all.filter(losesPod);
  const names = new Set(losses.map(({ symptom }) => symptom.culprit?.name));
  const isLost = (pod: Pod) => names.has(pod.meta.name);
  // Where one pod after another dies, the newest pod is no survivor.
  const looping = new Set(losses.flatMap(({ symptom }) => (symptom.type === "crash" && symptom.replica) || []));
  const isNext = (pod: Pod) => isLive(pod) && looping.has(job.kind.replicaOf(pod).replica);
  const remaining = pods.filter((pod) => !isLost(pod) && !isNext(pod) && (isLive(pod) || pod.phase === "Succeeded"));
  // A refused pod only slows a job down if its pods are independent and others still work.
  const merelySlowed = !job.gang && remaining.some(isLive) && losses.every(({ symptom }) => symptom.type === "refusal");
  return merelySlowed || job.tolerates(pods.filter(isLost), remaining, parts);
});

export const toleratedLoss: Rule<Chosen> = {
  name: "toleratedLoss",
  summary:
    "The job can go on without all its stuck pods, by an elastic minimum, `minAvailable` or limits per index. unstick only reports it.",
  isEvidence: true,
  check: (problem, facts, all) =>
    losesPod(problem) && survivesAllLosses(all, facts) ? { why: "the job can go on without this pod" } : undefined,
};
