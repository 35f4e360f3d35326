import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, it } from "vitest";
import { openSite, until } from "../../faults/site.ts";
import { type Cluster, startCluster } from "../../harness/cluster/start.ts";
import { installIncidentCrd, QUICK_POLICY, suiteFiles } from "../../harness/product.ts";
import { describeTier } from "../../harness/tiers.ts";

const RECOVERING = ["a", "b", "c", "d"];

describeTier("cluster", "when the API server is frozen until the graces have run out", () => {
  const policy = suiteFiles()("policy.json", {
    ...QUICK_POLICY,
    classes: { missing: { action: "fail", grace: "25s" } },
  });
  let cluster: Cluster;
  beforeAll(async () => {
    cluster = await startCluster();
    await installIncidentCrd(cluster);
  });
  afterAll(() => cluster?.stop());

  it("jobs that started meanwhile are spared, and the doomed one is failed", async (test) => {
    const sites = await Promise.all([0, 1].map(() => openSite(cluster, policy, test.onTestFinished)));
    const [oneProcess, overSqs] = sites;
    await Promise.all([oneProcess.logIn(), overSqs.logIn(), overSqs.startAws()]);
    await Promise.all([oneProcess.run(), overSqs.exporter(), overSqs.worker()]);

    // Each image appears 18 s after it is first asked for.
    const jobsOf = ({ job }) => [job("doomed", "missing"), ...RECOVERING.map((name) => job(name, `late-18/${name}`))];
    await cluster.apply(...sites.flatMap(jobsOf));
    const incidents = async () =>
      (await Promise.all(sites.map(({ namespace }) => cluster.list("ji", namespace)))).flat();
    await until(async () => (await incidents()).length === sites.flatMap(jobsOf).length);
    await cluster.freezeApiServer();
    await sleep(55_000).finally(cluster.thawApiServer);

    for (const site of sites) {
      const { jobs, written } = await site.verdicts();
      test.expect(written).toEqual(["doomed"]);
      test.expect(jobs).toEqual([...RECOVERING.map((name) => `${name} CompletionsReached`), "doomed ImageNotFound"]);
    }
  });
});
