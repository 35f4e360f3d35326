import type { Policy } from "../../shared/policy/schema.ts";
import { describeOnlyReported, type OnlyReported, policyLines, TO_ACT } from "../kinds/only-reported.ts";
import type { Paint } from "../output/colour.ts";
import { terminalWidth, wrap } from "../output/fields.ts";
import { counted } from "../output/text.ts";

/** What a scan did not check, and the jobs that enforce mode would only report. */
export interface NotCovered {
  onlyReported: OnlyReported[];
  servicePods: number;
  /** True if hangs were not checked. */
  hangs: boolean;
}

export function notCoveredLines(
  { onlyReported, servicePods, hangs }: NotCovered,
  { policy, isDump, hasJobs }: { policy: Policy; isDump: boolean; hasJobs: boolean },
  paint: Paint,
): string[] {
  const unchecked = [
    servicePods > 0 && counted(servicePods, "service pod"),
    hangs &&
      hasJobs &&
      (isDump || !policy.hangs) &&
      `whether running jobs hang, which needs ${isDump ? "a live cluster and " : ""}a --policy that sets hangs`,
  ].filter(Boolean);
  const draft = policyLines(onlyReported, policy);
  const notes = [
    unchecked.length > 0 && `Not checked: ${unchecked.join(", and ")}.`,
    onlyReported.length > 0 && `Checked, but never acted on: ${describeOnlyReported(onlyReported)}.`,
    draft.length > 0 && TO_ACT,
  ].flatMap((note) => (note ? wrap(note, terminalWidth()).map((line) => paint("dim", line)) : []));
  return [...(notes.length > 0 ? ["", ...notes] : []), ...(draft.length > 0 ? ["", ...draft] : [])];
}
