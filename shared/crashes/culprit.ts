import type { Crash } from "./crash.ts";

const SAYS_NOTHING = 0;
const VICTIM = 1;

/** How well a crash would explain the other crashes of its gang. */
function weightOf({ kind, source, exitCode = 0 }: Crash): number {
  if (kind === "peer") return VICTIM;
  // A rank that waits for a dead one can run into a time-out of the network.
  if (kind !== "unclear") return kind === "service" ? 3 : 4;
  // A victim aborts itself (134) or is told to stop (143). No other signal follows from a lost peer.
  const diedOfSignal = exitCode > 128 && exitCode < 160 && exitCode !== 134 && exitCode !== 143;
  return source !== "status" || diedOfSignal ? 2 : SAYS_NOTHING;
}

export const saysNothing = (crash: Crash) => weightOf(crash) === SAYS_NOTHING;

/** Which of two crashes to keep, with what the other says of its victims. */
export function betterCrash(earlier: Crash | undefined, later: Crash | undefined): Crash | undefined {
  if (!earlier || !later) return earlier ?? later;
  const kept = oneOf(earlier, later);
  const other = kept === earlier ? later : earlier;
  const hasVictims = other.node === kept.node ? other.hasVictims : other.kind === "peer";
  return hasVictims && kept.kind !== "peer" ? { ...kept, hasVictims } : kept;
}

/** A later attempt's own error replaces an earlier one, and a victim's never does. */
function oneOf(earlier: Crash, later: Crash): Crash {
  const [kept, found] = [weightOf(earlier), weightOf(later)];
  if (found <= VICTIM) return found >= kept ? later : earlier;
  if (startsAfter(later, earlier)) return later;
  if (startsAfter(earlier, later) && kept > VICTIM) return earlier;
  if (found !== kept) return found > kept ? later : earlier;
  const isSameRun = later.podUid === earlier.podUid && later.container === earlier.container;
  return (isSameRun ? later.source === "log" : endOf(later) < endOf(earlier)) ? later : earlier;
}

const endOf = ({ finishedAt }: Crash) => finishedAt ?? Number.MAX_SAFE_INTEGER;

const startsAfter = ({ startedAt = 0 }: Crash, other: Crash) => startedAt > endOf(other);

/** The crash that explains the others. It is a victim's only if no other is known. */
export function firstRealError(crashes: Crash[]): Crash | undefined {
  const crash = crashes.toSorted((a, b) => endOf(a) - endOf(b)).reduce<Crash | undefined>(betterCrash, undefined);
  return crash?.kind === "peer" ? { ...crash, onlyVictims: true } : crash;
}
