import { MINUTE } from "../../../shared/runtime/duration.ts";
import { groupBy } from "../../../shared/runtime/group-by.ts";
import type { Period, Played } from "./play.ts";
import type { Fault, Job } from "./state.ts";

/** A verdict that comes this soon after a node was mended still rests on a real fault. */
const JUST_MENDED = 10 * MINUTE;

/** A job that completes sooner or later under Kubernetes alone, unless a fault ends it. */
const isSound = ({ spec }: Job) => !spec.mistake;
const isLost = (job: Job) => isSound(job) && job.outcome !== "completed";

/** When unstick gives up by default: on what is missing, after its grace and `patience`. */
const GIVES_UP_AFTER = 33 * MINUTE;
const outlastsPatience = ({ spec: { late, at } }: Job) =>
  late !== undefined && late.is !== "dataset" && late.until - at > GIVES_UP_AFTER;

export type Score = ReturnType<typeof score>;

/** docs/development/benchmarks.md defines each figure. `alone` is the same scenario without unstick. */
export function score({ world, suspicions, taints }: Played, alone: Played) {
  const jobs = [...world.jobs.values()];
  const { faults, lost } = world.ledger;
  const lostJobs = jobs.filter(isLost);
  const wronglyFailed = lostJobs.filter(
    ({ outcome, spec }) => outcome === "failed by unstick" && alone.world.jobs.get(spec.name)?.outcome === "completed",
  );
  const wasSound = ({ node, from }: Period) =>
    !faults.some((fault) => fault.node === node && fault.from <= from && from < fault.until + JUST_MENDED);
  const isUnnamed = (fault: Fault) =>
    !suspicions.some(
      ({ node, from, until }) => node === fault.node && from < fault.until + JUST_MENDED && until > fault.from,
    );
  const harmful = faults.filter(({ harmed }) => harmed.size >= 2);
  const fatal = faults.filter(
    ({ harmed }) => [...harmed].filter((job) => isLost(job) && job.setback === "bad node").length >= 2,
  );
  return {
    jobs: jobs.length,
    soundJobs: jobs.filter(isSound).length,
    lostJobs: lostJobs.length,
    lostWithRetries: lostJobs.filter(({ spec }) => spec.backoffLimit > 0).length,
    lostJobsBy: groupBy(lostJobs, ({ outcome, setback }) => (outcome && setback) ?? "other"),
    wronglyFailed: wronglyFailed.filter((job) => !outlastsPatience(job)).length,
    givenUp: wronglyFailed.filter(outlastsPatience).length,
    gpuHours: [...lost.values()].reduce((sum, hours) => sum + hours, 0),
    gpuHoursBy: lost,
    badNodes: faults.length,
    soundNodesNamed: suspicions.filter(wasSound).length,
    soundNodesTainted: taints.filter(wasSound).length,
    harmful: { all: harmful.length, unnamed: harmful.filter(isUnnamed).length },
    fatal: { all: fatal.length, unnamed: fatal.filter(isUnnamed).length },
  };
}
