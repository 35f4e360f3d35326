/** The result of checking one thing that a job's pods will need. */
export interface Check {
  /** As in "Secret hub". */
  what: string;
  /** A problem keeps the job from running. A warning may pass, or may not matter. */
  result: "ok" | "problem" | "warning" | "unchecked";
  detail?: string | undefined;
  remedy?: string | undefined;
}

export const hasProblem = (checks: Check[]) => checks.some(({ result }) => result === "problem");
