import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { suiteFiles } from "../harness/product.ts";
import { runUnstick } from "../harness/unstick.ts";
import { caseFile, caseLines } from "../replay/rerecord.ts";

const jsonl = (lines) => lines.map((line) => `${JSON.stringify(line)}\n`).join("");

describe.concurrent("unstick replay", () => {
  const write = suiteFiles();
  const stuck = caseLines("image-not-found");

  test("marks a job that a policy would have failed too soon, and no doomed one", async () => {
    const policy = write("hasty.json", { classes: { missing: { action: "fail", grace: "20s" } } });
    const files = ["secret-arrives-late", "secret-missing", "crash-loop"].map(caseFile);
    const stories = (await runUnstick(["replay", ...files, "--policy", policy])).stdout.split("\n\n");
    const failed = stories.filter((explanation) => / failed {2}/.test(explanation));
    expect(failed).toHaveLength(3);
    expect(failed.filter((explanation) => explanation.includes("Failed too soon"))).toEqual([
      expect.stringContaining("secret-arrives-late/"),
    ]);
  });

  test("tells each example's story", async () => {
    const { code, stdout, stderr } = await runUnstick(["replay", "events/examples"]);
    expect([code, stderr]).toEqual([0, ""]);
    const stories = stdout
      .split("\n\n")
      .slice(1, -1)
      .map((explanation) => [
        explanation.match(/^.*?(?= \S+\/)/)[0],
        explanation.match(/stuck +(\w+)/)?.[1],
        explanation.match(/(?<=:\d\d {2})\w+/g).at(-1),
      ]);
    expect(stories).toEqual([
      ["TFJob", "ImageNotFound", "requeued"],
      ["Job", "SecretMissing", "recovered"],
      ["Job", undefined, "ended"],
      ["Trial", "ChildFailed", "failed"],
      ["PyTorchJob", "RetryLimitExceeded", "failed"],
      ["TFJob", "ImagePullFailed", "replaced"],
      ["Volcano Job", "CrashLoop", "failed"],
      ["Job", "OutOfMemory", "failed"],
    ]);
    expect(stdout).toContain("1m30s after the first sign; suspended for 1m");
    expect(stdout).toMatch(
      /^11 jobs: 4 failed by unstick, 1 still requeued, 1 had a pod replaced, 1 recovered, .*3 left alone\.$/m,
    );
  });

  test("npm start prints what the README shows", async () => {
    const { stdout } = await runUnstick(manifest.scripts.start.split(" ").slice(2));
    expect(stdout).toContain("ValueError: shard-00017.tar");
    expect(readFileSync("README.md", "utf8")).toContain(stdout.slice(stdout.indexOf("Job ")));
  });

  test("standard input gives the same bytes as the file", async () => {
    const [file, piped] = await Promise.all([
      runUnstick(["replay", caseFile("image-not-found"), "--json"]),
      runUnstick(["replay", "-", "--json"], { input: readFileSync(caseFile("image-not-found")) }),
    ]);
    expect(file.stdout).toContain("dev.unstick.job.failed.v1");
    expect(piped).toEqual(file);
  });

  test("a cut file tells what came before the cut, names the line, and fails", async () => {
    const { code, stdout, stderr } = await runUnstick(["replay", "-"], { input: jsonl(stuck).slice(0, -20) });
    expect(stdout).toMatch(/requeued +1m30s/);
    expect(stderr).toMatch(new RegExp(`^unstick: standard input:${stuck.length}: .*\n$`));
    expect(code).toBe(1);
  });

  test("so does a malformed object", async () => {
    const last = stuck.findLast(({ object }) => object?.kind === "Job");
    const bad = { ...last, object: { ...last.object, metadata: { name: "a", uid: "b", ownerReferences: 1 } } };
    const { stdout, stderr } = await runUnstick(["replay", "-"], { input: jsonl([...stuck.slice(0, 40), bad]) });
    expect(stdout).toContain("ImageNotFound");
    expect(stderr).toMatch(/^unstick: standard input:41: .*ownerReferences.*\n$/);
  });

  test("a job that is spared in an outage says why", async () => {
    const { stdout } = await runUnstick(["replay", caseFile("registry-outage-denies-everyone")]);
    expect(stdout).toMatch(/held back from \d+ jobs because of an outage/);
  });

  test("a job that is still stuck at the end shows what was to come", async () => {
    const end = new Date(Date.parse(stuck[0].time) + 60_000).toISOString();
    const input = jsonl([...stuck.filter(({ time }) => time < end), { time: end, type: "BOOKMARK" }]);
    expect((await runUnstick(["replay", "-"], { input })).stdout).toMatch(
      /To be requeued at [\d:]+ [\s\S]*1 still stuck/,
    );
  });

  test("a job's text cannot steer the terminal", async () => {
    const input = jsonl(caseLines("secret-missing")).replaceAll('\\"hub\\"', '\\"\\u001b[2Jhub\\u202e\\"');
    const { stdout } = await runUnstick(["replay", "-"], { input });
    expect(stdout).toContain("[2Jhub");
    expect([...stdout].filter((character) => "\u001b\u202e".includes(character))).toEqual([]);
  });

  test("a watch of pods alone says what is missing", async () => {
    const input = jsonl(
      stuck.filter(({ object }) => object?.kind === "Pod").map(({ type, object }) => ({ type, object })),
    );
    const { code, stderr } = await runUnstick(["replay", "-"], { input });
    expect(stderr).toMatch(/has no times[\s\S]*holds no job/);
    expect(code).toBe(0);
  });

  describe("of a real PyTorch job that deadlocks, among others", () => {
    const recording = "test/replay/pytorch-deadlock.jsonl.gz";
    const causes = { Hang: { reportAfter: "1m", action: "fail", grace: "2m" } };

    test("fails those that hang, with no Prometheus to ask", async () => {
      const policy = write("hangs.json", { hangs: {}, causes });
      const { stdout, stderr } = await runUnstick(["replay", recording, "--policy", policy]);
      expect(stderr).toBe("");
      const jobs = stdout.match(/(?<=^Job \S+\/).+/gm);
      expect(jobs.sort()).toEqual(["deadlocked", "spins-on-gpu", "works-briefly"]);
      expect(stdout).toContain("9 jobs: 3 failed by unstick, 6 left alone.");
    });

    test("says that the signals are not used without hangs in the policy", async () => {
      expect((await runUnstick(["replay", recording])).stderr).toMatch(/metrics are not used.*--policy with hangs/);
    });
  });

  test.for(["--policy", "--compare"])("%s with hangs says so if the input has no signals", async (flag) => {
    const policy = write(`${flag}.json`, { hangs: {} });
    const { code, stderr } = await runUnstick(["replay", caseFile("healthy-run"), flag, policy]);
    expect([code, stderr]).toEqual([0, expect.stringContaining("holds no metrics, so hangs cannot be detected")]);
  });

  test("--compare lists the verdicts that change, and no others", async () => {
    const policy = write(
      "hasty.yaml",
      "causes: {SecretMissing: {action: fail, grace: 40s}, OutOfMemory: {action: report}}",
    );
    const { stdout } = await runUnstick(["replay", "events/examples", "--compare", policy]);
    const [table, summary] = stdout.split("\n\n");
    expect(table.split("\n").slice(1)).toEqual([
      expect.stringMatching(/^Job secret-arrives-late\/train +SecretMissing +recovered [\d:]+ +failed [\d:]+$/),
      expect.stringMatching(/^Job oom-loop\/train +OutOfMemory +failed [\d:]+ +stuck [\d:]+$/),
    ]);
    expect(summary).toContain("changes the verdict on 2 of 11 jobs");
  });

  test("--html overwrites no recording, and checks its folder first", async () => {
    const recording = write("precious.jsonl", jsonl(stuck));
    const forgotten = await runUnstick(["replay", "--html", recording, caseFile("healthy-run")]);
    expect([forgotten.code, readFileSync(recording, "utf8")]).toEqual([1, jsonl(stuck)]);
    const nowhere = await runUnstick(["replay", recording, "--html", join(dirname(recording), "no/page.html")]);
    expect(nowhere).toMatchObject({
      code: 1,
      stdout: "",
      stderr: expect.stringMatching(/^unstick: Cannot write .*\n$/),
    });
  });
});
