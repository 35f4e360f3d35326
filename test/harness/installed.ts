import { cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { exec } from "./exec.ts";

const CONSUMER = `
import { type PublishedEvent, parseEvent } from "unstick";
import { batchJob, replay, Scenario, sqsEventOf } from "unstick/testing";

const scenario = new Scenario();
batchJob(scenario).pod().pullFails("manifest unknown");
const { events } = await replay(scenario, { policy: { classes: { missing: { action: "fail", grace: "2m" } } } });
const parsed: PublishedEvent[] = sqsEventOf(events).Records.map((record) => parseEvent(record));
console.log(parsed.map(({ type }) => type).join());

export const typed = () => [
  // @ts-expect-error There is no such class.
  replay(scenario, { policy: { classes: { absent: {} } } }),
  // @ts-expect-error There is no such field.
  parseEvent("").data.cuase,
];
`;

// `npm test` passes on its own settings, among them the checkout as the place to install to.
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^npm_(?!config_(registry|cache))/.test(name)),
);
export const npm = (cwd, ...args) =>
  exec("npm", [...args, "--prefer-offline", "--no-audit", "--no-fund"], { cwd, env });

/** What must work once the package is installed. `source` fills a folder, and returns what npm is to install. */
export function testInstalled(source) {
  const root = mkdtempSync(join(tmpdir(), "unstick-package-"));
  afterAll(() => rmSync(root, { recursive: true, force: true }));
  const cwd = join(root, "consumer");
  const bin = (program) => resolve("node_modules/.bin", program);

  beforeAll(async () => {
    mkdirSync(cwd);
    writeFileSync(join(cwd, "package.json"), '{"type": "module", "private": true}');
    await npm(cwd, "install", await source(join(root, "source")));
  });

  test("the command replays the examples, also as kubectl's plugin", async () => {
    const run = (program, ...args) => exec(join(cwd, "node_modules/.bin", program), args, { cwd });
    expect(await run("unstick", "replay", "node_modules/unstick/events/examples")).toContain("4 failed by unstick");
    expect(await run("kubectl-unstick", "--help")).toContain("Usage: kubectl unstick");
  });

  test("it declares what it bundles, for an audit to see, and does not bring the CDK", () => {
    const packages = readdirSync(join(cwd, "node_modules")).filter((entry) => !entry.startsWith("."));
    expect(packages).toEqual(expect.arrayContaining(["@kubernetes", "@aws-sdk", "cloudevents", "yaml", "zod"]));
    expect(packages).not.toContain("aws-cdk-lib");
  });

  test("both library entry points compile under strict types, and run", async () => {
    writeFileSync(join(cwd, "consumer.ts"), CONSUMER);
    const flags = ["--strict", "--module", "nodenext", "--target", "es2023", "--skipLibCheck", "false"];
    await exec(bin("tsc"), [...flags, "consumer.ts"], { cwd });
    expect(await exec(process.execPath, ["consumer.js"], { cwd })).toBe(
      "dev.unstick.job.stuck.v1,dev.unstick.job.failed.v1\n",
    );
  });

  test("the manual's example passes in the user's own vitest", async () => {
    const examples = readFileSync("docs/tasks/recordings.md", "utf8").matchAll(
      /```\w+\n(?:\/\/|#) (\S+\.\w+)\n([\s\S]*?)```/g,
    );
    for (const [, file, code] of examples) writeFileSync(join(cwd, file), code.replace(/^import .* "vitest";$/m, ""));
    writeFileSync(
      join(cwd, "subscriber.mjs"),
      /\/\/ subscriber.mjs\n([\s\S]*?)```/.exec(readFileSync("docs/tasks/notify.md", "utf8"))[1],
    );
    cpSync("events/examples/secret-arrives-late.jsonl.gz", join(cwd, "incident.jsonl.gz"));
    const report = await exec(bin("vitest"), ["run", "--globals", "--reporter=json", "--silent"], { cwd, env });
    expect(JSON.parse(report)).toMatchObject({ success: true, numPassedTests: 3 });
  });
}
