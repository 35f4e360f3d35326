import { afterAll, beforeAll, describe, it, vi } from "vitest";
import { runAsChart } from "../harness/as-chart.ts";
import { sharedCluster } from "../harness/cluster/shared.ts";
import { complaintsOf, eventsOf, installIncidentCrd, suiteFiles } from "../harness/product.ts";
import { describeTier } from "../harness/tiers.ts";
import { runUnstick } from "../harness/unstick.ts";

const POLICY = {
  classes: { missing: { grace: "4s" }, transient: { grace: "4s" } },
  requeue: { firstWait: "10s", longestWait: "10s" },
  outage: { maxHold: "0" },
  overrides: [{ match: { labels: { doomed: "true" } }, patience: "20s" }],
};

describeTier("cluster", "Jobs with no retry to spend, under the chart's rights", () => {
  const cluster = sharedCluster();
  const file = suiteFiles();
  let namespace: string;
  let release: Awaited<ReturnType<typeof runAsChart>>;

  function submit(name, repository, { container = {}, labels = {} } = {}) {
    const containers = [
      { name: "main", image: `registry.test/${repository}/${namespace}:1`, command: ["true"], ...container },
    ];
    const template = { spec: { restartPolicy: "Never", terminationGracePeriodSeconds: 0, containers } };
    const spec = { backoffLimit: 0, template };
    return cluster.apply({ apiVersion: "batch/v1", kind: "Job", metadata: { namespace, name, labels }, spec });
  }

  const eventsAbout = (name) => eventsOf(release.unstick).filter(({ data }) => data.job?.name === name);
  const requeued = (name) =>
    vi.waitUntil(() => eventsAbout(name).find(({ data }) => data.requeued), { timeout: 120_000, interval: 200 });

  async function ended(name, type) {
    await cluster.kubectl("wait", `--for=condition=${type}`, "--timeout=150s", `job/${name}`, "-n", namespace);
    return cluster.get("job", namespace, name);
  }

  beforeAll(async () => {
    await installIncidentCrd(cluster);
    namespace = await cluster.namespace("requeue");
    release = await runAsChart(cluster, file, { mode: "enforce", enforceNamespaces: [namespace], policy: POLICY });
  });
  afterAll(() => release?.stop());

  describe.concurrent("a job", () => {
    it("gives its pod back while its Secret is missing, says so, and then completes", async ({ expect }) => {
      await submit("late-secret", "ok", { container: { envFrom: [{ secretRef: { name: "hub" } }] } });
      const { data } = await requeued("late-secret");
      await expect.poll(() => cluster.list("pods", namespace, "job-name=late-secret")).toEqual([]);
      const described = await cluster.kubectl("describe", "job", "late-secret", "-n", namespace);
      expect(described).toMatch(/unstick.dev\/requeued:.*SecretMissing[\s\S]*Requeued .*unstick release/);
      const explained = await runUnstick([
        "explain",
        "job/late-secret",
        "-n",
        namespace,
        "--kubeconfig",
        cluster.kubeconfig,
      ]);
      expect(explained.stdout).toMatch(/requeued the job/);

      await cluster.kubectl("create", "secret", "generic", "hub", "-n", namespace);
      const { metadata, status } = await ended("late-secret", "Complete");
      expect([metadata.uid, status.failed]).toEqual([data.job.uid, undefined]);
      await expect.poll(() => eventsAbout("late-secret").at(-1).type).toBe("dev.unstick.job.recovered.v1");
    });

    it.for([
      ["late-image", "late-40", "ImageNotFound"],
      ["registry-away", "flaky-40", "ImagePullFailed"],
    ])("%s is requeued, and completes under the same UID", async ([name, repository, cause], { expect }) => {
      await submit(name, repository);
      const { data } = await requeued(name);
      const { metadata, status } = await ended(name, "Complete");
      expect([data.cause, metadata.uid, status.failed]).toEqual([cause, data.job.uid, undefined]);
    });

    it("with a typo is freed, and then failed with its cause", async ({ expect }) => {
      await submit("typo", "missing", { labels: { doomed: "true" } });
      await requeued("typo");
      const { status } = await ended("typo", "Failed");
      expect(status.conditions.find(({ type }) => type === "Failed").reason).toBe("ImageNotFound");
    });
  });

  it("is refused nothing", async ({ expect }) => {
    expect((await cluster.auditedRequests(release.user)).filter(({ code }) => code === 403 || code === 422)).toEqual(
      [],
    );
    expect(complaintsOf(release.unstick)).toEqual([]);
  });
});
