import { UserError } from "../runtime/errors.ts";
import { MAX_NESTING, MIB } from "./limits.ts";

/** Something wrong in a file's content. The layer that finds it knows neither the file's name nor, always, the line. */
export class InputError extends Error {
  readonly remedy: string;
  readonly line: number | undefined;

  /** The problem without any of the file's text. */
  readonly summary: string;

  /** @param quoting what follows `problem` in the message, if that quotes the file. */
  constructor(problem: string, remedy: string, line?: number, quoting = "") {
    super(problem + quoting);
    this.summary = problem;
    this.remedy = remedy;
    this.line = line;
  }

  /** @param lineReached where reading had got to, for an error in decoding or unpacking. */
  in(source: string, lineReached = 1): UserError {
    const place = `${nameOf(source)}:${this.line ?? lineReached}`;
    return new FileError(printable(`${place}: ${this.message}`), printable(this.remedy), `${place}: ${this.summary}`);
  }
}

export class FileError extends UserError {
  /** To show in place of this error, for a file that may hold Secrets. */
  readonly withoutQuotes: UserError;

  constructor(problem: string, remedy: string, summary: string) {
    super(problem, remedy);
    this.withoutQuotes = new UserError(printable(summary), remedy);
  }
}

type Size = { length: number; tokens: number };

export function checkSize(size: Size, limit: Size, line: number): void {
  if (size.length > limit.length) throw tooLarge(`${limit.length / MIB} MiB`, line);
  if (size.tokens > limit.tokens) throw tooLarge(`${limit.tokens} keys, values and punctuation marks`, line);
}

export function tooLarge(limit: string, line: number): InputError {
  const problem = `the document is larger than the limit of ${limit}`;
  return new InputError(problem, "Check that this is the right file, or split it.", line);
}

export function tooDeep(line: number): InputError {
  const problem = `the document is nested deeper than the limit of ${MAX_NESTING} levels`;
  return new InputError(problem, "Check that this is the right file.", line);
}

export function nameOf(source: string): string {
  return source === "-" ? "standard input" : printable(source);
}

/** Quotes the start of a piece of the input, for a message. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 60 ? `${text.slice(0, 60)}…` : text);
}

/** Messages quote the input, which must neither steer the terminal nor hide the character at fault. */
function printable(text: string): string {
  return text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\u00a0]/gu, (char) => `\\u{${char.codePointAt(0)?.toString(16)}}`);
}
