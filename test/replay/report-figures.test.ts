import { describe, expect, it } from "vitest";
import { painter } from "../../cli/output/colour.ts";
import { readCapacity } from "../../cli/report/capacity.ts";
import { reportLines } from "../../cli/report/report-lines.ts";
import { blamesIn, rowOfIncident } from "../../cli/report/rows.ts";
import { summarize } from "../../cli/report/summary.ts";
import { parseIncident } from "../../shared/incident/incident.ts";
import { NODES } from "../../shared/kubernetes/objects/resource.ts";
import { DAY, HOUR } from "../../shared/runtime/duration.ts";
import { MemoryCluster } from "../../simulator/memory-cluster.ts";
import { batchJob } from "../builders/controllers.ts";
import { Fleet, NO_DRIVER, nodeObject } from "../builders/fleet.ts";
import { Stream } from "../builders/stream.ts";

const NO_SECRET = ["CreateContainerConfigError", 'secret "hub" not found'];

async function reportOn(stream, { until = 7200, enforce = false, blames = undefined, span = {}, ...options } = {}) {
  const { incidents } = await stream.play({ until, enforce, policy: options.policy, requeues: options.requeues });
  const rows = incidents.flatMap((one) => rowOfIncident(parseIncident(one), blames) ?? []);
  const whole = { from: stream.start, to: stream.start + until * 1000 };
  return summarize(rows, { ...whole, ...span }, { assumeStuck: HOUR, ...options });
}

/** A Job with no retries, whose 8 GPUs are held for so many seconds until its pod fails. */
function dies(stream, name, node, seconds, ending = {}) {
  const job = batchJob(stream, { name, spec: { backoffLimit: 0 } });
  const pod = job.pod({ node, gpus: 8 });
  if (!ending.reason) pod.runs(2);
  pod.exits(seconds, ending.reason ? 128 : 1, { phase: "Failed", ...ending });
  job.ends(seconds + 1, "Failed", "BackoffLimitExceeded");
  return job;
}

function lacksSecret(stream, node = "n0") {
  return batchJob(stream, { name: "late" })
    .pod({ node, gpus: 8 })
    .waits(5, ...NO_SECRET);
}

describe("a loss is charged to what was to blame", () => {
  function brokenNode() {
    const fleet = new Fleet();
    for (const name of ["a", "b"]) dies(fleet, name, "n3", 45, { reason: "StartError", message: NO_DRIVER });
    lacksSecret(fleet).runs(3605);
    return fleet;
  }

  it("names the broken node with the jobs that it killed, and not a node where a job lacked its Secret", async () => {
    const { byNode, totals } = await reportOn(brokenNode());
    expect(byNode).toMatchObject([{ name: "n3", failedByOwner: 2, gpuHours: 0.2 }]);
    expect(totals).toMatchObject({ failedRunGpuHours: 0.2, stuckGpuHours: expect.closeTo(8, 1) });
  });

  it("still names the node after the incidents of ordinary failures are gone", async () => {
    const fleet = brokenNode();
    dies(fleet, "bug", "n1", 45);
    expect(await reportOn(fleet, { until: (3 * DAY) / 1000 })).toMatchObject({
      byNode: [{ name: "n3", incidents: 2 }],
      ordinaryFailures: 0,
    });
  });

  it("counts a job's own bug apart, unless a NodeIncident names the job", async () => {
    const fleet = new Fleet();
    const { metadata } = dies(fleet, "crash", "n3", 1800).object;
    const alone = await reportOn(fleet);
    expect(alone).toMatchObject({ byNode: [], totals: { gpuHours: 0 }, ordinaryFailureGpuHours: 4 });

    const blames = blamesIn([{ node: { name: "n3" }, status: { jobs: [{ job: metadata, cause: "CrashLoop" }] } }]);
    expect(await reportOn(fleet, { blames })).toMatchObject({
      byNode: [{ name: "n3", gpuHours: 4 }],
      byCause: [{ name: "CrashLoop" }],
      ordinaryFailures: 0,
    });
  });

  it("keeps the stuck time of a job that later fails by itself, without that run", async () => {
    const stream = new Stream();
    const job = batchJob(stream, { spec: { backoffLimit: 0 } });
    const pod = job.pod({ gpus: 8 }).waits(5, ...NO_SECRET);
    pod.runs(1805).exits(6000, 1, { phase: "Failed" });
    job.ends(6001, "Failed", "BackoffLimitExceeded");
    expect((await reportOn(stream)).byCause).toMatchObject([{ name: "SecretMissing", gpuHours: expect.closeTo(4, 1) }]);
  });
});

