import { DAY } from "../../../shared/runtime/duration.ts";
import { ASSUMED, type Pool } from "./assumptions.ts";
import { START } from "./clock.ts";
import { Dice } from "./dice.ts";

export type Mistake = (typeof ASSUMED.mistakes)[number]["is"];
export type Bug = Extract<Mistake, "exception" | "badKernel" | "outOfMemory">;

export const isBug = (mistake: Mistake | undefined): mistake is Bug =>
  mistake === "exception" || mistake === "badKernel" || mistake === "outOfMemory";

/** One Job as its owner submits it, with all that is wrong with it. */
export interface Submission {
  name: string;
  team: string;
  at: number;
  pool: Pool;
  pods: number;
  /** For each pod. */
  gpus: number;
  image: string;
  backoffLimit: number;
  restartPolicy: "Never" | "OnFailure";
  ignoresDisruptions: boolean;
  elastic: boolean;
  /** How long it must work until it is done, or until its bug strikes. */
  work: number;
  /** Absent in a sound job. `rank` is absent if a bug strikes every rank. */
  mistake?: { is: Mistake; rank?: number; deletedAt: number };
  late?: { is: "image" | "secret" | "dataset"; until: number };
}

/** Nothing here depends on what becomes of a job, so every arm gets the same submissions. */
export function workload(seed: number, days: number): Submission[] {
  const dice = new Dice(seed, "arrivals");
  const peak = 1 + ASSUMED.dailySwing;
  const load = (at: number) => 1 - ASSUMED.dailySwing * Math.cos((2 * Math.PI * (at - START)) / DAY);
  const arrivals: number[] = [];
  for (const at of dice.moments(DAY / ASSUMED.workPerDay / peak, START, START + days * DAY))
    if (dice.chance(load(at) / peak)) arrivals.push(at);
  return arrivals.flatMap((at, number) => [...submissionsOf(`job-${number}`, at, new Dice(seed, "work", number))]);
}

/** One piece of work: any tries with a mistake, and then the sound one. */
function* submissionsOf(work: string, firstAt: number, dice: Dice): Generator<Submission> {
  const template = templateOf(dice);
  const repository = `registry.example.com/${template.team}/train`;
  const imageOfTheWeek = `${repository}:week-${Math.floor((firstAt - START) / (7 * DAY))}`;
  const buildsImages = dice.chance(ASSUMED.freshImage);
  for (let attempt = 1, at = firstAt; ; attempt++) {
    const name = `${work}-v${attempt}`;
    const ownImage = `${repository}:${name}`;
    const job = { ...template, name, at, image: buildsImages ? ownImage : imageOfTheWeek };
    if (!dice.chance(attempt === 1 ? ASSUMED.mistake.first : ASSUMED.mistake.again)) {
      const { is } = dice.pick(ASSUMED.late);
      const late = is === "nothing" ? undefined : { is, until: at + dice.time(ASSUMED.lateBy) };
      yield { ...job, late, image: is === "image" ? ownImage : job.image };
      return;
    }
    const drawn = dice.pick(ASSUMED.mistakes).is;
    const is = drawn === "sharedDisk" && job.pods === 1 ? "exception" : drawn;
    const showsAfter = isBug(is) ? dice.time(ASSUMED.bugStrikesAfter) : 0;
    const rank = dice.chance(ASSUMED.bugInOneRank) ? dice.below(job.pods) : undefined;
    at += showsAfter + dice.time(ASSUMED.ownerReturnsAfter);
    yield {
      ...job,
      image: is === "imageTypo" ? `${ownImage}x` : job.image,
      work: showsAfter || job.work,
      mistake: { is, rank, deletedAt: at },
    };
  }
}

function templateOf(dice: Dice): Omit<Submission, "name" | "at" | "image"> {
  const pool = dice.pick(ASSUMED.pools);
  const shape = dice.pick(ASSUMED.shapes);
  const pods = Math.min(shape.pods, pool.mostPods);
  const elastic = pods > 1 && dice.chance(ASSUMED.elastic);
  // The API server takes a podFailurePolicy only with restartPolicy: Never.
  const restartsInPlace = !pool.autoscaled && dice.chance(ASSUMED.restartsOnFailure);
  return {
    team: `team-${dice.below(ASSUMED.teams)}`,
    pool,
    pods,
    gpus: shape.gpus,
    elastic,
    backoffLimit: dice.pick(ASSUMED.retries).count * (elastic ? 1 : pods),
    restartPolicy: restartsInPlace ? "OnFailure" : "Never",
    ignoresDisruptions: pool.autoscaled || (!restartsInPlace && dice.chance(ASSUMED.ignoresDisruptions)),
    work: dice.time(ASSUMED.duration),
  };
}
