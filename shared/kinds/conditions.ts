import * as z from "zod";
import { stampOf, text, timeOf } from "../kubernetes/objects/meta.ts";
import type { Failure, JobState } from "./job.ts";

// Loose, because a status patch sends every condition back.
const conditionSchema = z.looseObject({
  type: text,
  status: text,
  reason: text,
  message: text,
  lastTransitionTime: text,
});
export const conditionsSchema = z.array(conditionSchema).nullish();

type Condition = z.infer<typeof conditionSchema>;
export type Conditions = z.infer<typeof conditionsSchema>;

export function holds(conditions: Conditions, ...types: string[]): Condition | undefined {
  return conditions?.find(({ type, status }) => status === "True" && types.includes(type ?? ""));
}

export function resumedAt(conditions: Conditions): number | undefined {
  return timeOf(conditions?.find(({ type, status }) => type === "Suspended" && status === "False")?.lastTransitionTime);
}

interface ConditionTypes {
  failed: string[];
  succeeded: string[];
  suspended: boolean | null | undefined;
  elsewhere: boolean;
}

export function stateFrom(
  conditions: Conditions,
  { failed, succeeded, suspended, elsewhere }: ConditionTypes,
): JobState {
  if (elsewhere) return { is: "elsewhere" };
  const failure = holds(conditions, ...failed);
  if (failure) {
    const { reason, message, lastTransitionTime } = failure;
    return { is: "failed", reason: reason || "Failed", message: message ?? "", at: timeOf(lastTransitionTime) };
  }
  if (holds(conditions, ...succeeded)) return { is: "succeeded" };
  return { is: suspended ? "suspended" : "active" };
}

/** Our condition goes last, where printer columns read. It replaces any of the same type: Katib reads only the first. */
export function withFailure(conditions: Conditions, type: string, failure: Failure, extra: object = {}): Condition[] {
  const { reason, message } = failure;
  const lastTransitionTime = stampOf(failure.at);
  const others = (conditions ?? []).filter((condition) => condition.type !== type);
  return [
    ...others.map((condition) =>
      condition.status === "True" && (condition.type === "Running" || condition.type === "Restarting")
        ? { ...condition, status: "False", lastTransitionTime }
        : condition,
    ),
    { type, status: "True", reason, message, lastTransitionTime, ...extra },
  ];
}

/** The status that ends a Kubeflow job or a Katib Trial. Without completionTime, clean-up and TTL never run. */
export function kubeflowFailure(conditions: Conditions, failure: Failure): object {
  const now = stampOf(failure.at);
  return { completionTime: now, conditions: withFailure(conditions, "Failed", failure, { lastUpdateTime: now }) };
}
