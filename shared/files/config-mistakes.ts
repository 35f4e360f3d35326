import { distance } from "fastest-levenshtein";
import * as z from "zod";
import { InputError, quote } from "./input-error.ts";
import { MAX_MISTAKES } from "./limits.ts";
import type { Path } from "./yaml-parse.ts";

interface Context {
  schema: z.core.$ZodType;
  what: string;
  /** The document as it was written. */
  value: unknown;
  lineOf(path: Path): number;
}

const TYPE_NAMES: Record<string, string> = {
  object: "a mapping of keys to values",
  record: "a mapping of keys to values",
  array: "a list",
  string: "text",
  number: "a number",
  int: "a whole number",
  boolean: "true or false",
};

/** Puts zod's issues into a user's words, in the order of the file. They must have been made with `reportInput`. */
export function explainIssues(issues: readonly z.core.$ZodIssue[], context: Context): InputError[] {
  const misspelt = new Set<string>();
  const faults: InputError[] = [];
  for (const { parent, key } of issues.flatMap(unknownKeys).slice(0, MAX_MISTAKES)) {
    const valid = keysOf(bare(schemaAt(context.schema, parent)));
    misspelt.add(JSON.stringify([...parent, nearest(key, valid)]));
    const problem = `unknown key ${quote(key)} in ${describePath(parent, context)}`;
    faults.push(new InputError(problem, suggest(key, valid, "keys"), context.lineOf([...parent, key])));
  }
  for (const issue of issues) {
    if (faults.length === MAX_MISTAKES) break;
    // A required key that is misspelt is one mistake, not also a missing key.
    if (issue.input === undefined && misspelt.has(JSON.stringify(issue.path))) continue;
    if (unknownKeys(issue).length === 0)
      faults.push(new InputError(...explain(issue, context), context.lineOf(issue.path)));
  }
  return faults.sort((a, b) => (a.line ?? 0) - (b.line ?? 0));
}

function unknownKeys(issue: z.core.$ZodIssue): { parent: Path; key: string }[] {
  if (issue.code === "unrecognized_keys") return issue.keys.map((key) => ({ parent: issue.path, key }));
  if (issue.code !== "invalid_key" || issue.issues[0]?.code !== "invalid_value") return [];
  return [{ parent: issue.path.slice(0, -1), key: String(issue.path.at(-1)) }];
}

function explain(issue: z.core.$ZodIssue, context: Context): [problem: string, remedy: string] {
  const where = describePath(issue.path, context);
  const { input } = issue;
  if (input === undefined && ["invalid_type", "invalid_value", "invalid_union"].includes(issue.code)) {
    const parent = describePath(issue.path.slice(0, -1), context);
    return [`missing key ${quote(String(issue.path.at(-1)))} in ${parent}`, "Add it."];
  }
  if (issue.code === "invalid_value" && issue.values.every((value) => typeof value === "string")) {
    const typed = typeof input === "string" ? input : "";
    return [`${where} cannot be ${describeValue(input)}`, suggest(typed, issue.values.map(String), "values")];
  }
  if (issue.code === "invalid_type") {
    const expected = TYPE_NAMES[issue.expected] ?? issue.expected;
    const remedy = input === null ? `Give it ${expected}, or remove it.` : `It must be ${expected}.`;
    const remedyAsText = issue.expected === "string" && typeof input !== "object" && adviceAsText(issue, context);
    return [`${where} cannot be ${describeValue(input)}`, remedyAsText || remedy];
  }
  // A check that follows a transform sees 3600000 where the file says 1h.
  const written = issue.code === "invalid_key" ? input : valueAt(context.value, issue.path);
  const isScalar = written !== undefined && (typeof written !== "object" || written === null);
  return [isScalar ? `${where} cannot be ${describeValue(written)}` : `${where} is not valid`, adviceOn(issue)];
}

function valueAt(document: unknown, path: Path): unknown {
  return path.reduce<unknown>(
    (value, step) => (value instanceof Object ? Reflect.get(value, step) : undefined),
    document,
  );
}

function adviceOn(issue: z.core.$ZodIssue): string {
  if (issue.code === "invalid_key") return asSentence(issue.issues[0]?.message ?? issue.message);
  const options =
    issue.code === "invalid_union" ? issue.errors.map(([first]) => first && expectation(first)) : [expectation(issue)];
  const hasOwnMessage = issue.code === "invalid_union" && issue.message !== "Invalid input";
  return !hasOwnMessage && options.length > 0 && options.every(Boolean)
    ? `It must be ${options.join(" or ")}.`
    : asSentence(issue.message);
}

