import type { DueAct, Result } from "../../../shared/decision/decision.ts";

export interface ActionSteps {
  /** A last read before anything is saved or written. It resolves to a result only if that stops the action. */
  lastCheck?(): Promise<Result | undefined>;
  perform(): Promise<Result>;
}

export type ActOf<Type extends DueAct["type"]> = Extract<DueAct, { type: Type }>;

export const DONE: Result = { is: "done" };
