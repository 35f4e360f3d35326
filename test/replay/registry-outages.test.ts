import { describe, expect, test } from "vitest";
import { INCIDENTS } from "../../shared/kubernetes/objects/resource.ts";
import { BusyCluster } from "../builders/busy-cluster.ts";
import { Fleet } from "../builders/fleet.ts";
import { DENIED, notFound, pullsThenRuns, UNAVAILABLE } from "../builders/kubelet.ts";
import { every } from "../builders/stream.ts";

const policy = { classes: { missing: { action: "fail" }, transient: { action: "fail" } } };
const imageOf = (name) => `registry.example.com/ml/${name}:v1`;

class Site extends Fleet {
  constructor() {
    super(12);
  }

  /** At each time a job pulls an image, by default a new one, and runs. Returns the pods. */
  pulls(times, { image, namespace } = {}) {
    return times.map((at, turn) => {
      const { pod } = this.submit(at, `n${turn % 12}`, { namespace, image: image ?? imageOf(`build-${at}`) });
      return pullsThenRuns(pod.waits(at + 1), at + 2, at + 9);
    });
  }

  /** At each time a job begins to fail its pulls. They work again at `until`, if that is given. */
  fails(times, message, { until, image, namespace } = {}) {
    for (const [turn, at] of times.entries()) {
      const { pod } = this.submit(at, `n${turn % 12}`, { namespace, image: image ?? imageOf(`model-${at}`) });
      pod.pullFails(message, { from: at + 3, until: until ?? at + 1500 });
      if (until) pullsThenRuns(pod, until, until + 9);
    }
    return this;
  }

  restartAt(at) {
    return this.meanwhile(at, (simulation) => simulation.restart());
  }

  async failedAt(until) {
    return (await this.play({ until, policy })).actions.map(({ at }) => at);
  }
}

describe("an outage of the registry fails no job", () => {
  test("where all work is in one namespace", async () => {
    const site = new Site();
    site.pulls(every(90, 1, 1200), { namespace: "ml" });
    site.fails(every(20, 1200, 1440), DENIED, { until: 2400, namespace: "ml" });
    expect(await site.failedAt(3000)).toEqual([]);
  });

  test.each([DENIED, UNAVAILABLE])("where all teams share one image: %#", async (message) => {
    const site = new Site();
    const image = imageOf("platform");
    site.pulls([1], { image });
    site.fails(every(200, 600, 1800), message, { until: 3600, image });
    expect(await site.failedAt(4200)).toEqual([]);
  });

  test("where only three jobs run, and their errors blame the registry", async () => {
    expect(await new Site().fails([10, 30, 50], UNAVAILABLE, { until: 2800 }).failedAt(3400)).toEqual([]);
  });

  test("while it still serves one pull in five", async () => {
    const site = new Site();
    site.pulls([...every(30, 1, 600), ...every(150, 740, 1800)]);
    site.fails(every(30, 600, 1890), DENIED, { until: 1900 });
    expect(await site.failedAt(2400)).toEqual([]);
  });

  test("while jobs start from images that the exporter has never seen pulled", async () => {
    const site = new Site().fails(every(20, 300, 420), DENIED, { until: 1500 });
    for (const at of every(45, 310, 1500)) site.works(at, "n0", { image: imageOf(`cached-${at}`) });
    expect(await site.restartAt(800).failedAt(2100)).toEqual([]);
  });

  test("while jobs start from the nodes' caches", async () => {
    const cluster = new BusyCluster(1);
    cluster.soundJobs(cluster.arrivals(60, 4200), 5, { from: 1200, until: 3600, error: notFound });
    expect(await cluster.outcome(4200, policy)).toMatchObject({ harmed: 0 });
  });

  test("whose first victim comes minutes after the last pull", async () => {
    const site = new Site();
    site.pulls(every(30, 1, 600));
    site.fails(every(45, 900, 1500), DENIED, { until: 1800 });
    expect(await site.failedAt(2400)).toEqual([]);
  });

  test("that meets it just before its end, where typos are an everyday thing", async () => {
    const cluster = new BusyCluster(0);
    cluster.soundJobs(cluster.arrivals(60, 7200), 5, { from: 3600, until: 6000, error: notFound });
    for (const at of cluster.arrivals(300, 6600)) cluster.typo(at);
    expect(await cluster.outcome(7200, policy)).toMatchObject({ harmed: 0 });
  });

  test("although a pull that began before it ends during it", async () => {
    const site = new Site().fails(every(5, 300, 330), DENIED, { until: 1500 });
    for (const until of [400, 430, 460]) pullsThenRuns(site.submit(100, "n0").pod.waits(101), 102, until);
    expect(await site.failedAt(2100)).toEqual([]);
  });
});

