import { Registry } from "prom-client";
import { describe, expect, test } from "vitest";
import { exporterMetrics } from "../../hosts/process/exporter-metrics.ts";
import { BusyCluster } from "../builders/busy-cluster.ts";
import { batchJob } from "../builders/controllers.ts";
import { DENIED, notFound } from "../builders/kubelet.ts";
import { every } from "../builders/stream.ts";
import { samplesIn } from "../harness/metrics.ts";

const OWN_IMAGES = 1e6;

/** A sound job with an image of its own comes every 50 seconds. */
function busy(until: number, outage?) {
  const cluster = new BusyCluster(7);
  cluster.soundJobs(every(50, 1, until), OWN_IMAGES, outage);
  return cluster;
}

const failedAt = ({ actions }) => actions.map(({ at }) => at);

describe("everyday mistakes among jobs that start", () => {
  test("a missing Secret every 100 seconds is no outage once that is usual", async () => {
    const cluster = busy(5400);
    const times = every(100, 10, 4800);
    for (const [turn, at] of times.entries()) {
      const { pod } = cluster.submit(at, `n${turn % 40}`, { namespace: `team-${turn % 7}` });
      pod.waits(at + 2, "CreateContainerConfigError", `secret "token-${turn}" not found`);
    }
    const { actions } = await cluster.play({ until: 5400 });
    const late = actions.filter(({ at, since }) => at - (Date.parse(since) - cluster.start) / 1000 > 300);
    expect(actions).toHaveLength(times.length);
    // The rate counts as usual once it has lasted an hour.
    expect(late.filter(({ since }) => Date.parse(since) > cluster.start + 4000_000)).toEqual([]);
  });

  test("a typo every 90 seconds is failed within five minutes", async () => {
    const cluster = busy(3000);
    for (const at of every(90, 30, 2600)) cluster.typo(at);
    const { delays, harmed } = await cluster.outcome(3000);
    expect(Math.max(...delays)).toBeLessThan(300);
    expect(harmed).toBe(0);
  });
});

describe("a registry that turns everybody away for 25 minutes", () => {
  const down = { from: 1500, until: 3000, error: () => DENIED };

  test("harms no job, although without the hold it would", async () => {
    expect((await busy(3900, down).outcome(3900)).harmed).toBe(0);
    expect((await busy(3900, down).outcome(3900, { outage: { maxHold: "0s" } })).harmed).toBeGreaterThan(20);
  });

  test("holds no job that pulls from another", async () => {
    const cluster = busy(2700, down);
    const image = "other.example.com/team/train:1";
    cluster.submit(2400, "n1", { image }).pod.pullFails(DENIED, { from: 2403, until: 2700 });
    expect(failedAt(await cluster.play({ until: 2700 }))).toEqual([expect.closeTo(2525, -1.5)]);
  });

  test("holds a typo in the same words only until pulls work again", async () => {
    const cluster = busy(3900, { ...down, error: notFound });
    const image = "registry.example.com/team/train:typo";
    cluster.submit(2000, "n1", { image }).pod.pullFails(notFound(image), { from: 2003, until: 3900 });
    const { actions } = await cluster.play({ until: 3900 });
    expect(actions.map(({ message }) => message)).toEqual([expect.stringContaining(image)]);
    expect(actions[0].at).toBeGreaterThan(down.until);
  });

  test("shows in a metric for as long as it holds jobs", async () => {
    const cluster = busy(3900, down);
    const held = [];
    for (const at of [1400, 2600, 3800])
      cluster.meanwhile(at, async ({ exporter, now }) => {
        const registry = new Registry();
        exporterMetrics(registry, now)({ exporter, watches: { heardAt: () => [] } }, now);
        held.push(samplesIn(await registry.metrics())['unstick_outage_held_jobs{cause="ImagePullDenied"}']);
      });
    await cluster.play({ until: 3900 });
    // Jobs came at 1501, 1551 and so on, and the last has not been reported yet.
    expect(held).toEqual([undefined, 22, undefined]);
  });
});

const UNREACHABLE = `Error creating: Internal error occurred: failed calling webhook "inject.example.com": dial tcp 10.0.0.9:443: connect: connection refused`;
const noDriver = (name: string) =>
  `MountVolume.MountDevice failed for volume "data" : driver name ${name} not found in the list of registered CSI drivers`;

/** Each adds a job that cannot start from `from` until `until`, on one of three nodes and in one of three namespaces. */
const VICTIMS = {
  webhook(cluster, turn: number, from: number, until: number) {
    const job = batchJob(cluster, { name: `victim-${turn}`, namespace: `mesh-${turn % 3}`, at: from });
    job.refused(UNREACHABLE, { from: from + 1, until });
    job.pod({ at: until + 5, node: `n${turn % 3}` }).runs(until + 10);
  },
  driver(cluster, turn: number, from: number, until: number, driver = "fs.example.com") {
    const { pod } = cluster.submit(from, `n${turn % 3}`, { namespace: `data-${turn % 3}` });
    pod.warns("FailedMount", noDriver(driver), { from: from + 3, until, step: 120 }).runs(until + 10);
  },
};

describe.each(Object.entries(VICTIMS))("a %s that only some jobs need", (_, addVictim) => {
  test("harms none of them in two hours, while the other jobs start", async () => {
    const cluster = new BusyCluster(7);
    cluster.soundJobs(every(200, 1, 8400), OWN_IMAGES);
    for (const [turn, at] of every(60, 600, 1020).entries()) addVictim(cluster, turn, at, 7800);
    const { actions, events } = await cluster.play({ until: 8400 });
    expect(actions).toEqual([]);
    expect(events.filter(({ what }) => what === "recovered")).toHaveLength(7);
  });

  test("holds a job that is still stuck no longer once the others have started", async () => {
    const cluster = new BusyCluster(7);
    cluster.soundJobs(every(200, 1, 6000), OWN_IMAGES);
    for (const [turn, at] of every(60, 600, 1020).entries()) addVictim(cluster, turn, at, turn === 3 ? 9000 : 3000);
    const [at, ...others] = failedAt(await cluster.play({ until: 6000 }));
    expect([at > 3000 + 1800, others]).toEqual([true, []]);
  });
});

test("one driver's outage holds no job that names another", async () => {
  const cluster = new BusyCluster(7);
  for (const [turn, at] of every(60, 600, 1020).entries()) VICTIMS.driver(cluster, turn, at, 4000);
  VICTIMS.driver(cluster, 7, 700, 4000, "typo.example.com");
  const { actions } = await cluster.play({ until: 3000 });
  expect(actions.map(({ message }) => message)).toEqual([expect.stringContaining("typo.example.com")]);
});