describe("the share of the cluster's GPU time", () => {
  const stream = new Stream();
  lacksSecret(stream).runs(3605);

  it.for([
    ["over the span", {}, {}, 8 / 64],
    [
      "since the installation, where the span is longer",
      { from: stream.start - DAY },
      { installedAt: stream.start },
      8 / 64,
    ],
    ["of the losses within the span", { from: stream.start + HOUR / 2 }, {}, 4 / 48],
  ])("is taken %s", async ([_, span, installed, share]) => {
    const { cluster } = await reportOn(stream, { span, capacity: { gpus: 32, ...installed } });
    expect(cluster.shareLost).toBeCloseTo(share, 2);
  });

  it("is printed with how it is counted, and never without a total", async () => {
    const text = async (capacity) => reportLines(await reportOn(stream, { capacity }), painter({}, {})).join("\n");
    expect(await text({ gpus: 32 })).toMatch(/^Share: +1[23]% of the cluster's 64.00 GPU-hours$.*the 32 GPUs/ms);
    expect(await text(undefined)).not.toContain("%");
  });

  it("rests on the GPUs of all nodes", async () => {
    const cluster = new MemoryCluster();
    expect(await readCapacity(cluster)).toBeUndefined();
    for (const gpus of [8, 4, 0]) cluster.put(NODES, nodeObject(`n${gpus}`, { gpus }));
    expect(await readCapacity(cluster)).toEqual({ gpus: 12 });
  });
});

describe("what unstick gave back", () => {
  it("is the GPUs of a job that it failed, for the assumed time, and never for the future", async () => {
    const stream = new Stream();
    lacksSecret(stream);
    const policy = { causes: { SecretMissing: { action: "fail", grace: "10m" } } };
    const givenBack = async (options) =>
      (await reportOn(stream, { enforce: true, policy, ...options })).gpuHoursGivenBack;
    expect(await givenBack({})).toBe(8);
    expect(await givenBack({ assumeStuck: HOUR / 4 })).toBe(2);
    expect(await givenBack({ until: 2405 })).toBeCloseTo(4, 1);
    expect(await givenBack({ enforce: false })).toBe(0);
  });

  it.for([
    [true, 1],
    [false, 0],
  ])("counts a job as saved by a replacement only if it ran again: %s", async ([runs, saved]) => {
    const fleet = new Fleet();
    const { job, pod } = fleet.gang(0, "n3", ["n0", "n1"]);
    pod.deleted(600);
    if (runs) job.pod({ at: 601, name: "successor", node: "n2" }).runs(605);
    expect((await reportOn(fleet, { enforce: true })).totals).toMatchObject({ podsReplaced: 1, saved });
  });
});

describe("a job whose Secret is ten minutes late", () => {
  const stream = new Stream();
  lacksSecret(stream).runs(605);
  const textOf = (summary) => reportLines(summary, painter({}, {})).join("\n");

  it("is saved by a requeue, and its GPUs count as given back while it is suspended", async () => {
    const summary = await reportOn(stream, { enforce: true, requeues: true });
    const {
      totals,
      gpuHoursGivenBack,
      incidentRows: [{ firstSeenAt, closedAt }],
    } = summary;
    expect(totals).toMatchObject({ requeued: 1, saved: 1, recovered: 1, gpuHours: expect.closeTo(0.4, 1) });
    expect(gpuHoursGivenBack).toBe(totals.suspendedGpuHours);
    expect(totals.gpuHours + gpuHoursGivenBack).toBeCloseTo((8 * (closedAt - firstSeenAt)) / HOUR, 1);
    expect(textOf(summary)).toMatch(/^Saved: +1 job\nActions: +1 job requeued, 0 failed/m);
  });

  it("would have been requeued and not harmed, where it is only observed", async () => {
    const summary = await reportOn(stream, { requeues: true });
    expect(summary.totals).toMatchObject({ wouldHaveRequeued: 1, wouldHaveFailed: 0, wouldHaveHarmed: 0, saved: 0 });
    expect(textOf(summary)).toContain("would have requeued 1 observed job, of which 1 recovered");
  });
});

it("suggests a grace that spares a job whose Secret comes after unstick has given up on retries", async () => {
  const stream = new Stream();
  lacksSecret(stream).runs(3605);
  const [{ cause, harmed, grace }] = (await reportOn(stream, { requeues: true })).suggestions;
  expect(harmed).toBe(1);
  const policy = { causes: { [cause]: { grace: `${grace / 1000}s` } } };
  expect((await reportOn(stream, { enforce: true, requeues: true, policy })).totals.failedByUnstick).toBe(0);
});
