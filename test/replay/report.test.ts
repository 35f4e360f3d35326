import { describe, expect, it } from "vitest";
import { parse } from "yaml";
import { painter } from "../../cli/output/colour.ts";
import { policyLines } from "../../cli/report/graces.ts";
import { Periods } from "../../cli/report/html/periods.ts";
import { reportLines } from "../../cli/report/report-lines.ts";
import { csvLines } from "../../cli/report/row-data.ts";
import { summarize } from "../../cli/report/summary.ts";
import { CLASS_NAMES } from "../../shared/classifier/causes.ts";
import { HOUR, MINUTE } from "../../shared/runtime/duration.ts";
import { batchJob } from "../builders/controllers.ts";
import { observe, stuckJobs } from "../builders/observed.ts";
import { Stream } from "../builders/stream.ts";
import { caseLines } from "./rerecord.ts";

const NO_SECRET = ["CreateContainerConfigError", 'secret "hub" not found'];
const NO_MAP = ["CreateContainerConfigError", 'configmap "settings" not found'];

const textOf = (summary) => reportLines(summary, painter({}, {})).join("\n");
const pasted = ({ suggestions }) => parse(policyLines(suggestions).join("\n"));

/** One job whose Secret is missing for so many seconds. */
function lateSecret(seconds: number, options = {}) {
  const stream = new Stream();
  const pod = batchJob(stream, options).pod({ gpus: 8 });
  pod.waits(5, ...NO_SECRET).runs(5 + seconds);
  return { stream, pod };
}

