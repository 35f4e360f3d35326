import type { FailedWork, JobFailure, NodeFacts, Success } from "../../../events/node.ts";
import { clockOf } from "../../kubernetes/objects/meta.ts";
import type { Node } from "../../kubernetes/objects/node.ts";
import { MINUTE, SECOND } from "../../runtime/duration.ts";
import { groupBy } from "../../runtime/group-by.ts";
import { isoOf } from "../../runtime/instant.ts";
import { describeCause } from "../causes.ts";
import { agentReports } from "./health-agents.ts";
import { isLocal, kindOf, namesNode, pullSource } from "./pod-failure.ts";

/** `node` is undefined where it cannot be read. `grace` is that of class `node`. */
export type Inquiry = { name: string; node: Node | undefined; grace: number; clearedAt: number; now: number };
export type Judgement = ReturnType<typeof judgeNode>[number];

export const blames = ({ conditions }: Judgement) => conditions.every(({ holds }) => holds);

/** Judges each kind of failure on a node by itself. The node is suspect if all three conditions hold for one. */
export function judgeNode({ failures, successes, clusterSince }: NodeFacts, inquiry: Inquiry) {
  const { name, node, grace, clearedAt } = inquiry;
  // Nodes that came up with the cluster had equal time to warm up, so their early failures count after the grace.
  const warmAt = upSince(node) > clusterSince + MINUTE ? upSince(node) + grace : 0;
  const counts = (one: FailedWork) => lastFailed(one, inquiry) > warmAt && seenUntil(one, inquiry) > clearedAt;
  const here = successes.filter((success) => success.node === name);
  const elsewhere = successes.filter((success) => success.node !== name);
  return [...groupBy(failures.filter(mayCount).filter(counts), kindOf).values()].flatMap((all) => {
    const { open, onset, condition: nothingWorks } = nothingLikeItWorks(all, here, inquiry);
    const [first] = open;
    if (!first) return [];
    const since = Math.max(clearedAt, onset);
    const { jobs, condition: notTheJobs } = isNotTheJobs(first, open, elsewhere, inquiry);
    const who = jobs.length > 1 ? `${jobs.length} jobs fail` : "a job fails";
    const message = `${who} on this node and not on others: ${first.detail}`;
    const hint = namesNode(first) ? describeCause(first.cause).hint : GENERAL_HINT;
    const conditions = [isCurrent(open, since, inquiry), notTheJobs, nothingWorks];
    return { cause: first.cause, message, hint, since, jobs, conditions, evidence: node ? agentReports(node) : [] };
  });
}

/** A rate limit is no broken node. Nor is a crash that the log puts down to a bug, memory, a service or a lost peer. */
export const mayCount = ({ cause, crashKind = "unclear" }: Pick<FailedWork, "cause" | "crashKind">) =>
  cause !== "RegistryRateLimited" && (crashKind === "node" || crashKind === "unclear");

const GENERAL_HINT = "Cordon the node, and check its devices, runtime and network.";
export const upSince = (node: Node | undefined) => Math.max(node?.createdAt ?? 0, node?.readyChangedAt ?? 0);
/** What happens within this time is one event. A minute by default. */
const moment = ({ grace }: Inquiry) => grace / 5;
const count = <T>(items: T[], keyOf: (item: T) => string) => new Set(items.map(keyOf)).size;
const list = <T>(items: T[], nameOf: (item: T) => string) => [...new Set(items.map(nameOf))].slice(0, 4).join(", ");
const jobOf = ({ job }: FailedWork | Success) => `${job.namespace}/${job.name}`;
const nodeOf = ({ node }: Success) => node;

/** After a mount, a sandbox or a pull has failed, silence may mean that a retry worked and a long pull goes on. */
const seenUntil = ({ step, lastAt, endedAt }: FailedWork, { now, grace }: Inquiry) =>
  Math.min(endedAt ?? now, step === "container" || step === "crash" ? now : lastAt + grace / 2);

/** The kubelet tries to create a container every few seconds. Between other retries it backs off for minutes. */
const lastFailed = (failure: FailedWork, inquiry: Inquiry) =>
  failure.step === "container" && failure.ranMs === undefined ? seenUntil(failure, inquiry) : failure.lastAt;

