import { DAY, HOUR, MINUTE, SECOND } from "../../../shared/runtime/duration.ts";

/** A log-normal time. Two thirds of the draws are within a factor of `spread` of the median. */
export interface Spread {
  median: number;
  spread: number;
  atMost: number;
}

/**
 * All that the model assumes. A line that names no source is a guess at an ordinary shared GPU cluster.
 * How Kubernetes itself behaves, such as its back-offs, is in the file of each component.
 */
export const ASSUMED = {
  /** The two fixed pools have the trace's 400 nodes. `share` is of the work. The autoscaler adds the spot nodes. */
  pools: [
    { name: "packed", scheduler: "packs", nodes: 200, autoscaled: false, share: 50, mostPods: 8 },
    { name: "spread", scheduler: "spreads", nodes: 200, autoscaled: false, share: 40, mostPods: 8 },
    { name: "spot", scheduler: "packs", nodes: 60, autoscaled: true, share: 10, mostPods: 2 },
  ],
  gpusPerNode: 8,
  teams: 12,

  /** Pieces of work, each of which is submitted until it has no mistake. This keeps about 70% of the GPUs busy. */
  workPerDay: 700,
  /** Arrivals swing by this share around their mean in the course of a day. */
  dailySwing: 0.5,
  shapes: [
    { pods: 1, gpus: 1, share: 35 },
    { pods: 1, gpus: 2, share: 10 },
    { pods: 1, gpus: 4, share: 10 },
    { pods: 1, gpus: 8, share: 20 },
    { pods: 2, gpus: 8, share: 12 },
    { pods: 4, gpus: 8, share: 8 },
    { pods: 8, gpus: 8, share: 5 },
  ],
  duration: { median: 5 * HOUR, spread: 3, atMost: 3 * DAY },
  checkpointEvery: 30 * MINUTE,
  /** 6 is Kubernetes' default. A gang whose workers die together gets this many for each pod. */
  retries: [
    { count: 6, share: 70 },
    { count: 2, share: 10 },
    { count: 0, share: 20 },
  ],
  restartsOnFailure: 0.25,
  /** Of the jobs with `restartPolicy: Never`, those whose podFailurePolicy ignores an eviction. All spot jobs do. */
  ignoresDisruptions: 1 / 3,
  /** Of the gangs, those whose workers wait for a lost peer. In the others they crash. */
  elastic: 0.5,
  peerNoticesAfter: { median: 10 * SECOND, spread: 2, atMost: MINUTE },
  /** torchrun's default, for a gang that is not elastic. */
  rendezvousTimeout: 15 * MINUTE,
  /** Submissions with a tag of their own. The others use their team's image of the week. */
  freshImage: 0.4,
  pull: { median: MINUTE, spread: 2, atMost: 10 * MINUTE },
  imagesPerNode: 12,

  /**
   * The chance of a mistake in a first submission, and in each further one. So 29% of jobs fail by their own fault.
   * In Seren, Kalos, Philly and Helios 16% to 43% of GPU jobs fail, and in the first two 89% of those are not the
   * infrastructure's fault, with script errors the most frequent (InternLM/AcmeTrace).
   */
  mistake: { first: 0.2, again: 0.5 },
  mistakes: [
    { is: "exception", share: 55 },
    { is: "badKernel", share: 10 },
    { is: "outOfMemory", share: 15 },
    { is: "imageTypo", share: 9 },
    { is: "secretTypo", share: 5 },
    { is: "commandTypo", share: 5 },
    { is: "sharedDisk", share: 1 },
  ],
  bugStrikesAfter: { median: 40 * SECOND, spread: 4, atMost: 2 * HOUR },
  /** Of the bugs in a gang, those that strike one rank only. */
  bugInOneRank: 0.5,
  /** After a mistake can first show. The owner then deletes the job, whatever its state, and submits the next. */
  ownerReturnsAfter: { median: 30 * MINUTE, spread: 3, atMost: 16 * HOUR },

  /** Of the sound jobs, those that are submitted before something that they need is there. */
  late: [
    { is: "image", share: 2 },
    { is: "secret", share: 1 },
    { is: "dataset", share: 1 },
    { is: "nothing", share: 96 },
  ],
  lateBy: { median: 5 * MINUTE, spread: 2.5, atMost: 2 * HOUR },
  registryOutage: { every: 10 * DAY, lasts: { median: 40 * MINUTE, spread: 2, atMost: 4 * HOUR } },

  /** The trace is played from this day. The months that follow are near its yearly mean. */
  traceStartsAt: 120 * DAY,
  /** How long a broken node stays in service before its operators drain it. No health agent runs. */
  drainedAfter: HOUR,
  /** How long a program lives on a node that makes programs crash. */
  crashesAfter: 30 * SECOND,

  /** For each node, with no drain. */
  rebootEvery: 365 * DAY,
  rebootTakes: 4 * MINUTE,
  /** Each day a share of the nodes is cordoned, and after `notice` drained and rebooted, one after another. */
  upgrade: { every: 30 * DAY, notice: 6 * HOUR, apart: 5 * MINUTE },
  /** Of the boots, those after which a node offers its GPUs before its driver is loaded. */
  coldDriver: 0.2,
  warmUp: { median: 90 * SECOND, spread: 2, atMost: 10 * MINUTE },
  autoscaler: { joinsAfter: 3 * MINUTE, removesAfter: 10 * MINUTE },
  /** For each spot node. */
  reclaim: { every: 2 * DAY, notice: 2 * MINUTE },

  stopTakes: 10 * SECOND,
  finishedJobsStay: HOUR,
  unstickRestartsEvery: DAY,
} as const;

export type Pool = (typeof ASSUMED.pools)[number];
