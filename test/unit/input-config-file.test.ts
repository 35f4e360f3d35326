import { gzipSync } from "node:zlib";
import { expect, it } from "vitest";
import * as z from "zod";
import { routesSchema } from "../../functions/notify/routes.ts";
import { checkConfigFile, readConfigFile } from "../../shared/files/config-file.ts";
import { DURATION_FORMS, parseDuration } from "../../shared/runtime/duration.ts";
import { UserError } from "../../shared/runtime/errors.ts";
import { ENCODINGS, temporaryDirectory } from "./input-fixtures.ts";

const { directory, save } = temporaryDirectory();

const duration = z.string().transform((text, context) => {
  const ms = parseDuration(text);
  if (ms === undefined) context.addIssue({ code: "custom", message: `Write ${DURATION_FORMS}` });
  return ms;
});
const rule = z.strictObject({ grace: duration.optional(), action: z.enum(["fail", "report"]).optional() });
const schema = z.strictObject({
  causes: z.partialRecord(z.enum(["ImageNotFound", "CrashLoop"]), rule).default({}),
  budget: z.strictObject({ jobs: z.int().min(1).default(50) }).prefault({}),
  overrides: z.array(z.strictObject({ namespace: z.string() })).optional(),
});
const load = (content) => readConfigFile(save("policy.yaml", content), schema, "policy");
const defaults = { causes: {}, budget: { jobs: 50 } };

it.each(["", "# nothing yet\n", "---\n", "\ufeff\r\n"])("takes %j for the defaults", async (text) => {
  expect(await load(text)).toEqual(defaults);
});

it.each(Object.entries(ENCODINGS))("reads YAML and JSON in %s", async (_, encode) => {
  const expected = { ...defaults, causes: { CrashLoop: { grace: 300_000 } } };
  const json = JSON.stringify({ causes: { CrashLoop: { grace: "5 min" } } }, null, "\t");
  expect(await load(encode("---\r\ncauses:\r\n  CrashLoop:\r\n    grace: 5m\r\n---\r\n"))).toEqual(expected);
  expect(await load(gzipSync(encode(json)))).toEqual(expected);
});

it.each([
  ["causes:\n  ImageNotFound:\n    grase: 1m", '3: unknown key "grase" in causes.ImageNotFound. Did you mean "grace"?'],
  ["causes:\n  CRASHLOOP: {}", '2: unknown key "CRASHLOOP" in causes. Did you mean "CrashLoop"?'],
  ["colour: red", '1: unknown key "colour" in the policy. The valid keys are causes, budget, overrides.'],
  ["overrides:\n- namespace: a\n- namspace: b", '3: unknown key "namspace" in overrides[1]. Did you mean "namespace"?'],
  ["overrides:\n- {}", '2: missing key "namespace" in overrides[0]. Add it.'],
  ["causes:\n  CrashLoop:\n    action: fial", '3: causes.CrashLoop.action cannot be "fial". Did you mean "fail"?'],
  ["causes: {CrashLoop: {action: 1}}", "1: causes.CrashLoop.action cannot be 1. The valid values are fail, report."],
  [
    "causes:\n  CrashLoop:\n    grace: soon",
    '3: causes.CrashLoop.grace cannot be "soon". Write a duration with a unit',
  ],
  ["causes:\n  CrashLoop:\n    grace: 90", "3: causes.CrashLoop.grace cannot be 90. Write a duration with a unit"],
  ["overrides:\n- namespace: 2024", "2: overrides[0].namespace cannot be 2024. It must be text: put it in quotes."],
  ["budget:\n  jobs: 0", "2: budget.jobs cannot be 0. It must be at least 1."],
  ["budget:\n", "1: budget cannot be empty. Give it a mapping of keys to values, or remove it."],
  ["- a", "1: the policy cannot be a list. It must be a mapping"],
  ['{\n"budget": {},\n"budget": {}\n}', '3: duplicate key "budget", first given on line 2.'],
  ["budget:\n\tjobs: 1", "2: a tab is used to indent. Indent YAML with spaces."],
  ["budget: {}\n---\ncauses: {}", "3: a second document starts here. Write the policy as one document."],
  ["causes: {}\nbudget: {jobs: 1\n", "2: not valid YAML"],
  [
    Buffer.from("causes: {}\n# caf\xe9\n", "latin1"),
    "2: the data is binary, cut in the middle of a character, or not valid UTF-8",
  ],
])("explains %j", async (content, message) => {
  const error = await load(content).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(UserError);
  expect(error.message).toContain(`policy.yaml:${message}`);
});

it("lists every mistake once, in the order of the file", async () => {
  const path = save("many.yaml", "overrides:\n- namspace: a\nbudget:\n  jobs: many\ncauses:\n  Crash: {}\nx: 1\n");
  const { mistakes } = await checkConfigFile(path, schema, "policy");
  expect(mistakes.map(({ message }) => message.slice(directory.length + 1).split(": ")[0])).toEqual(
    [2, 4, 6, 7].map((line) => `many.yaml:${line}`),
  );
});

it("stops at 50 mistakes, and refuses a file that no ConfigMap could hold", async () => {
  const keys = (count) => Array.from({ length: count }, (_, index) => `k${index}: 1\n`).join("");
  const mistakes = async (text) => (await checkConfigFile(save("many.yaml", text), schema, "policy")).mistakes;
  expect(await mistakes(keys(500))).toHaveLength(50);
  expect((await mistakes(keys(200_000))).map(String)).toEqual([expect.stringContaining("limit of 1 MiB")]);
});

it.for([
  ["webhook: {url: 'https://example.com'}", 'missing key "signingKey" in routes[0].webhook'],
  ["webhook: {url: 'https://example.com', signingKey: whsec_PRIVATE}", "a reference to a secret"],
  ["webhook: {url: 'https://example.com', signingKey: {env: whsec_PRIVATE}}", "signingKey"],
  ["slack: {url: 'https://example.com/PRIVATE'}", "a reference to a secret"],
])("a routes file's mistake is named, and no secret is quoted: %s", async ([target, text]) => {
  const path = save("routes.yaml", `version: 1\nroutes:\n- name: a\n  ${target}\n`);
  const { message } = await readConfigFile(path, routesSchema, "routes file").catch((error) => error);
  expect(message).toContain(text);
  expect(message).not.toContain("PRIVATE");
});
