import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, it } from "vitest";
import { openSite, until } from "../../faults/site.ts";
import { type Cluster, startCluster } from "../../harness/cluster/start.ts";
import { installIncidentCrd, QUICK_POLICY, suiteFiles } from "../../harness/product.ts";
import { describeTier } from "../../harness/tiers.ts";

describeTier("cluster", "when a node's kubelet is frozen until the graces have run out", () => {
  // The grace must end after the node's last heartbeat has grown 30 s old.
  const policy = suiteFiles()("policy.json", {
    ...QUICK_POLICY,
    classes: { missing: { action: "fail", grace: "60s" } },
  });
  let cluster: Cluster;
  beforeAll(async () => {
    cluster = await startCluster({ nodes: 2 });
    await installIncidentCrd(cluster);
  });
  afterAll(() => cluster?.stop());

  it("its jobs are spared while it is silent, and only the doomed one is failed after the thaw", async (test) => {
    const site = await openSite(cluster, policy, test.onTestFinished);
    await site.logIn();
    await site.run();
    function jobOn(node, name, repository) {
      const job = site.job(name, repository);
      Object.assign(job.spec.template.spec, { nodeSelector: { "kubernetes.io/hostname": node } });
      return job;
    }
    const ended = async () =>
      (await cluster.list("jobs", site.namespace))
        .filter(({ status }) => status.conditions)
        .map(({ metadata }) => metadata.name);

    // The late image appears 30 s after it is first asked for.
    await cluster.apply(jobOn("node-b", "doomed", "missing"), jobOn("node-b", "recovers", "late-30"));
    await until(async () => (await site.incident("doomed")) && (await site.incident("recovers")));
    await cluster.node("node-b").freezeKubelet();

    // Its grace starts later than theirs, so its failure shows that theirs have run out.
    await cluster.apply(jobOn("node-a", "elsewhere", "missing"));
    await until(async () => (await ended()).includes("elsewhere"));
    await sleep(20_000);
    test.expect(await ended()).toEqual(["elsewhere"]);
    const [stale] = await cluster.list("pods", site.namespace, "job-name=recovers");
    test.expect(stale.status.containerStatuses[0].state.waiting.reason).toMatch(/ErrImagePull|ImagePullBackOff/);

    await cluster.node("node-b").thawKubelet();
    test.expect(await site.verdicts()).toMatchObject({
      jobs: ["doomed ImageNotFound", "elsewhere ImageNotFound", "recovers CompletionsReached"],
      written: ["elsewhere", "doomed"],
    });
  });
});