test("requeued jobs are not given up during an outage, and a typo is once pulls work", async () => {
  const site = new Site().fails(every(20, 10, 130), DENIED, { until: 7200 });
  const image = imageOf("typo");
  site.submit(200, "n0", { image }).pod.pullFails(DENIED, { from: 203, until: 9600 });
  const { events } = await site.play({ until: 9600, requeues: true });
  expect(new Set(events.filter(({ requeued }) => requeued).map(({ job }) => job.uid)).size).toBe(7);
  const failed = events.filter(({ what }) => what === "failed");
  expect(failed).toMatchObject([{ job: { name: "job-6" }, at: expect.toSatisfy((at) => at > 7200) }]);
});

describe("mistakes are failed in time", () => {
  test("one team's typos, while the registry serves others", async () => {
    const site = new Site();
    site.pulls(every(40, 1, 1200));
    const times = every(70, 180, 740);
    const failedAt = await site.fails(times, DENIED, { namespace: "ml" }).failedAt(1200);
    expect(failedAt.map((at, turn) => at - times[turn] < 300)).toEqual(Array(8).fill(true));
  });

  test("one team that has no credentials for an image that another runs", async () => {
    const site = new Site();
    const image = imageOf("platform");
    site.works(1, "n0", { image });
    const failedAt = await site.fails([100, 103, 106, 109], DENIED, { image, namespace: "ml" }).failedAt(700);
    expect(failedAt).toHaveLength(4);
  });

  test("a deleted image, once the registry serves another", async () => {
    const site = new Site();
    const image = imageOf("old");
    site.pulls([1], { image });
    site.pulls([1100]);
    expect(await site.fails([900], notFound(image), { image }).failedAt(1500)).toEqual([expect.closeTo(1140, -2)]);
  });
});

describe("a restart of the exporter hastens no failure", () => {
  test("of an outage's first victim, although the jobs that started before it are gone", async () => {
    const failedAt = (restartAt) => {
      const site = new Site();
      for (const at of every(100, 1, 1000)) site.works(at, "n0").deleted(at + 80);
      site.submit(1000, "n1").pod.waits(1002, "CreateContainerConfigError", 'secret "token" not found');
      return (restartAt ? site.restartAt(restartAt) : site).failedAt(1800);
    };
    const [usual] = await failedAt();
    expect(usual).toBeGreaterThan(1400);
    expect(await failedAt(1100)).toEqual([expect.toSatisfy((at) => at >= 1480)]);
  });

  test("of jobs that are held for longer than Events are kept", async () => {
    const site = new Site();
    for (const pod of site.pulls(every(90, 1, 600), { namespace: "ml" })) pod.deleted(590);
    site.fails(every(20, 600, 720), DENIED, { until: 9000, namespace: "ml" });
    expect(await site.restartAt(8000).failedAt(9600)).toEqual([]);
  });
});

test("an outage is recognised without listing any incident", async () => {
  const site = new Site().fails(every(1, 1, 31), DENIED, { until: 900 });
  const listed = [];
  site.meanwhile(0, ({ host: { cluster } }) => {
    const { list } = cluster;
    cluster.list = (resource, ...rest) => {
      listed.push(resource);
      return list(resource, ...rest);
    };
  });
  expect(await site.failedAt(600)).toEqual([]);
  expect(listed.length).toBeGreaterThan(30);
  expect(listed).not.toContain(INCIDENTS);
});
