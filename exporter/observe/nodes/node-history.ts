import type { JobRef } from "../../../events/envelope.ts";
import type { JobFailure } from "../../../events/node.ts";
import { namesNode } from "../../../shared/classifier/nodes/blame.ts";
import type { PodFailure } from "../../../shared/classifier/nodes/pod-failure.ts";
import { registryOf } from "../../../shared/classifier/outages/burst.ts";
import { HOUR, MINUTE, SECOND } from "../../../shared/runtime/duration.ts";
import { isoOf } from "../../../shared/runtime/instant.ts";

/** What the exporter knows of a pod as it starts or fails. */
export interface Attempt {
  job: JobRef;
  pod: { name: string; uid: string };
  role: string;
  node: string;
  image: string;
  gpus: number;
}

/** A full cluster keeps some 70,000 of these, so each holds only what is compared. */
interface Start extends Pick<Attempt, "role" | "node" | "image" | "gpus"> {
  namespace: string;
  jobUid: string;
  podUid: string;
  /** When its node took it up. It got its address soon after, however long its pull then took. */
  begunAt: number;
  at: number;
  /** Undefined while it runs. */
  ended: "well" | "badly" | undefined;
}

interface Failure extends Attempt, PodFailure {
  since: number;
  /** When the latest of its pods was first seen to fail. */
  at: number;
  pods: Set<string>;
  ongoing: boolean;
}

/** The share of jobs that fail, on each node that has had a job lately. */
interface Rates {
  shares: Map<string, number>;
  sum: number;
}

/** Failures older than this are forgotten, unless they go on. */
export const WINDOW = HOUR;
const STARTS_KEPT = 4;
const FAILURES_KEPT = 12;
const MAX_LIKENESSES = 20_000;

const jobKey = (jobUid: string, { role, image }: Pick<Attempt, "role" | "image">) => `${jobUid} ${role} ${image}`;

/** The last few starts and failures on each node: all that is needed to compare one node with the others. */
export class NodeHistory {
  readonly #starts = new Map<string, Start[]>();
  /** By node, and then by the UID of the job. */
  readonly failures = new Map<string, Map<string, Failure>>();
  /** The latest starts of one job, of one image, from one registry and of anything, each on a node of its own. */
  readonly #alike = new Map<string, Start[]>();
  /** Kept for a second, because in an outage every node asks for them. */
  #rates = { at: 0, byCauses: new Map<string, Rates>() };