function isCurrent(failures: FailedWork[], since: number, inquiry: Inquiry) {
  const { node, grace, now } = inquiry;
  const answer = (holds: boolean, evidence: string) => ({ name: "The fault is current", holds, evidence });
  if (node?.silent || now < upSince(node) + grace) return answer(false, "The node is silent, or has just come up.");
  if (!node && failures.length < 2) return answer(false, "One job is too few on a node whose age is unknown.");
  // The kubelet retries a waiting pod for free. Each failed run spends one of the job's retries, so runs count sooner.
  const runs = failures.filter(({ ranMs, lastAt }) => ranMs !== undefined && lastAt >= since);
  // A kubelet refuses a whole burst of pods, as NodeFault, while its device plugin restarts.
  const isCostly = ({ restarts, pods, cause }: FailedWork) => restarts >= 3 || (pods >= 3 && cause !== "NodeFault");
  const cameAgain = runs.some((run) => run.lastAt - since >= moment(inquiry) || isCostly(run));
  const until = Math.max(...failures.map((failure) => seenUntil(failure, inquiry)));
  const pods = failures.reduce((sum, failure) => sum + failure.pods, 0);
  const evidence = `${pods} ${pods > 1 ? "pods" : "pod"} failed here from ${clockOf(since)} to ${clockOf(until)}.`;
  return answer(cameAgain || until - since >= grace, evidence);
}

/** A pod of the same job did what the failed pod could not. A start from a cached image is no pull. */
const isSameWork = ({ job, isPull, image, role }: Success, failure: FailedWork) =>
  job.uid === failure.job.uid && (failure.step === "pull" ? isPull && image === failure.image : role === failure.role);

/** Whether a success needed the same things of its node as the step that failed. */
function isSimilar(success: Success, failure: FailedWork): boolean {
  if (failure.step === "mount" && !isLocal(failure)) return isSameWork(success, failure);
  if (failure.step !== "pull") return !success.isPull && (success.gpus > 0 || failure.gpus === 0);
  return success.isPull && pullSource(failure, success.image) === pullSource(failure, failure.image);
}

/** A pod that was deleted seconds after its start did not run. */
const hasRun = ({ at, endedAt, succeeded }: Success, forMs: number, { now }: Inquiry) =>
  succeeded || (endedAt === undefined ? now - at >= forMs : endedAt - at >= Math.max(MINUTE, forMs));

/** Where a shared service may be down, only a success that came while pods were failing here says otherwise. */
export function rulesOutOutage(success: Success, failures: FailedWork[], inquiry: Inquiry): boolean {
  const similar = failures.filter((failure) => isSimilar(success, failure));
  if (failures[0]?.step === "crash") return similar.some(({ image }) => image === success.image);
  const began = (one: FailedWork) => success.begunAt >= one.since - (isSameWork(success, one) ? 2 * MINUTE : 0);
  const failedLater = (one: FailedWork) => lastFailed(one, inquiry) > success.at + moment(inquiry);
  return similar.some(isLocal) || (similar.some(began) && failures.some(failedLater));
}

