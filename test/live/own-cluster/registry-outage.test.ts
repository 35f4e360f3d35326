import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest";
import { type Cluster, startCluster } from "../../harness/cluster/start.ts";
import { objectsOf } from "../../harness/manifests.ts";
import { installIncidentCrd, suiteFiles } from "../../harness/product.ts";
import { createAccount } from "../../harness/rbac.ts";
import { describeTier } from "../../harness/tiers.ts";
import { startUnstick } from "../../harness/unstick.ts";

describeTier("cluster", "a registry that has none of the new images for 100 s, with a grace of 30 s", () => {
  const file = suiteFiles();
  let cluster: Cluster;
  beforeAll(async () => {
    cluster = await startCluster();
    await installIncidentCrd(cluster);
  });
  afterAll(() => cluster?.stop());

  const submit = (namespace, name, image) =>
    cluster.apply(objectsOf("job", namespace, name, { image: `registry.test/${image}:1`, workers: 0, seconds: 1 })[0]);

  it("holds the jobs through cached starts and a restart, and fails the typos once pulls work", {
    timeout: 900_000,
  }, async () => {
    const teams = await Promise.all(["vision", "speech", "text"].map((team) => cluster.namespace(team)));
    const [home, ...alsoIn] = teams;
    const everywhere = async (plural) => (await Promise.all(teams.map((team) => cluster.list(plural, team)))).flat();
    const jobsThatAre = async (outcome) =>
      (await everywhere("jobs"))
        .filter(({ status }) => status.conditions?.some(({ type }) => type === outcome))
        .map(({ metadata }) => metadata.name)
        .sort();
    const held = async () => (await everywhere("jobincidents")).filter(({ status }) => status.restraints.outageSince);

    const cached = [0, 1, 2, 3];
    for (const index of cached) await submit(home, `warm-${index}`, `ok/small-${index}`);
    await expect.poll(() => jobsThatAre("Complete")).toHaveLength(cached.length);
    await cluster.kubectl("delete", "jobs", "--all", "--cascade=foreground", `--namespace=${home}`);

    const { kubeconfig } = await createAccount(cluster, home, "unstick", { watch: true, mode: "enforce", alsoIn });
    const policy = file("policy.json", {
      causes: { ImageNotFound: { action: "fail", grace: "30s", reportAfter: "10s" } },
    });
    async function start() {
      const flags = [`--policy=${policy}`, `--home-namespace=${home}`, `--namespaces=${teams}`];
      const unstick = startUnstick(["run", "--enforce", ...flags], { env: { KUBECONFIG: kubeconfig } });
      onTestFinished(() => unstick.stop());
      await unstick.waitForLog(/"pods":/);
      return unstick;
    }
    const first = await start();
    for (const [index, team] of teams.entries()) {
      await submit(team, `late-${index}`, `late-100/model-${index}`);
      await submit(team, `typo-${index}`, `missing/model-${index}`);
    }
    await expect.poll(held).toHaveLength(6);

    await first.stop();
    await start();
    for (const index of cached) await submit(home, `small-${index}`, `ok/small-${index}`);
    await expect
      .poll(() => jobsThatAre("Complete"))
      .toEqual(expect.arrayContaining(cached.map((index) => `small-${index}`)));
    await sleep(15_000);
    expect(await held()).toHaveLength(6);

    await expect.poll(() => jobsThatAre("Complete")).toHaveLength(cached.length + 3);
    await expect.poll(() => jobsThatAre("Failed"), { timeout: 360_000 }).toEqual(["typo-0", "typo-1", "typo-2"]);
  });
});
