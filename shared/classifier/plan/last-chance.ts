import type { Facts } from "../facts.ts";
import { isLastRetry, MODEST_RETRY_LIMIT } from "../failures/ledger.ts";
import { crashKindOf, neverStarts, nodeOf } from "./blame.ts";
import type { Blamed, Chosen } from "./rule.ts";

/** The restarts of all its pods count against a Job's backoffLimit, so three such pods end it within half a minute. */
export const spendsRetries = ({ symptom }: Blamed) =>
  symptom.type === "crash" || (symptom.type === "startError" && symptom.container?.last !== undefined);

/** Whether a problem is taken for another's fault. That its peers run is too little, until the last retry. */
export function isOthersFault(problem: Blamed, facts: Facts): boolean {
  const { symptom } = problem;
  const kind = crashKindOf(symptom, facts);
  if (kind && kind !== "unclear") return kind === "node" || kind === "service";
  const triesOtherNode = symptom.type === "crash" && symptom.triesOtherNode;
  return triesOtherNode || neverStarts(problem, facts) || nodeOf(symptom, facts)?.suspicion !== undefined;
}

/** A fault that is not the job's is about to use up the last of the job's own retries. */
export function isLastChance(problem: Blamed, facts: Facts): boolean {
  const { symptom } = problem;
  if (!spendsRetries(problem) || (problem.class !== "node" && problem.class !== "transient")) return false;
  if (symptom.type === "crash") return symptom.lastChance && isOthersFault(problem, facts);
  return symptom.type === "startError" && isLastRetry(facts, symptom.pod, symptom.container);
}

/**
 * How many more attempts may fail, for a job that crashes on a service and whose few retries a suspension does not give
 * back. They must last until the service has returned, so unstick requeues the job at once and spaces them out.
 */
export function retriesToSpread({ symptom, action }: Chosen, { job }: Facts): number | undefined {
  // Independent pods would lose their work.
  const isWhole = job.gang || job.expectedPods <= 1;
  const left = symptom.type === "crash" && symptom.kind === "service" ? symptom.roundsLeft : undefined;
  return action === "requeue" && isWhole && left !== undefined && left <= MODEST_RETRY_LIMIT ? left : undefined;
}