function isNotTheJobs(first: FailedWork, failures: FailedWork[], elsewhere: Success[], inquiry: Inquiry) {
  const { step, otherNodes } = first;
  const outlives = ({ ranMs = 0 }: FailedWork) => (step === "crash" ? Math.max(MINUTE, 2 * ranMs) : 0);
  const ownRuns = (one: FailedWork) => elsewhere.filter((s) => isSameWork(s, one) && hasRun(s, outlives(one), inquiry));
  const similar = elsewhere.filter((s) => rulesOutOutage(s, failures, inquiry) && hasRun(s, outlives(first), inquiry));
  const noOutage = count(similar, nodeOf) > 2 * otherNodes.kind || (isLocal(first) && otherNodes.kind === 0);
  const isExplained = ({ crashKind }: FailedWork) => step !== "crash" || crashKind === "node";

  const moved = failures.filter((one) => count(ownRuns(one), nodeOf) > 2 * one.otherNodes.job);
  // One team's bug can kill one rank of each gang. Its jobs count apart only if that very rank then ran elsewhere.
  const reran = (one: FailedWork) => ownRuns(one).some((s) => s.replica === one.replica && s.begunAt > one.since);
  const ranElsewhere =
    (moved.some(isExplained) && (noOutage || isLocal(first) || step === "crash")) ||
    (step === "crash" && count(moved, (one) => (reran(one) ? one.job.uid : one.job.namespace)) >= 3);

  const owners = (some: FailedWork[]) => count(some, ({ job }) => (isLocal(first) ? job.uid : job.namespace));
  const ofSoundImages = failures.filter((one) => elsewhere.some(({ image }) => image === one.image));
  const isOneImage = ofSoundImages.length === 0 && count(failures, ({ image }) => image) === 1;
  const mayBeTheImage = isOneImage && (step === "container" || isLocal(first));
  const unrelated =
    noOutage && !mayBeTheImage && (owners(failures.filter(isExplained)) >= 2 || owners(ofSoundImages) >= 4);

  // One rank's crash takes the others down. Any other failure that the job has elsewhere too is not this node's.
  const mayBeOnlyHere = step === "crash" || (otherNodes.job === 0 && (step !== "pull" || isLocal(first)));
  const [report] = inquiry.node && mayBeOnlyHere ? agentReports(inquiry.node) : [];
  const meanwhile = similar.length > 0 ? `, while similar pods work on ${list(similar, nodeOf)}` : "";
  const proofs = [
    ranElsewhere && `The same work ran elsewhere: ${list(moved, jobOf)} on ${list(moved.flatMap(ownRuns), nodeOf)}.`,
    unrelated && `Unrelated jobs fail here in the same way: ${list(failures, jobOf)}${meanwhile}.`,
    report && `A health agent agrees: ${report}.`,
  ].filter(Boolean);
  const jobs = failures.map((one): JobFailure => {
    const { job, pod, pods, image, cause, detail, since, endedAt } = one;
    const worksElsewhere = ownRuns(one).length > 0 ? "job" : similar.length > 0 ? "similar" : "none";
    return { job, pod, pods, image, step, cause, detail, since: isoOf(since), ongoing: !endedAt, worksElsewhere };
  });
  const evidence = proofs.join(" ") || "Nothing shows that another node would do better.";
  return { jobs, condition: { name: "It is not the job's", holds: proofs.length > 0, evidence } };
}

/** Also gives the failures to judge, those that no similar pod has worked beside or after, and when they began. */
function nothingLikeItWorks(failures: FailedWork[], here: Success[], inquiry: Inquiry) {
  const outlives = ({ step, ranMs = 0 }: FailedWork, s: Success) =>
    step !== "crash" || hasRun(s, ranMs + 10 * SECOND, inquiry);
  const lastWorked = (one: FailedWork) =>
    Math.max(0, ...here.filter((s) => isSimilar(s, one) && outlives(one, s)).map(({ at }) => at));
  const standing = failures.filter((one) => lastWorked(one) < one.begunAt - moment(inquiry));
  const holds = standing.length > 0;
  const open = holds ? standing : failures;
  const onset = Math.min(...open.map((one) => (one.since > lastWorked(one) ? one.since : one.begunAt)));
  const evidence = holds
    ? `No similar pod has worked here since ${clockOf(onset)}.`
    : `A similar pod worked here at ${clockOf(Math.max(...open.map(lastWorked)))}.`;
  return { open, onset, condition: { name: "Nothing like it works here", holds, evidence } };
}

/** A pod that has run on a suspect node, once no failure of the incident's cause stands any more. */
export function proofOfRecovery(
  { successes }: NodeFacts,
  judgements: Judgement[],
  { cause, suspectedAt }: { cause: string; suspectedAt: number },
  inquiry: Inquiry,
): Success | undefined {
  if (judgements.some((one) => blames(one) || (one.cause === cause && one.conditions[2]?.holds))) return undefined;
  const later = successes.filter(({ node, at, isPull }) => node === inquiry.name && at > suspectedAt && !isPull);
  return later.find((success) => (success.gpus > 0 || !inquiry.node?.gpus) && hasRun(success, MINUTE, inquiry));
}
