import QuickLRU from "quick-lru";
import type { FailedWork, NodeFacts, Success } from "../../../events/node.ts";
import { type Inquiry, mayCount, rulesOutOutage } from "../../../shared/classifier/nodes/blame.ts";
import { crashKindOn, kindOf, type PodFailure } from "../../../shared/classifier/nodes/pod-failure.ts";
import { HOUR } from "../../../shared/runtime/duration.ts";
import { groupBy } from "../../../shared/runtime/group-by.ts";

/** One pod on one node. */
export type Attempt = Omit<Success, "isPull" | "at" | "succeeded">;

interface Failure extends Attempt, PodFailure, Pick<FailedWork, "since" | "lastAt" | "crashKind"> {
  /** By the UID of each pod that has failed this way. */
  byPod: Map<string, { restarts: number; failing: boolean }>;
}

const STEPS = ["mount", "sandbox", "pull", "container", "crash"];
const STARTS_KEPT = 8;
/** Failing jobs on each node, and successes of each job. */
const KEPT = 14;
/** A node is compared with 7 others at most, since 7 that work outnumber 3 that fail twice over. */
const [MAX_WORKING, MAX_FAILING] = [7, 3];

/** The latest successes and failures on each node. A failure is forgotten an hour after it ends. */
export class NodeHistory {
  readonly #onNode = new Map<string, Success[]>();
  readonly #ofJob = new QuickLRU<string, Success[]>({ maxSize: 5000 });
  /** Each failure is here under its node's name, its job's UID and its kind. */
  readonly #failures = new Map<string, Set<Failure>>();

  failuresOf(key: string): Failure[] {
    return [...(this.#failures.get(key) ?? [])];
  }

  succeeded(success: Success, hasPeers: boolean): void {
    const { node, job, role, isPull } = success;
    const onNode = [success, ...(this.#onNode.get(node) ?? [])].sort((a, b) => b.at - a.at);
    this.#onNode.set(node, onNode.slice(0, STARTS_KEPT));
    const ofJob = this.#ofJob
      .get(job.uid)
      ?.filter((old) => old.node !== node || old.isPull !== isPull || old.role !== role);
    if (hasPeers || this.#failures.has(job.uid)) this.#ofJob.set(job.uid, [success, ...(ofJob ?? [])].slice(0, KEPT));
  }

  failed(attempt: Attempt, how: PodFailure, at: number): void {
    const { node, job, pod } = attempt;
    this.reached(node, pod.uid, how.step, at);
    // A pod that crashes did not work.
    for (const list of how.step === "crash" ? [this.#onNode.get(node), this.#ofJob.get(job.uid)] : [])
      list?.splice(0, KEPT, ...list.filter((success) => success.isPull || success.pod.uid !== pod.uid));
    const onNode = this.failuresOf(node);
    const known = onNode.find((old) => old.job.uid === job.uid && kindOf(old) === kindOf(how));
    const failure: Failure = known ?? { ...attempt, ...how, since: at, lastAt: at, byPod: new Map() };
    // One failed run shows in several statuses.
    const isNews = how.ranMs === undefined || failure.byPod.get(pod.uid)?.restarts !== how.restarts;
    if (isNews && at >= failure.lastAt) Object.assign(failure, attempt, how, { lastAt: at });
    if (failure.byPod.size < 100) failure.byPod.set(pod.uid, { restarts: how.restarts, failing: true });
    Object.assign(failure, { since: Math.min(failure.since, at), endedAt: undefined });
    for (const key of keysOf(failure)) this.#failures.set(key, (this.#failures.get(key) ?? new Set()).add(failure));
    if (!known && onNode[0] && onNode.length >= KEPT) this.#remove(onNode[0]);
  }

  /** A pod has got as far as this step, so its failures at earlier steps have passed. */
  reached(node: string, podUid: string, step: string, at: number): void {
    for (const failure of this.failuresOf(node).filter(({ byPod }) => byPod.has(podUid))) {
      Object.assign(failure.byPod.get(podUid) ?? {}, { failing: false });
      if (STEPS.indexOf(failure.step) < STEPS.indexOf(step)) this.#remove(failure);
      else if (![...failure.byPod.values()].some(({ failing }) => failing)) failure.endedAt ??= at;
    }
  }

  ended(node: string, jobUid: string, podUid: string, succeeded: boolean, at: number): void {
    this.reached(node, podUid, "", at);
    for (const success of [...(this.#onNode.get(node) ?? []), ...(this.#ofJob.get(jobUid) ?? [])])
      if (success.pod.uid === podUid && !success.isPull) Object.assign(success, { endedAt: at, succeeded });
  }

  crashExplained(jobUid: string, crash: Parameters<typeof crashKindOn>[1]): void {
    for (const failure of this.failuresOf(jobUid)) failure.crashKind = crashKindOn(failure, crash);
  }

  forget(node: string): void {
    this.#onNode.delete(node);
    for (const failure of this.failuresOf(node)) this.#remove(failure);
  }

  /** A node's failures and successes, and the successes on other nodes that bear on them. */
  factsOn(inquiry: Inquiry): Pick<NodeFacts, "failures" | "successes"> {
    const { name, now } = inquiry;
    for (const failure of this.failuresOf(name)) if (now - (failure.endedAt ?? now) > HOUR) this.#remove(failure);
    const failures = this.failuresOf(name).map((failure) => {
      const { byPod, ...facts } = failure;
      const restarts = [...byPod.values()].reduce((sum, pod) => sum + pod.restarts, 0);
      const [job = 0, kind = 0] = [facts.job.uid, kindOf(facts)].map((key) => this.#otherNodes(key, failure, inquiry));
      return { ...facts, pods: byPod.size, restarts, otherNodes: { job, kind } };
    });
    const successes = [this.#onNode.get(name), ...failures.map(({ job }) => this.#ofJob.get(job.uid))];
    const rare = failures.filter((failure) => mayCount(failure) && failure.otherNodes.kind <= MAX_FAILING);
    for (const ofKind of groupBy(rare, kindOf).values()) {
      const found: Success[] = [];
      for (const [node, onNode] of this.#onNode) {
        const proof = node !== name && onNode.find((success) => rulesOutOutage(success, ofKind, inquiry));
        if (proof && found.push(proof) === MAX_WORKING) break;
      }
      successes.push(found);
    }
    return { failures, successes: [...new Set(successes.flatMap((list) => list ?? []))] };
  }

  #otherNodes(key: string, failure: Failure, { grace, now }: Inquiry): number {
    const nodes = new Set([failure.node]);
    for (const other of this.#failures.get(key) ?? []) {
      const isAlike = kindOf(other) === kindOf(failure) && (other.endedAt ?? now) >= failure.since - grace;
      if (isAlike && mayCount(other) && nodes.add(other.node).size > MAX_FAILING + 1) break;
    }
    return nodes.size - 1;
  }

  #remove(failure: Failure): void {
    for (const key of keysOf(failure))
      if (this.#failures.get(key)?.delete(failure) && this.#failures.get(key)?.size === 0) this.#failures.delete(key);
  }
}

const keysOf = (failure: Failure) => [failure.node, failure.job.uid, kindOf(failure)];
