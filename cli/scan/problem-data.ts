import { type Finding, ownMessage } from "../../shared/classifier/finding.ts";
import { SECOND } from "../../shared/runtime/duration.ts";
import { isoOf } from "../../shared/runtime/instant.ts";
import type { Problem } from "../../simulator/scan/assess.ts";

/** Scripts rely on these fields, so each is named here. They have the names that they have in events. */
export function findingData(finding: Finding) {
  const { cause, hint, evidence, pods, affectedPods, gpus, suspectNode, engine, rule, setting } = finding;
  const what = { cause, class: finding.class, message: ownMessage(finding), hint, since: isoOf(finding.since) };
  return { ...what, evidence, pods, affectedPods, gpus, suspectNode, engine, rule, setting };
}

export function problemData({ state, finding, expected }: Problem) {
  const { action } = expected;
  const would =
    "grace" in expected
      ? { action, graceSeconds: expected.grace / SECOND, heldBy: expected.blocker?.why }
      : { action, why: expected.why };
  return { state, ...findingData(finding), would };
}
