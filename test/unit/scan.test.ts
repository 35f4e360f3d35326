import { gzipSync } from "node:zlib";
import { describe, expect, it } from "vitest";
import { stringify } from "yaml";
import { readDumps } from "../../cli/scan/read-dumps.ts";
import { policySchema } from "../../shared/policy/schema.ts";
import { assess } from "../../simulator/scan/assess.ts";
import { runUnstick } from "../harness/unstick.ts";
import { caseLines } from "../replay/rerecord.ts";
import { cases, isDoomed, playCase } from "../replay/score.ts";
import { ENCODINGS, temporaryDirectory } from "./input-fixtures.ts";

const { save } = temporaryDirectory();
const listOf = (items) => ({ apiVersion: "v1", items, kind: "List" });

/** What kubectl would have listed that many seconds into a case, or else at its end. */
function snapshot(name, seconds = Number.POSITIVE_INFINITY) {
  const lines = caseLines(name);
  const at = Math.min(Date.parse(lines[0].time) + seconds * 1000, Date.parse(lines.at(-1).time));
  const objects = new Map();
  for (const { type, object } of lines.filter(({ time }) => Date.parse(time) <= at)) {
    if (type === "DELETED") objects.delete(object.metadata.uid);
    else if (type !== "BOOKMARK") objects.set(object.metadata.uid, object);
  }
  return { at, items: [...objects.values()] };
}

async function problemsIn({ at, items }) {
  const inventory = await readDumps([save("dump.json", JSON.stringify(listOf(items)))], policySchema.parse({}), at);
  return (await assess(inventory, policySchema.parse({}))).flatMap(({ problem }) => problem ?? []);
}

const scan = (items, ...flags) => runUnstick(["scan", "-f", "-", ...flags], { input: JSON.stringify(listOf(items)) });
const without = (kind, { items }) => items.filter((item) => item.kind !== kind);

describe("one look at a case", () => {
  // Their evidence is in pods that are gone or in earlier statuses, which only a watch has seen.
  const NEEDS_HISTORY =
    /^(pods-deleted-repeatedly|kueue-readmits-|hold-expires|outage-trickles-in|established-crashes-|one-404-|mpi-workers-running-)/;
  const seenAtOnce = cases.filter(([name]) => !NEEDS_HISTORY.test(name));

  it.for(seenAtOnce.filter(([, want]) => isDoomed(want)))(
    "names the cause and the action that watching leads to: %s",
    async ([name]) => {
      const [{ cause, what }] = (await playCase(name)).actions;
      const [problem] = await problemsIn(snapshot(name));
      const action = { failed: "fail", requeued: "requeue", replaced: "replace" }[what];
      expect(problem).toMatchObject({ state: "Stuck", finding: { cause }, expected: { action, blocker: undefined } });
    },
  );

  it.for(seenAtOnce.filter(([, want]) => want.expect === "leave"))(
    "never calls an action overdue on a job that needs none: %s",
    async ([name]) => {
      for (const seconds of [30, 120, 300, 600, 1200, 3600]) {
        const dump = snapshot(name, seconds);
        if (!dump.items.some(({ kind }) => kind === "Pod")) continue;
        const overdue = (await problemsIn(dump)).filter(
          ({ expected, finding }) =>
            ["fail", "requeue"].includes(expected.action) &&
            !expected.blocker &&
            finding.since + expected.grace < dump.at,
        );
        expect(overdue, `at ${seconds} s`).toEqual([]);
      }
    },
  );

  it("lists a job that unstick has requeued", async () => {
    const job = snapshot("image-not-found").items.find(({ kind }) => kind === "Job");
    const mark = {
      count: 2,
      cause: "ImageNotFound",
      retryAt: "2026-06-01T08:04:00.000Z",
      failAt: "2026-06-01T08:31:00.000Z",
    };
    const annotations = { "unstick.dev/requeued": JSON.stringify(mark) };
    const items = [{ ...job, metadata: { ...job.metadata, annotations }, spec: { ...job.spec, suspend: true } }];
    expect((await scan(items)).stdout).toMatch(/ImageNotFound +2 +2026-06-01 08:04:00 UTC[\s\S]*has requeued 1 job/);
    expect(JSON.parse((await scan(items, "-o", "json")).stdout).requeued).toMatchObject([mark]);
  });

  it("sees an outage across jobs", async () => {
    const problems = await problemsIn(snapshot("registry-outage-denies-everyone", 400));
    expect(problems.map(({ expected }) => expected.blocker.rule)).toEqual(Array(12).fill("outage"));
  });

  it.for([
    [{ "unstick.dev/hold": "2h" }, [{ expected: { blocker: { rule: "hold" } } }]],
    [{ "unstick.dev/mode": "observe" }, [{ expected: { action: "report" } }]],
    [{ "unstick.dev/mode": "off" }, []],
  ])("honours %j", async ([annotations, problems]) => {
    const dump = snapshot("image-not-found");
    dump.items.find(({ kind }) => kind === "Job").metadata.annotations = annotations;
    expect(await problemsIn(dump)).toMatchObject(problems);
  });

  it("reads YAML as PowerShell saves it, and a dump in several files", async () => {
    const dump = snapshot("configmap-volume-missing");
    const yaml = (items) =>
      items
        .map((item) => `---\n${stringify(item)}`)
        .join("")
        .replaceAll("\n", "\r\n");
    const files = [
      save("events.yaml", ENCODINGS["UTF-16LE with a BOM"](yaml(dump.items.filter(({ kind }) => kind === "Event")))),
      save("rest.yaml.gz", gzipSync(yaml(without("Event", dump)))),
    ];
    const assessments = await assess(await readDumps(files, policySchema.parse({}), dump.at), policySchema.parse({}));
    expect(assessments.map(({ problem }) => problem)).toEqual(await problemsIn(dump));
  });
});

