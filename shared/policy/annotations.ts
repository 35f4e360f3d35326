import type { Meta } from "../kubernetes/objects/meta.ts";
import { startOf } from "../kubernetes/objects/privacy.ts";
import { DURATION_FORMS, parseDuration } from "../runtime/duration.ts";
import { MODES, type Mode } from "./schema.ts";
import type { Settings } from "./settings.ts";

export const MODE = "unstick.dev/mode";
export const START_DEADLINE = "unstick.dev/start-deadline";
export const HOLD = "unstick.dev/hold";
export const HANG_AFTER = "unstick.dev/hang-after";
export const JOB_ANNOTATIONS = [MODE, START_DEADLINE, HOLD, HANG_AFTER];

/** What a job's owner asks for in its annotations. A bad value is read in the way that does least. */
export interface JobAnnotations {
  mode: Mode | "unreadable" | undefined;
  /** 0 is none, whatever the policy says. */
  startDeadline: number | undefined;
  hold: { value: string; ms: number } | undefined;
  /** How long it may be quiet. 0 is for ever. */
  hangAfter: number | undefined;
  /** One sentence for each bad value. */
  problems: string[];
}

export function readMode(value: string | undefined): JobAnnotations["mode"] {
  return value === undefined ? undefined : (MODES.find((mode) => mode === value.trim().toLowerCase()) ?? "unreadable");
}

/** `ownerChain` is a job and then its parents. The nearest annotation wins. */
export function annotationsOf(ownerChain: Pick<Meta, "annotations">[]): JobAnnotations {
  const read = (key: string) =>
    ownerChain.map(({ annotations }) => annotations[key]).find((value) => value !== undefined);
  const problems: string[] = [];
  const warnOfAnnotations = (key: string, expected: string, effect: string) =>
    problems.push(
      `${key}: ${JSON.stringify(startOf(read(key) ?? "", 64))} is not ${expected}. Until it is, ${effect}.`,
    );
  const duration = (key: string, fallback: number, effect: string) => {
    const value = read(key);
    if (value === undefined) return undefined;
    const ms = parseDuration(value);
    if (ms === undefined) warnOfAnnotations(key, DURATION_FORMS, effect);
    return { value: startOf(value, 64), ms: ms ?? fallback };
  };

  const mode = readMode(read(MODE));
  if (mode === "unreadable") warnOfAnnotations(MODE, "off, observe or enforce", "unstick does not act on this job");
  return {
    mode,
    startDeadline: duration(START_DEADLINE, 0, "the job has no start deadline")?.ms,
    hold: duration(HOLD, Number.POSITIVE_INFINITY, "the job is held without end"),
    hangAfter: duration(HANG_AFTER, 0, "the job is not checked for hangs")?.ms,
    problems,
  };
}

/** The mode that a label or an annotation gets, at least the administrator's `minMode`. */
export const atLeast = (mode: Mode, { minMode }: Pick<Settings, "minMode">): Mode =>
  MODES.indexOf(mode) < MODES.indexOf(minMode) ? minMode : mode;

/** A longer limit on a hang postpones the action as a hold does, so `maxHold` bounds it too. */
export function boundedHangAfter(hangAfter: number | undefined, { maxHold, respondTo }: Settings): number | undefined {
  if (hangAfter === undefined || maxHold === undefined) return hangAfter;
  return Math.min(hangAfter || Number.POSITIVE_INFINITY, respondTo("Hang").grace + maxHold);
}