describe("the suggested grace", () => {
  it("spares, when pasted from the terminal, every job that was harmed, and the doomed are still failed", async () => {
    const [stream, until] = [stuckJobs(42, 600), 30_000];
    const summary = await observe(stream, until);
    const harmed = summary.incidentRows.filter((row) => row.wouldHaveHarmed).map(({ job }) => job.name);
    const failedUnder = async (policy) => (await stream.play({ until, policy })).actions.map(({ job }) => job.name);
    expect(harmed.length).toBeGreaterThan(2);
    expect(await failedUnder({})).toEqual(expect.arrayContaining(harmed));

    const failed = await failedUnder(parse(textOf(summary).split("add this to the policy:")[1]));
    expect(failed.filter((name) => harmed.includes(name))).toEqual([]);
    expect(failed.length).toBeGreaterThan(10);
  });

  // In each, the cause changes, comes back, or hides behind another.
  it.for([
    "gpu-stack-arrives-late",
    "kueue-secret-fixed-while-queued",
    "mpi-launcher-fails-until-workers-have-room",
    "one-404-among-503s",
    "one-cni-blip-then-long-init",
    "ranks-crash-while-node-is-lost",
    "sibling-429-then-pull-gap2",
  ])("spares %s under a policy that fails for anything in 10 seconds", async (name) => {
    const stream = new Stream();
    const lines = caseLines(name);
    Object.assign(stream, { start: Date.parse(lines[0].time) });
    stream.until = () =>
      lines.map(({ time, type, object }) => ({
        time: Date.parse(time),
        object: type === "BOOKMARK" ? undefined : object,
        deleted: type === "DELETED",
      }));
    const until = (Date.parse(lines.at(-1).time) - stream.start) / 1000;
    const classes = Object.fromEntries(CLASS_NAMES.map((name) => [name, { action: "fail", grace: "10s" }]));
    const hasty = { classes: { ...classes, stalled: {} }, patience: "20s", crashLoop: { restarts: 2 } };
    const before = await observe(stream, until, hasty);
    const after = await observe(stream, until, { ...hasty, ...pasted(before) });
    expect([before, after].map(({ totals }) => totals.wouldHaveHarmed)).toEqual([1, 0]);
  });

  it("is the longest trouble and a quarter, with the jobs that it rests on", async () => {
    const { stream } = lateSecret(600);
    batchJob(stream, { name: "quick" })
      .pod()
      .waits(5, ...NO_SECRET)
      .runs(100);
    batchJob(stream, { name: "doomed" })
      .pod()
      .waits(5, ...NO_SECRET);
    batchJob(stream, { name: "other" })
      .pod()
      .waits(5, ...NO_MAP);
    const text = textOf(await observe(stream, 3600));
    expect(text).toMatch(/^SecretMissing +3 +2 +1 +10m\w* +15m\nConfigMapMissing +1 +0 +0 +no change$/m);
    expect(text).toMatch(/\ncauses:\n {2}SecretMissing: { grace: 15m } # 3 observed, 1 harmed$/);
  });

  it("counts neither a wait in a queue before the trouble, nor new trouble that has not passed", async () => {
    const stream = new Stream();
    const job = batchJob(stream, { pods: 1 });
    job
      .pod({ gpus: 8 })
      .unschedulable(2)
      .waits(7200, ...NO_SECRET)
      .runs(7500)
      .deleted(9000);
    job.pod({ at: 9002, name: "again" }).waits(9005, ...NO_SECRET);
    expect(pasted(await observe(stream, 20_000))).toEqual({ causes: { SecretMissing: { grace: "7m" } } });
  });

  it("names the override that would win over it", async () => {
    const overrides = [{ match: { namespaces: ["team"] }, classes: { missing: { grace: "40s" } } }];
    const { suggestions } = await observe(lateSecret(90).stream, 3600, { overrides });
    expect(policyLines(suggestions)).toEqual([
      "# Under causes in overrides[0], which wins over the top of the policy:",
      "#   SecretMissing: { grace: 2m } # 1 observed, 1 harmed",
    ]);
  });

  it("is none for a start deadline, which no grace changes", async () => {
    const stream = new Stream();
    batchJob(stream, { annotations: { "unstick.dev/start-deadline": "5m" } })
      .pod()
      .unschedulable(2)
      .runs(900);
    const summary = await observe(stream, 3600);
    expect(textOf(summary)).toMatch(/^StartDeadlineExceeded +1 +1 +1 +\w+ +set by the job$/m);
    expect(policyLines(summary.suggestions)).toEqual([]);
  });

  it("holds no text of an incident's, even as a cause", async () => {
    const edit = (json) => json.replaceAll('"SecretMissing"', JSON.stringify("X: {}\nmode: enforce\n#"));
    const { suggestions } = await observe(lateSecret(600).stream, 3600, {}, edit);
    expect(suggestions).toMatchObject([{ harmed: 1 }]);
    expect(policyLines(suggestions)).toEqual([]);
  });
});

describe("a published label", () => {
  async function labelled() {
    const stream = new Stream();
    for (const [name, gpus, labels] of [
      ["a", 8, { team: "vision", secret: "x" }],
      ["b", 4, { team: "=speech" }],
      ["c", 2, { team: "vision" }],
      ["d", 1, {}],
    ])
      batchJob(stream, { name, labels })
        .pod({ gpus })
        .waits(5, ...NO_SECRET)
        .runs(3605);
    return observe(stream, 7200);
  }

  it("gets a table, with a row for the jobs that lack it", async () => {
    const text = textOf(await labelled());
    expect(text).toMatch(/^TEAM .*\nvision +2 .* 10\.0\d\n=speech +1 .* 4\.0\d\n\(none\) +1 .* 1\.00$/m);
    expect(text).not.toContain("SECRET");
  });

  it("gets a last column in a spreadsheet, as text", async () => {
    const { incidentRows } = await labelled();
    const column = csvLines(incidentRows, ["team"]).map((line) => line.split(",").at(-1));
    expect(column.sort()).toEqual(["", "'=speech", "label:team", "vision", "vision"]);
  });

  it("is not found on a prototype", async () => {
    const summary = await labelled();
    const { byLabel } = summarize(summary.incidentRows, summary, { labels: ["constructor"] });
    expect(byLabel.get("constructor")).toMatchObject([{ name: "", incidents: 4 }]);
  });
});

it("charts GPU time in the hours in which it was held, and not between two spells", async () => {
  const stream = new Stream();
  const job = batchJob(stream, { pods: 1 });
  job
    .pod({ gpus: 8 })
    .waits(5, ...NO_SECRET)
    .runs(5400)
    .deleted(10_795);
  job
    .pod({ at: 10_798, name: "again", gpus: 8 })
    .waits(10_800, ...NO_SECRET)
    .runs(12_600);
  const summary = await observe(stream, 24 * 3600);
  const hoursFrom = (from) =>
    new Periods({ ...summary, from }).gpuHours(summary.incidentRows).slice(0, 5).map(Math.round);
  expect(hoursFrom(summary.from)).toEqual([8, 4, 0, 4, 0]);
  expect(hoursFrom(summary.from + HOUR + 15 * MINUTE)).toEqual([2, 0, 4, 0, 0]);
});

it("lists the error that jobs crashed with, as text", async () => {
  const crash = {
    kind: "program",
    error: "=KeyError: \u001b[2J'lr'",
    pod: "p",
    podUid: "u",
    container: "c",
    source: "log",
  };
  const withCrash = (json) => json.replace('"history":', `"crash":${JSON.stringify(crash)},"history":`);
  const summary = await observe(lateSecret(3600).stream, 7200, {}, withCrash);
  expect(textOf(summary)).toMatch(/^1 +8\.0\d +team\/train +=KeyError: \\u001b\[2J'lr'$/m);
  expect(csvLines(summary.incidentRows)[1]).toMatch(/,'=KeyError: \\u001b\[2J'lr'$/);
});