  /** `hasPeers` is false for a job's only pod, which no other pod of the job will be compared with. */
  started(attempt: Attempt, begunAt: number, at: number, hasPeers: boolean): void {
    const { job, pod, role, node, gpus } = attempt;
    // Starts share one copy of their image's name.
    const image =
      this.#alike.get(attempt.image)?.find((start) => start.image === attempt.image)?.image ?? attempt.image;
    const start = {
      namespace: job.namespace,
      jobUid: job.uid,
      podUid: pod.uid,
      role,
      node,
      image,
      gpus,
      begunAt,
      at,
      ended: undefined,
    };
    const latest = (starts: Start[]) => [start, ...starts].sort((a, b) => b.at - a.at).slice(0, STARTS_KEPT);
    this.#starts.set(node, latest(this.#starts.get(node) ?? []));
    for (const key of ["", registryOf(image), image, ...(hasPeers ? [jobKey(job.uid, attempt)] : [])]) {
      const others = this.#alike.get(key)?.filter((other) => other.node !== node && other.ended !== "badly");
      this.#alike.delete(key);
      this.#alike.set(key, latest(others ?? []));
    }
    if (this.#alike.size > MAX_LIKENESSES)
      for (const key of [...this.#alike.keys()].slice(0, MAX_LIKENESSES / 4)) this.#alike.delete(key);
  }

  succeeded(node: string, podUid: string): void {
    this.#end(node, podUid, "well");
  }

  failed(attempt: Attempt, failure: PodFailure, ongoing: boolean, at: number): void {
    const { node, job, pod } = attempt;
    this.#end(node, pod.uid, "badly");
    const failures = this.failures.get(node) ?? new Map<string, Failure>();
    const earlier = failures.get(job.uid);
    const pods = earlier?.pods ?? new Set<string>();
    const again = earlier && pods.has(pod.uid);
    if (pods.size < 100) pods.add(pod.uid);
    failures.delete(job.uid);
    failures.set(job.uid, {
      ...attempt,
      ...failure,
      since: earlier?.since ?? at,
      at: again ? earlier.at : at,
      pods,
      ongoing,
    });
    const [oldest = ""] = failures.keys();
    if (failures.size > FAILURES_KEPT) failures.delete(oldest);
    this.failures.set(node, failures);
  }

  /** A pod that was failing has gone, or has got past its problem. */
  stopped(node: string, jobUid: string, podUid: string, mended: boolean): void {
    const failure = this.failures.get(node)?.get(jobUid);
    if (failure?.pod.uid !== podUid) return;
    failure.ongoing = false;
    if (mended && failure.step !== "crash") this.failures.get(node)?.delete(jobUid);
  }

  /** After a node is cleared, only what goes on counts, and only from now. */
  restart(node: string, now: number): void {
    for (const [uid, failure] of this.failures.get(node) ?? []) {
      if (failure.ongoing) Object.assign(failure, { since: now, pods: new Set([failure.pod.uid]) });
      else this.failures.get(node)?.delete(uid);
    }
  }

  forget(node: string): void {
    this.#starts.delete(node);
    this.failures.delete(node);
  }

  /** The failures that nothing has worked on the node since, each with what works elsewhere. */
  failuresOn(node: string, now: number): JobFailure[] {
    const failures = this.failures.get(node) ?? new Map<string, Failure>();
    for (const [uid, { at, ongoing }] of failures) if (!ongoing && now - at > WINDOW) failures.delete(uid);
    if (failures.size === 0) this.failures.delete(node);
    return [...failures.values()]
      .filter((failure) => !this.#disproof(failure, now))
      .map((failure) => {
        const { job, pod, pods, image, step, cause, detail, since, ongoing } = failure;
        const worksElsewhere = this.#contrast(failure, now);
        return { job, pod, pods: pods.size, image, step, cause, detail, since: isoOf(since), ongoing, worksElsewhere };
      });
  }

  /** A pod that has started on the node after this time, and has run for a minute or succeeded. */
  workedSince(node: string, time: number, gpus: boolean, now: number): Start | undefined {
    return this.#starts
      .get(node)
      ?.find((start) => start.at > time && (start.gpus > 0 || !gpus) && hasWorked(start, MINUTE, now));
  }

  /** The share of jobs that fail for these causes on the other nodes. Each node counts once, however many it swallows. */
  usualRate(node: string, causes: Set<string>, now: number): number {
    if (now - this.#rates.at >= SECOND) this.#rates = { at: now, byCauses: new Map() };
    const key = [...causes].sort().join();
    const rates = this.#rates.byCauses.get(key) ?? this.#ratesOf(causes, now);
    this.#rates.byCauses.set(key, rates);
    const { shares, sum } = rates;
    const others = shares.size - Number(shares.has(node));
    return others && Math.max(0, sum - (shares.get(node) ?? 0)) / others;
  }

  #ratesOf(causes: Set<string>, now: number): Rates {
    const isRecent = ({ at, ended }: Start) => ended !== "badly" && now - at < WINDOW;
    const shares = new Map<string, number>();
    let sum = 0;
    for (const [node, starts] of this.#starts) if (starts.some(isRecent)) shares.set(node, 0);
    for (const [node, failures] of this.failures) {
      const failed = [...failures.values()].filter(({ cause }) => causes.has(cause)).length;
      if (failed === 0) continue;
      const share = failed / (failed + (this.#starts.get(node)?.filter(isRecent).length ?? 0));
      shares.set(node, share);
      sum += share;
    }
    return { shares, sum };
  }

  #end(node: string, podUid: string, how: Start["ended"]): void {
    const start = this.#starts.get(node)?.find((other) => other.podUid === podUid);
    if (start) start.ended = how;
  }

  /** Something like it has worked on the same node since. One broken GPU of eight still names itself. */
  #disproof(failure: Failure, now: number): boolean {
    const { node, step, at, since, gpus, image, ongoing, ranMs } = failure;
    if (ongoing && namesNode(failure)) return false;
    return (this.#starts.get(node) ?? []).some(
      (start) =>
        (jobKey(start.jobUid, start) === jobKey(failure.job.uid, failure)
          ? start.at > since - MINUTE
          : start.at > at && (start.gpus > 0 || gpus === 0)) &&
        (step !== "pull" || start.image === image) &&
        hasWorked(start, step === "crash" ? outlives(ranMs) : 0, now),
    );
  }

  #contrast(failure: Failure, now: number): JobFailure["worksElsewhere"] {
    const { node, step, cause, image, since, ranMs, job } = failure;
    const worked = (key: string, after: number) =>
      this.#alike
        .get(key)
        ?.some(
          (start) =>
            start.node !== node &&
            (step === "sandbox" ? start.begunAt : start.at) >= after &&
            hasWorked(start, step === "crash" ? outlives(ranMs) : 0, now),
        );
    // What started before the problem began says nothing against an outage, unless the message blames the node.
    // Addresses may have run out in the whole subnet.
    const after = namesNode(failure) && cause !== "PodNetworkFailed" ? 0 : since;
    if (worked(jobKey(job.uid, failure), after - 2 * MINUTE)) return "job";
    const failsElsewhere = [...this.failures].some(([other, failures]) => other !== node && failures.has(job.uid));
    if (failsElsewhere || (step === "mount" && !namesNode(failure))) return "none";
    const ofThisImage = step === "crash" || cause === "ImageNotFound" || cause === "ImagePullDenied";
    const like = ofThisImage ? image : step === "pull" && !namesNode(failure) ? registryOf(image) : "";
    return worked(like, step === "crash" ? 0 : after) ? "similar" : "none";
  }
}

/** How long a program must run to be told from one that died after `ranMs`. */
const outlives = (ranMs: number) => 2 * ranMs + 10 * SECOND;

const hasWorked = ({ at, ended }: Start, forMs: number, now: number) =>
  ended === "well" || (!ended && now - at >= forMs);
