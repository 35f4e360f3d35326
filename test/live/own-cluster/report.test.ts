import { expect, it, onTestFinished } from "vitest";
import { startCluster } from "../../harness/cluster/start.ts";
import { objectsOf } from "../../harness/manifests.ts";
import { installIncidentCrd, suiteFiles } from "../../harness/product.ts";
import { createAccount } from "../../harness/rbac.ts";
import { describeTier } from "../../harness/tiers.ts";
import { runUnstick, startUnstick } from "../../harness/unstick.ts";

const NO_DRIVER = "nvidia-container-cli: initialization error: nvml error: driver not loaded: unknown";

describeTier("cluster", "report, on two nodes of 8 GPUs", () => {
  const file = suiteFiles();

  it("charges the broken node with the jobs that it killed, and the sound node with nothing", async () => {
    const cluster = await startCluster({ nodes: 2 });
    onTestFinished(() => cluster.stop());
    await installIncidentCrd(cluster);
    const [sound, broken] = cluster.nodes;
    for (const name of cluster.nodes) await cluster.node(name).setGpus(8);
    cluster.node(broken).breakRuntime(NO_DRIVER);

    const team = await cluster.namespace("vision");
    const { kubeconfig } = await createAccount(cluster, team, "unstick", { watch: true, mode: "observe" });
    const policy = file("policy.json", { classes: { missing: { grace: "4s" } } });
    const flags = [`--policy=${policy}`, `--home-namespace=${team}`, `--namespaces=${team}`];
    const unstick = startUnstick(["run", ...flags], { env: { KUBECONFIG: kubeconfig } });
    onTestFinished(() => unstick.stop());
    await unstick.waitForLog(/"pods":/);

    for (const [name, node, container] of [
      ["first", broken],
      ["second", broken],
      ["no-secret", sound, { envFrom: [{ secretRef: { name: "hub" } }] }],
    ]) {
      const [job] = objectsOf("job", team, name, {
        image: "registry.test/ok/train:1",
        workers: 0,
        restartPolicy: "Never",
      });
      const { spec } = job.spec.template;
      job.spec.backoffLimit = 0;
      spec.nodeSelector = { "kubernetes.io/hostname": node };
      Object.assign(spec.containers[0], { resources: { limits: { "nvidia.com/gpu": "4" } }, ...container });
      await cluster.apply(job);
    }

    const report = async () =>
      JSON.parse(
        (await runUnstick(["report", "-A", "-o", "json"], { env: { KUBECONFIG: cluster.kubeconfig } })).stdout,
      );
    await expect.poll(report, { timeout: 240_000, interval: 5000 }).toMatchObject({
      totals: { incidents: 3 },
      byNode: [{ name: broken, failedByOwner: 2 }],
      cluster: {
        gpus: 16,
        over: expect.stringMatching(/^(\d+m)?(\d+s)?$/),
        shareLost: expect.toSatisfy((share) => share > 0),
      },
    });
    const failed = (await cluster.list("jobincidents", team)).filter(({ status }) => status.failedBy);
    expect(failed.map(({ status }) => status.failedRun?.gpuSeconds >= 0)).toEqual([true, true]);
  });
});
