import { UserError } from "../runtime/errors.ts";

export const noHome = (home: string, cause?: unknown) =>
  new UserError(`The namespace "${home}" does not exist`, "Create it, or pass another --home-namespace.", { cause });
