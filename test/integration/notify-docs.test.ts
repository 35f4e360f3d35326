import { spawn } from "node:child_process";
import { once } from "node:events";
import { cp, mkdtemp, readFile, rm, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { openDispatcher } from "../../functions/notify/dispatcher.ts";
import { parseRoutes } from "../../functions/notify/routes.ts";
import { silentLog } from "../../shared/runtime/log.ts";
import { MemoryCluster } from "../../simulator/memory-cluster.ts";
import { published } from "../builders/published.ts";
import { startReceiver } from "../harness/receiver.ts";

const page = await readFile("docs/tasks/notify.md", "utf8");
const snippet = (name) => page.split("```").find((block) => block.split("\n")[1]?.endsWith(` ${name}`));
const source = (name) => snippet(name).replace(/^\w+/, "");
const KEY = `whsec_${Buffer.alloc(32, 1).toString("base64")}`;
const event = published("job.failed");

// A subscriber's project: the built package and its one dependency, with nothing else to import.
let project = "";
beforeAll(async () => {
  project = await mkdtemp(join(tmpdir(), "unstick-subscriber-"));
  for (const file of ["package.json", "dist/index.js"]) await cp(file, join(project, "node_modules/unstick", file));
  await symlink(resolve("node_modules/zod"), join(project, "node_modules/zod"));
  for (const name of ["subscriber.mjs", "receiver.mjs"]) await writeFile(join(project, name), source(name));
});
afterAll(() => rm(project, { recursive: true }));

/** Runs a module in that project, and returns a reader of its next line of output. */
function run(code, env = {}) {
  const options = { cwd: project, env, stdio: ["ignore", "pipe", "inherit"] };
  const child = spawn(process.execPath, ["--input-type=module", "--eval", code], options);
  const exited = once(child, "exit");
  onTestFinished(async () => {
    child.kill();
    await exited;
  });
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  return async () => (await lines.next()).value;
}

test("the documented subscriber reads SQS and SNS records", async () => {
  const retryable = published("job.failed", { retryable: true, cause: "NodeFault" });
  const Records = [{ body: JSON.stringify(event) }, { Sns: { Message: JSON.stringify(retryable) } }];
  const nextLine = run(`import { handler } from "./subscriber.mjs"; await handler(${JSON.stringify({ Records })});`);
  expect(await nextLine()).toBe("train failed: ImageNotFound. Check the tag.");
  expect(await nextLine()).toBe("train failed: NodeFault. Submit it again.");
});

test("the documented routes reach the documented receiver and Slack", async () => {
  const nextLine = run(
    `import { server } from "./receiver.mjs"; server.on("listening", () => console.log(String(server.address().port)));`,
    { PORT: "0", SIGNING_KEY: KEY },
  );
  const document = parse(source("routes.yaml"));
  document.routes[0].webhook.url = `http://127.0.0.1:${await nextLine()}`;
  const slack = await startReceiver();
  const env = { SCHEDULER_SIGNING_KEY: KEY, VISION_SLACK_URL: slack.url };
  const publisher = await openDispatcher(parseRoutes(document, "the docs"), new MemoryCluster(), {
    log: silentLog,
    env,
  });
  await publisher.publish([event]);
  await publisher.close();
  expect(await nextLine()).toBe("dev.unstick.job.failed.v1: train, ImageNotFound");
  expect(slack.requests).toHaveLength(1);
});
