/** An error that the user can fix. The command line prints it as one line, without a stack. */
export class UserError extends Error {
  readonly problem: string;
  readonly remedy: string;

  /** @param problem what happened, and to what. @param remedy what to do next. */
  constructor(problem: string, remedy: string, options?: ErrorOptions) {
    super(`${problem}. ${remedy}`, options);
    this.name = "UserError";
    this.problem = problem;
    this.remedy = remedy;
  }
}

export function messageOf(error: unknown): string {
  if (error instanceof AggregateError && !error.message) return messageOf(error.errors[0]);
  return error instanceof Error ? error.message : String(error);
}
