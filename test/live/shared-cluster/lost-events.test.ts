import { beforeAll, it, vi } from "vitest";
import { sharedCluster } from "../../harness/cluster/shared.ts";
import { eventsOf, installIncidentCrd, suiteFiles } from "../../harness/product.ts";
import { createAccount } from "../../harness/rbac.ts";
import { startReceiver } from "../../harness/receiver.ts";
import { describeTier } from "../../harness/tiers.ts";
import { startUnstick } from "../../harness/unstick.ts";

const KEY = `whsec_${btoa("k".repeat(32))}`;
const WAITING = { timeout: 120_000, interval: 500 };
const namesOf = (prefix, count) => Array.from({ length: count }, (_, index) => `${prefix}${index}`);

/** Its pod is gated, so its own controller fails it after a second without the help of a kubelet. */
function failingJob(namespace, name, more = {}) {
  const containers = [{ name: "main", image: "registry.test/ok/trainer:1" }];
  const spec = { restartPolicy: "Never", schedulingGates: [{ name: "test.unstick.dev/gate" }], containers };
  const metadata = { namespace, name, labels: { team: "vision" } };
  return {
    apiVersion: "batch/v1",
    kind: "Job",
    metadata,
    spec: { activeDeadlineSeconds: 1, template: { spec }, ...more },
  };
}

describeTier("cluster", "an installation's webhook", () => {
  const cluster = sharedCluster();
  const save = suiteFiles();
  beforeAll(() => installIncidentCrd(cluster));

  async function setUp(prefix, onTestFinished) {
    const namespace = await cluster.namespace(prefix);
    const { kubeconfig } = await createAccount(cluster, namespace, "run", { watch: true, mode: "observe" });
    const { url, requests } = await startReceiver();
    const routes = save(`${prefix}-routes.json`, {
      version: 1,
      routes: [{ name: "hook", webhook: { url, signingKey: { env: "KEY" } } }],
    });
    const policy = save(`${prefix}-policy.json`, { publishLabels: ["team"] });
    async function run(...flags) {
      const unstick = startUnstick(["run", "--namespaces", namespace, ...flags], {
        env: { KUBECONFIG: kubeconfig, KEY },
      });
      onTestFinished(() => unstick.stop());
      await unstick.waitForLog(/"watching"/);
      return unstick;
    }
    const received = () => [...new Map(requests.map(({ body }) => JSON.parse(body)).map((e) => [e.id, e])).values()];
    return {
      namespace,
      run,
      install: () => run("--routes", routes, "--policy", policy, "--cluster-name", "prod"),
      received,
      failed: () =>
        received()
          .map(({ data }) => data.job.name)
          .sort(),
    };
  }

  it("gets every event while a plain `unstick run` watches the same jobs", async ({ expect, onTestFinished }) => {
    const { namespace, run, install, received, failed } = await setUp("beside", onTestFinished);
    const [installation, plain] = await Promise.all([install(), run()]);
    const [raced, taken] = [namesOf("raced", 20), namesOf("taken", 3)];
    await cluster.apply(...raced.map((name) => failingJob(namespace, name)));
    await expect.poll(failed).toEqual(raced.toSorted());

    // The plain process is certain to be first with these.
    await installation.stop();
    await cluster.apply(...taken.map((name) => failingJob(namespace, name)));
    await expect.poll(() => eventsOf(plain).map(({ data }) => data.job.name)).toEqual(expect.arrayContaining(taken));
    await install();
    await expect.poll(failed).toEqual([...raced, ...taken].sort());
    for (const event of received())
      expect(event).toMatchObject({ source: "/unstick/prod", data: { cluster: "prod", labels: { team: "vision" } } });
  });

  it("gets the failures of Jobs that came and went during a restart", async ({ expect, onTestFinished }) => {
    const { namespace, install, received, failed } = await setUp("restart", onTestFinished);
    await (await install()).stop();
    const names = namesOf("brief", 20);
    await cluster.apply(...names.map((name) => failingJob(namespace, name, { ttlSecondsAfterFinished: 0 })));
    await vi.waitUntil(async () => (await cluster.list("jobs", namespace)).length === 0, WAITING);
    await install();
    await expect.poll(failed).toEqual(names.toSorted());
    for (const event of received())
      expect(event).toMatchObject({
        type: "dev.unstick.job.failed.v1",
        data: { failedBy: "owner", reason: "DeadlineExceeded" },
      });
  });
});
