import type { SourcedResponse } from "../../policy/settings.ts";
import { SECOND } from "../../runtime/duration.ts";
import { MODEST_RETRY_LIMIT } from "../detectors/restarts.ts";
import type { Facts } from "../facts.ts";
import { hangResponse } from "../hangs/times.ts";
import { repels } from "../nodes/fit.ts";
import type { Symptom } from "../symptom.ts";
import { containerOf, podOf } from "../symptom.ts";
import type { Candidate, Rule } from "./rule.ts";

/** What the policy says for a symptom's own class. */
export function ownResponse({ cause }: Symptom, { settings }: Facts): SourcedResponse {
  if (cause === "Hang") return hangResponse(settings);
  const grace = settings.startDeadline;
  if (cause !== "StartDeadlineExceeded" || !grace) return settings.respondTo(cause);
  return { action: "fail", grace, reportAfter: grace * 0.75, setting: "the job's start deadline" };
}

export const patienceFor = ({ symptom }: Candidate, facts: Facts) =>
  Math.max(facts.settings.patience, ownResponse(symptom, facts).grace);

export const grace: Rule = {
  name: "grace",
  summary:
    "The problem must last for the grace of its cause. A pod that cannot start on a suspect node, and is using up its job's few retries, gets none once a taint or a cordon would keep its successor away.",
  apply: (candidate, facts) =>
    cannotWait(candidate, facts)
      ? undefined
      : { type: "grace", grace: candidate.response.grace, why: candidate.response.setting },
};

/** The restarts of all its pods count against a Job's backoffLimit, so three such pods end it within half a minute. */
export const spendsRetries = ({ symptom, action }: Candidate) =>
  action === "replace" && symptom.type === "startError" && containerOf(symptom)?.last !== undefined;

function cannotWait(candidate: Candidate, { job, parts, nodes }: Facts): boolean {
  const pod = podOf(candidate.symptom);
  const container = containerOf(candidate.symptom);
  if (!spendsRetries(candidate) || !pod?.placement || !container) return false;
  const { node, suspicion } = nodes.get(pod.node ?? "") ?? {};
  if (!node || !suspicion || !repels(node, pod.placement)) return false;
  return job.retryLimit(pod, container.role === "main" ? "main" : "init", parts) <= MODEST_RETRY_LIMIT;
}

const NOTICE = 15 * SECOND;

export const notice: Rule = {
  name: "notice",
  summary: "A job is warned before the action: `notice` before it, or by default 15 seconds.",
  apply: ({ track, grace }, { settings }) => ({
    type: "notBefore",
    at: (track.confirmedAt ?? 0) + (settings.notice ?? Math.min(NOTICE, grace)),
    why: "its owner is warned first",
  }),
};
