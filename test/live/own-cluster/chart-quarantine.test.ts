import { afterAll, beforeAll, it } from "vitest";
import { QUARANTINE_TAINT } from "../../../shared/kubernetes/objects/node.ts";
import { NODE_NAME } from "../../harness/cluster/layout.ts";
import { type Cluster, startCluster } from "../../harness/cluster/start.ts";
import { CHART, helm } from "../../harness/helm.ts";
import { assembleImage } from "../../harness/image.ts";
import { installIncidentCrd } from "../../harness/product.ts";
import { describeTier } from "../../harness/tiers.ts";

const image = { repository: "registry.test/assembled/unstick", tag: "test", pullPolicy: "Never" };

describeTier("cluster", "the chart with quarantineNodes", () => {
  let cluster: Cluster;
  let home: string;
  const release = (verb, args, values?) =>
    helm([verb, "guard", ...args, `--namespace=${home}`], values, cluster.kubeconfig);
  beforeAll(async () => {
    cluster = await startCluster();
    [home] = await Promise.all([
      cluster.namespace("quarantine", { "pod-security.kubernetes.io/enforce": "restricted" }),
      assembleImage(`${image.repository}:${image.tag}`, cluster.loadImage),
      installIncidentCrd(cluster),
    ]);
  });
  afterAll(() => cluster?.stop());

  it("may change only its own taint, and leaves none when quarantine ends", async ({ expect }) => {
    // No pod of the Deployment may run, since it would remove a taint that has no incident.
    const settings = {
      image,
      mode: "enforce",
      crd: { install: false },
      upgradeCheck: { enabled: false },
      tolerations: [{ operator: "Exists" }],
    };
    const idle = { ...settings, extraEnv: [{ name: "NODE_OPTIONS", value: "--no-such-option" }] };
    const on = { ...idle, quarantineNodes: true };
    const [ours, theirs] = [QUARANTINE_TAINT, "example.com/repair"].map((key) => ({ key, effect: "NoSchedule" }));
    const patch = (body, ...flags) =>
      cluster.kubectl("patch", "node", NODE_NAME, "--type=merge", `--patch=${JSON.stringify(body)}`, ...flags);
    const asUnstick = (body, ...flags) => patch(body, `--as=system:serviceaccount:${home}:unstick`, ...flags);
    const taints = async () => (await cluster.get("node", "", NODE_NAME)).spec.taints;

    await release("install", [CHART], on);
    const relabel = () => asUnstick({ metadata: { labels: { a: "b" } } }, "--dry-run=server").catch(String);
    await expect.poll(relabel).toContain("unstick may change nothing");
    await asUnstick({ spec: { taints: [ours] } });
    await asUnstick({ spec: { taints: [] } });
    await patch({ spec: { taints: [theirs] } });
    const refused = [
      { metadata: { labels: { "kubernetes.io/os": null } } },
      { metadata: { annotations: { a: "b" } } },
      { spec: { unschedulable: true } },
      { spec: { taints: [] } },
      { spec: { taints: [theirs, { ...theirs, key: "other" }] } },
      { spec: { taints: [{ ...theirs, key: "other" }] } },
      { spec: { taints: [theirs, { ...ours, effect: "NoExecute" }] } },
    ];
    await Promise.all(
      refused.map((body) => expect(asUnstick(body, "--dry-run=server")).rejects.toThrow("unstick may")),
    );

    await asUnstick({ spec: { taints: [theirs, ours] } });
    await release("upgrade", [CHART], idle);
    expect(await taints()).toEqual([theirs]);
    await release("upgrade", [CHART], on);
    await patch({ spec: { taints: [theirs, ours] } });
    await release("uninstall", []);
    expect(await taints()).toEqual([theirs]);
    expect(await cluster.kubectl("get", "clusterrolebindings", "--output=name")).not.toMatch(/guard-/);
  });
});