describe.concurrent("unstick scan -f", () => {
  it("prints the job with the most GPUs first, and each cause's remedy once", async ({ expect }) => {
    const { items, at } = snapshot("one-stuck-among-100-workers");
    const all = [...snapshot("sweep-shares-one-bad-image").items, ...items];
    const { code, stdout, stderr } = await scan(all, "-o", "wide", "--at", new Date(at).toISOString());
    expect({ code, stderr }).toEqual({ code: 2, stderr: "" });
    expect(stdout.split("\n")[1]).toMatch(
      /^team +tfjob\/train +Stuck +ImagePullFailed +\w+ +100 +would replace pod train-worker-57 after 5m +\S+ +pod /,
    );
    expect(stdout).toContain("\nImageNotFound in job/job-0 and 11 more\n");
    expect(stdout).toMatch(
      /\nChecked 13 active jobs in the dump: 13 are stuck, holding 112 GPUs\.\n\nNot checked: .*hang.*\n$/,
    );
  });

  it("keeps the fields that scripts rely on", async ({ expect }) => {
    const { jobs, ...rest } = JSON.parse((await scan(snapshot("one-stuck-among-100-workers").items, "-ojson")).stdout);
    const notCovered = { onlyReported: [], servicePods: 0, hangs: true };
    expect(rest).toEqual({ version: 1, notCovered, at: expect.any(String), checked: 1, optedOut: 0, unseen: [] });
    expect(Object.keys(jobs[0]).join(" ")).toBe(
      "job state cause class message hint since evidence pods affectedPods gpus rule setting would",
    );
    expect(jobs[0].would).toEqual({ action: "replace", graceSeconds: 300 });
  });

  it("exits with 0 for a mere suspect, and needs --at to see that quiet trouble has lasted", async ({ expect }) => {
    const { items, at } = snapshot("trial-child-failed");
    const [undated, dated] = await Promise.all([scan(items), scan(items, "--at", new Date(at).toISOString())]);
    expect(undated).toMatchObject({ code: 0, stdout: expect.stringMatching(/Suspect[\s\S]*pass --at/) });
    expect(dated.code).toBe(2);
  });

  it("says what the dump lacks", async ({ expect }) => {
    const { items, at } = snapshot("tfjob-image-not-found");
    const pods = items.filter(({ kind }) => kind === "Pod");
    const { stderr, stdout } = await scan(pods, "--at", new Date(at).toISOString());
    expect(stdout).toMatch(/tfjob\/train +Stuck +ImageNotFound .* unknown: its TFJob was not seen/);
    expect(stderr).toMatch(/^Warning: The dump has no Events.*\nWarning: The dump lacks the TFJob objects/);
  });

  it("prints a job's text as text", async ({ expect }) => {
    const { items } = snapshot("no-gpu-capacity");
    const hostile = JSON.parse(JSON.stringify(items).replaceAll("Insufficient", "\\u001b[2J\\u009b\\u202e\\n"));
    for (const { stdout } of await Promise.all(["wide", "json", "yaml"].map((format) => scan(hostile, "-o", format)))) {
      expect(stdout).toContain("Unschedulable");
      expect(stdout.replaceAll("\n", "")).not.toMatch(/[\p{Cc}\u202e]/u);
    }
  });

  it.for([
    ["a recording", caseLines("healthy-run").slice(0, 1), "standard input:1: this is a recording"],
    ["jobs alone", snapshot("crash-loop").items.filter(({ kind }) => kind === "Job"), "There are no pods or Events"],
    ["a manifest", [{ apiVersion: "v1", kind: "Pod", metadata: { name: "a" } }], ".*:1: this Pod is not as a cluster"],
  ])("refuses %s, instead of finding nothing stuck", async ([, items, start], { expect }) => {
    expect(await scan(items)).toEqual({
      code: 1,
      stdout: "",
      stderr: expect.stringMatching(`^unstick: ${start}.*\n$`),
    });
  });
});
