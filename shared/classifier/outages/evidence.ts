import type { OutageEvidence } from "../../../events/change.ts";
import type { Policy } from "../../policy/schema.ts";
import { HOUR, MINUTE } from "../../runtime/duration.ts";
import { groupBy } from "../../runtime/group-by.ts";
import { isoOf } from "../../runtime/instant.ts";
import { isPull, type SharedProblem } from "./shared-problem.ts";

type Limits = Policy["outage"];

/** What has worked. `scan` knows of nothing. */
export interface Successes {
  /** In order: when the registry served a pull, or for any other problem, when a job started. */
  times: number[];
  /** Whether some pod has run this image, so that its name is no typo. */
  imageHasRun(subject: string): boolean;
}

/** However many jobs share one bad image or one bad node, it takes this many subjects to make a burst. */
const MIN_SUBJECTS = 3;
/** Jobs that start may not need what the others lack. So a burst is taken for everyday mistakes only after this many windows. */
const WINDOWS_OF_DOUBT = 6;
/** It takes this many successes to expect another. */
const STEADY = 4;

/** How many jobs make an outage where a mistake is an unlikely explanation. */
export const fewestJobs = ({ jobs }: Limits) => Math.max(2, Math.ceil(jobs / 2));

/** Compares problems that have one cause and scope, and returns what that says about each. */
export function compareProblems(
  all: SharedProblem[],
  successes: Successes,
  limits: Limits,
  now: number,
): (own: SharedProblem) => OutageEvidence {
  const { window, maxHold } = limits;
  const recent = all.filter(({ since }) => now - since < maxHold).sort((a, b) => a.since - b.since);
  // Jobs may run into an outage one by one, so those that unstick has just failed count too.
  const current = recent.filter(({ failedAt = now }) => now - failedAt < window);
  const pulls = all.some(isPull);
  // One team's mistakes do not make a busy registry stop serving, so then one namespace is enough.
  const wasServing = pulls && successes.times.filter((at) => now - at < HOUR).length >= STEADY;
  const needed = wasServing ? { ...limits, namespaces: 1 } : limits;
  const burstSince = firstBurst(current, needed);
  const unlikelySince = firstOfUnlikelyMistakes(current, successes, needed);
  const since = burstSince ?? unlikelySince;
  const isNewBurst = burstSince !== undefined && now - (firstBurst(recent, needed) ?? now) < WINDOWS_OF_DOUBT * window;
  const subjectsSince = [...groupBy(current, ({ subject }) => subject).values()].map(([first]) => first?.since ?? 0);

  return (own) => {
    const from = Math.max(own.since, now - window);
    const succeeded = successes.times.filter((at) => at > from).length;
    const failuresAllowed = succeeded * (isNewBurst ? 1 : 3);
    // `subjectsSince` is in order, so this asks whether more subjects than that have begun to fail.
    const mostlyWorks = succeeded > 0 && (subjectsSince.at(-1 - failuresAllowed) ?? 0) <= from;
    if (mostlyWorks && (pulls || !(own.blamesService || isNewBurst)))
      return { cause: own.cause, similarJobsStart: true };
    const until = waitForSuccess(own, current.at(-1)?.since ?? 0, successes, window);
    const waitUntil = now < until ? isoOf(until) : undefined;
    // Where this many failures are usual, and nothing else shows an outage, wait for the next success before calling it one.
    const waitsFirst = waitUntil !== undefined && unlikelySince === undefined && !isNewBurst;
    // A job that meets an outage late is as much its victim as the first were. One that was stuck long before is not.
    const isVictim = since !== undefined && (own.isHeld || (!waitsFirst && since <= own.since + window));
    if (!isVictim) return { cause: own.cause, waitUntil };
    // Where no service is named, the outage may be that of a few nodes, such as a rack.
    return {
      cause: own.cause,
      since: isoOf(since),
      waitUntil,
      similarJobsStart: (mostlyWorks && !own.scope) || undefined,
    };
  };
}

const namespacesOf = (problems: SharedProblem[]) => new Set(problems.map(({ namespace }) => namespace)).size;

/** The start of the first window in which the problem began in enough jobs, namespaces and subjects. */
function firstBurst(problems: SharedProblem[], { jobs, namespaces, window }: Limits): number | undefined {
  const mostOfOne = Math.ceil(jobs / MIN_SUBJECTS);
  const isBurst = (some: SharedProblem[]) =>
    namespacesOf(some) >= namespaces &&
    [...groupBy(some, ({ subject }) => subject).values()].flatMap((same) => same.slice(0, mostOfOne)).length >= jobs;
  if (!isBurst(problems)) return undefined;
  // Ten starts in each window are enough to try, however many jobs a flood has.
  const steps = groupBy(problems, ({ since }) => `${Math.floor((10 * since) / window)}`);
  return [...steps.values()]
    .map(([first]) => first?.since ?? 0)
    .find((start) => isBurst(problems.filter(({ since }) => since >= start && since <= start + window)));
}

/**
 * A few jobs are enough if their errors blame a service, or their images have run before. Jobs that are already held
 * count too, so that a restart, which forgets such evidence, ends no hold.
 */
function firstOfUnlikelyMistakes(problems: SharedProblem[], successes: Successes, limits: Limits): number | undefined {
  const noTypo = (problem: SharedProblem) => isPull(problem) && successes.imageHasRun(problem.subject);
  // One team may lack the credentials for an image that others run.
  const severalTeams = namespacesOf(problems.filter(noTypo)) >= limits.namespaces;
  const found = problems.filter((one) => one.blamesService || one.isHeld || (severalTeams && noTypo(one)));
  return found.length >= fewestJobs(limits) ? found[0]?.since : undefined;
}

/**
 * The first victims of an outage are too few to be told from typos. So wait for the next success if the image is no
 * typo, or if successes came steadily before the problem began. Returns until when, or zero.
 */
function waitForSuccess(own: SharedProblem, latestFailure: number, successes: Successes, window: number): number {
  const longest = own.since + Math.min(0.8 * window, 8 * MINUTE);
  if (isPull(own) && successes.times.length > 0 && successes.imageHasRun(own.subject)) return longest;
  const times = successes.times.filter((at) => at > own.since - 3 * window);
  const [first = 0, last = 0] = [times[0], times.at(-1)];
  const fiveGaps = (5 * (last - first)) / (times.length - 1);
  const haveStopped = times.length >= STEADY && last <= own.since;
  return haveStopped ? Math.min(longest, Math.max(own.since, latestFailure) + fiveGaps) : 0;
}
