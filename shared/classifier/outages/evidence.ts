import type { Contrast } from "../../../events/change.ts";
import type { Policy } from "../../policy/schema.ts";
import { MINUTE } from "../../runtime/duration.ts";

/** Things that have happened, each at one time. */
export interface Timeline {
  /** How many were after `from`, and by `to`. */
  between(from: number, to: number): number;
  /** The distinct moments among those, in order. */
  moments(from: number, to: number): number[];
}

/** What went on around one job's problem. */
export interface Crowd {
  /** Other images, objects or nodes that got into the same problem, and have not got out of it. */
  failures: Timeline;
  /** Jobs that got past the step at which it fails. */
  successes: Timeline;
  /** For a pull: those of them whose image was new to its node, so that the registry must have served it. */
  proofs: Timeline | undefined;
  /** For the pull of an image that some node has pulled before, and so is no typo: the failures of such images. */
  relapses: Timeline | undefined;
  /** The error may pass, and names a webhook or a driver, which the jobs that start may not need at all. */
  blamesService: boolean;
  watchedSince: number;
}

/** The usual rate is taken from up to this many windows. */
export const HISTORY = 36;

/** How many windows a burst is held for while other jobs start, where their starting proves nothing about it. */
const LONGEST_DOUBT = 6;

const longestWait = (window: number) => Math.min(0.8 * window, 8 * MINUTE);

/**
 * Whether a problem that began at `since` is the job's own, going by how similar jobs do. Undefined if it may be an outage,
 * for all that these counts can tell.
 */
export function contrastOf(crowd: Crowd, since: number, window: number, now: number): Contrast["is"] | undefined {
  const { failures, successes, proofs, relapses, blamesService } = crowd;
  const from = Math.max(since, now - window);
  const failed = failures.between(from, now);
  if (proofs && proofs.between(from, now) >= Math.max(1, failed)) return "ownFault";

  // Jobs go on starting from nodes' caches while a registry is down, and a few shared images never make a burst.
  if (relapses && proofs && proofs.between(since - HISTORY * window, since) >= 3) {
    const wait = relapses.between(since - window, now) > 1 ? LONGEST_DOUBT * window : longestWait(window);
    return now < since + wait ? "noTypo" : undefined;
  }

  const fellSilent = [successes, proofs].some(
    (steady) => steady && now < expectedBy(steady, crowd, since, window, now),
  );
  const isBurst =
    isFarAboveUsual(crowd, since, window) && (proofs || blamesService || now - since < LONGEST_DOUBT * window);
  if (fellSilent) return isBurst ? undefined : "tooEarly";
  return !isBurst && 3 * successes.between(from, now) >= Math.max(1, failed) ? "ownFault" : undefined;
}

/** The usual rate is that of the quietest third of the windows before, so that a long outage does not become it. */
function isFarAboveUsual({ failures, blamesService, watchedSince }: Crowd, since: number, window: number): boolean {
  const inWindowTo = (end: number) => failures.between(end - window, end);
  const windows = Math.max(0, Math.min(HISTORY, Math.floor((since - watchedSince) / window) - 1));
  const past = Array.from({ length: windows }, (_, back) => inWindowTo(since - (back + 1) * window));
  const usual = past.sort((a, b) => a - b)[Math.floor(windows / 3)] ?? 0;
  const peak = Math.max(...[0, 0.5, 1].map((ahead) => inWindowTo(since + ahead * window)));
  // A service may be needed by just a few namespaces or nodes, and each counts once.
  return peak > usual + 3 * Math.sqrt(usual) + (blamesService ? 2 : 4);
}

/**
 * The first victims of an outage are too few to be told from typos by counting. But where successes came steadily
 * until the problem began, the next one is worth waiting for. This is until when, or zero.
 */
function expectedBy(steady: Timeline, { failures }: Crowd, since: number, window: number, now: number): number {
  const moments = steady.moments(since - 3 * window, since);
  const [first = 0, last = 0] = [moments[0], moments.at(-1)];
  const patience = (5 * (last - first)) / (moments.length - 1);
  if (moments.length < 4 || since - last > patience || steady.between(since, now) > 0) return 0;
  const latestFailure = failures.moments(since, now).at(-1) ?? since;
  return Math.min(since + longestWait(window), latestFailure + patience);
}

/** How many jobs make an outage where a mistake is an unlikely explanation. */
export const fewestJobs = ({ jobs }: Policy["outage"]) => Math.max(2, Math.ceil(jobs / 2));