/** For the issues that zod words for programmers. A schema's own message is kept. */
function expectation(issue: z.core.$ZodIssue): string | undefined {
  if (issue.code === "invalid_type") return TYPE_NAMES[issue.expected];
  if (issue.code === "invalid_value") return issue.values.map(describeValue).join(" or ");
  if ((issue.code !== "too_big" && issue.code !== "too_small") || !issue.message.startsWith("Too ")) return undefined;
  const limit = issue.code === "too_big" ? `at most ${issue.maximum}` : `at least ${issue.minimum}`;
  if (issue.origin === "array") return `a list of ${limit}`;
  if (issue.origin === "string") return limit === "at least 1" ? "some text" : `${limit} characters long`;
  return issue.inclusive ? limit : undefined;
}

/** For a number where text belongs. Quotes fix `namespace: 2024`, but `grace: 90` would still lack its unit. */
function adviceAsText({ path, input }: z.core.$ZodIssue, context: Context): string {
  const schema = schemaAt(context.schema, path);
  const message = schema && z.safeParse(schema, String(input)).error?.issues[0]?.message;
  return message ? asSentence(message) : "It must be text: put it in quotes.";
}

/** The problem has just quoted the value, so a message that begins with it need not. */
function asSentence(message: string): string {
  const advice = message.replace(/^(".*" is not|must be) /s, "it must be ");
  return advice.charAt(0).toUpperCase() + advice.slice(1) + (/[.?]$/.test(advice) ? "" : ".");
}

function describePath(path: Path, { what }: Context): string {
  if (path.length === 0) return `the ${what}`;
  const steps = path.map((step) => {
    if (typeof step === "number") return `[${step}]`;
    return /^[\w-]{1,60}$/.test(String(step)) ? `.${String(step)}` : `[${quote(String(step))}]`;
  });
  return steps.join("").replace(/^\./, "");
}

function describeValue(value: unknown): string {
  if (value === null) return "empty";
  if (typeof value === "object") return Array.isArray(value) ? "a list" : "a mapping";
  // A signing key or a URL that was pasted in the wrong place is a secret, and this message may be logged.
  return typeof value === "string" ? quote(value.replace(/^(whsec_|https?:\/\/).+/s, "$1…")) : String(value);
}

function suggest(typed: string, valid: string[], noun: string): string {
  const match = nearest(typed, valid);
  if (match !== undefined) return `Did you mean ${quote(match)}?`;
  return valid.length > 0 ? `The valid ${noun} are ${valid.join(", ")}.` : "Remove it.";
}

/** Near means within two edits, as when two letters are swapped, or within a third of a long word. */
function nearest(typed: string, valid: string[]): string | undefined {
  let best: string | undefined;
  let fewest = Number.POSITIVE_INFINITY;
  for (const word of valid) {
    const allowed = Math.max(word.length > 3 ? 2 : 1, Math.floor(word.length / 3));
    if (Math.abs(typed.length - word.length) > allowed) continue;
    const edits = distance(typed.toLowerCase(), word.toLowerCase());
    if (edits <= allowed && edits < fewest) [best, fewest] = [word, edits];
  }
  return best;
}

function keysOf(schema: z.core.$ZodType | undefined): string[] {
  if (schema instanceof z.ZodObject) return Object.keys(schema.shape);
  if (schema instanceof z.ZodRecord && schema.keyType instanceof z.ZodEnum) return schema.keyType.options.map(String);
  return [];
}

function schemaAt(root: z.core.$ZodType, path: Path): z.core.$ZodType | undefined {
  return path.reduce<z.core.$ZodType | undefined>((wrapped, step) => {
    const schema = bare(wrapped);
    if (schema instanceof z.ZodObject) return schema.shape[String(step)];
    if (schema instanceof z.ZodRecord) return schema.valueType;
    return schema instanceof z.ZodArray ? schema.element : undefined;
  }, root);
}

/** Takes off the wrappers that leave the shape of the input as it is. */
function bare(schema: z.core.$ZodType | undefined): z.core.$ZodType | undefined {
  if (schema instanceof z.ZodPipe) return bare(schema.in instanceof z.ZodTransform ? schema.out : schema.in);
  const isWrapper =
    schema instanceof z.ZodOptional ||
    schema instanceof z.ZodNullable ||
    schema instanceof z.ZodDefault ||
    schema instanceof z.ZodPrefault ||
    schema instanceof z.ZodReadonly;
  return isWrapper ? bare(schema.unwrap()) : schema;
}
