import { afterAll, beforeAll, it } from "vitest";
import { readControlLease } from "../../../shared/incident/control-lease.ts";
import { ApiCluster } from "../../../shared/kubernetes/api/api-cluster.ts";
import { connectByKubeconfig } from "../../../shared/kubernetes/api/kubeconfig.ts";
import { MINUTE } from "../../../shared/runtime/duration.ts";
import { CLUSTER_WIDE } from "../../harness/as-chart.ts";
import { type Cluster, startCluster } from "../../harness/cluster/start.ts";
import { CHART, helm } from "../../harness/helm.ts";
import { assembleImage } from "../../harness/image.ts";
import { objectsOf } from "../../harness/manifests.ts";
import { requeueByHand } from "../../harness/requeue.ts";
import { describeTier } from "../../harness/tiers.ts";

const image = { repository: "registry.test/assembled/unstick", tag: "test", pullPolicy: "Never" };
// No pod of the Deployment may run, since it would resume the jobs itself.
const IDLE = {
  image,
  crd: { install: false },
  upgradeCheck: { enabled: false },
  extraEnv: [{ name: "NODE_OPTIONS", value: "--no-such-option" }],
};

describeTier("cluster", "the chart's hooks", () => {
  let cluster: Cluster;
  let api: ApiCluster;
  beforeAll(async () => {
    cluster = await startCluster();
    api = new ApiCluster(connectByKubeconfig({ kubeconfig: cluster.kubeconfig }));
    await assembleImage(`${image.repository}:${image.tag}`, cluster.loadImage);
  });
  afterAll(async () => {
    api?.transport.close();
    await cluster?.stop();
  });

  it("resume the jobs that unstick no longer may, and leave nothing behind", async ({ expect }) => {
    const home = await cluster.namespace("unstick", { "pod-security.kubernetes.io/enforce": "restricted" });
    const teams = await Promise.all(["vision", "speech"].map((name) => cluster.namespace(name)));
    const release = (verb, values?) =>
      helm([verb, "guard", ...(values ? [CHART] : []), `--namespace=${home}`], values, cluster.kubeconfig);
    const enforcing = (...enforceNamespaces) => ({ ...IDLE, mode: "enforce", enforceNamespaces });
    const jobs = await Promise.all(
      teams.map(async (team) => {
        await cluster.apply(
          ...objectsOf("job", team, "train", { image: "registry.test/ok/busybox:1", backoffLimit: 0 }),
        );
        return requeueByHand(api, await cluster.get("job", team, "train"));
      }),
    );
    const requeueBoth = () => Promise.all(jobs.map((job) => job.suspend()));
    const states = () => Promise.all(jobs.map(async (job) => (await job.read()).job.state.is));

    await release("install", enforcing(...teams));
    await requeueBoth();
    await release("upgrade", enforcing(teams[0]));
    expect(await states()).toEqual(["suspended", "active"]);

    await release("upgrade", enforcing());
    expect(await states()).toEqual(["suspended", "active"]);
    await requeueBoth();
    await release("upgrade", IDLE);
    expect(await states()).toEqual(["active", "active"]);

    await release("upgrade", enforcing());
    await requeueBoth();
    await release("uninstall");
    expect(await states()).toEqual(["active", "active"]);
    const pausedIn = async (ms) => (await readControlLease(api, home, Date.now() + ms)).paused;
    expect([await pausedIn(0), await pausedIn(2 * MINUTE)]).toEqual([true, false]);

    const everything = `${CLUSTER_WIDE},roles,rolebindings,serviceaccounts,pods`;
    await expect.poll(() => cluster.list(everything, undefined, "app.kubernetes.io/instance=guard")).toEqual([]);
    for (const team of teams)
      await expect.poll(async () => (await cluster.get("job", team, "train")).status.ready).toBe(2);
  });
});
