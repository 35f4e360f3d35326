import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest";
import { QUARANTINE_TAINT } from "../../../shared/kubernetes/objects/node.ts";
import { type Cluster, startCluster } from "../../harness/cluster/start.ts";
import { hasFailed, objectsOf } from "../../harness/manifests.ts";
import { complaintsOf, eventsOf, installIncidentCrd, suiteFiles } from "../../harness/product.ts";
import { createAccount } from "../../harness/rbac.ts";
import { describeTier } from "../../harness/tiers.ts";
import { runUnstick, startUnstick } from "../../harness/unstick.ts";

const BAD = "node-b";
const IMAGE = "registry.test/ok/train:1";
const NO_DRIVER = "nvidia-container-cli: initialization error: nvml error: driver not loaded: unknown";
const ONE_GPU = { limits: { "nvidia.com/gpu": "1" }, requests: { cpu: "50m" } };
const WHOLE_NODE = { ...ONE_GPU, limits: { "nvidia.com/gpu": "8" } };

/** Each new pod returns to the bad node for as long as it may, as it does where that is the emptiest. */
function wholeNodesPreferringTheBadOne(podSpec) {
  const preference = { matchExpressions: [{ key: "kubernetes.io/hostname", operator: "In", values: [BAD] }] };
  podSpec.containers[0].resources = WHOLE_NODE;
  podSpec.affinity = {
    nodeAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, preference }] },
  };
}

describeTier("cluster", "on three nodes of 8 GPUs, with a node grace of 30 s", () => {
  const file = suiteFiles();
  let cluster: Cluster;
  beforeAll(async () => {
    cluster = await startCluster({ nodes: 3 });
    await installIncidentCrd(cluster);
    for (const name of cluster.nodes) await cluster.node(name).setGpus(8);
  });
  afterAll(() => cluster?.stop());

  /** Enforces in three new namespaces, with the least rights. The test leaves every node mended and empty. */
  async function enforce({ quarantineNodes = true, nodes = {} } = {}) {
    const teams = await Promise.all(["vision", "speech", "text"].map((team) => cluster.namespace(team)));
    const [home, ...alsoIn] = teams;
    const needs = { watch: true, mode: "enforce", alsoIn, quarantineNodes } as const;
    const { kubeconfig } = await createAccount(cluster, home, "unstick", needs);
    const policy = file("policy.json", { classes: { node: { grace: "30s" } }, nodes });
    const flags = [`--policy=${policy}`, `--home-namespace=${home}`, `--namespaces=${teams}`];
    const env = { KUBECONFIG: kubeconfig };
    let unstick = startUnstick(["run", "--enforce", ...flags, ...(quarantineNodes ? ["--quarantine-nodes"] : [])], {
      env,
    });
    /** Kills unstick. What this gives starts it again, only to observe. */
    async function kill() {
      await unstick.stop("SIGKILL");
      return async () => {
        unstick = startUnstick(["run", ...flags], { env });
        await unstick.waitForLog(/"pods":/);
      };
    }
    onTestFinished(async () => {
      const complaints = complaintsOf(unstick);
      await unstick.stop();
      for (const team of teams) await cluster.kubectl("delete", "jobs,pods", "--all", `--namespace=${team}`);
      cluster.node(BAD).mendRuntime();
      cluster.node(BAD).mendPulls();
      await cluster.kubectl("delete", "nodeincidents", "--all");
      await cluster.kubectl("patch", "node", BAD, '--patch={"spec":{"taints":null,"unschedulable":null}}');
      expect(complaints).toEqual([]);
    });
    await unstick.waitForLog(/"pods":/);
    const events = (type) => eventsOf(unstick).filter((event) => event.type === `dev.unstick.${type}.v1`);
    return { teams, events, kill };
  }

  async function submit(namespace, name, shape, edit = (_podSpec) => {}) {
    const [job] = objectsOf("job", namespace, name, { image: IMAGE, workers: 0, restartPolicy: "Never", ...shape });
    job.spec.template.spec.containers[0].resources = ONE_GPU;
    edit(job.spec.template.spec);
    await cluster.apply(job);
  }

  const running = async (namespace) =>
    (await cluster.list("pods", namespace)).filter(({ status }) => status.containerStatuses?.[0].state.running);
  const tainted = async () =>
    (await cluster.list("nodes"))
      .filter(({ spec }) => spec.taints?.some(({ key }) => key === QUARANTINE_TAINT))
      .map(({ metadata }) => metadata.name);
  const command = (...args) => runUnstick(args, { env: { KUBECONFIG: cluster.kubeconfig } });
  const secondsSince = (start) => Math.round((Date.now() - start) / 1000);

  it("names a broken node although an image typo has just failed on every node", async () => {
    const { teams, events } = await enforce();
    await submit(teams[1], "typo", { workers: 5, image: "registry.test/missing/train:1" });
    const failingNodes = async () =>
      (await cluster.list("pods", teams[1]))
        .filter(({ status }) => /Image/.test(status.containerStatuses?.[0].state.waiting?.reason ?? ""))
        .map(({ spec }) => spec.nodeName);
    await expect.poll(async () => new Set(await failingNodes())).toEqual(new Set(cluster.nodes));
    await cluster.kubectl("delete", "job", "typo", `--namespace=${teams[1]}`);
    await submit(teams[2], "healthy", { workers: 14, seconds: 1 });
    await expect.poll(async () => (await cluster.list("jobs", teams[2]))[0].status.succeeded).toBe(15);

    cluster.node(BAD).breakRuntime(NO_DRIVER);
    await submit(teams[0], "train", { workers: 1 }, wholeNodesPreferringTheBadOne);
    await expect.poll(() => running(teams[0]), { timeout: 240_000 }).toHaveLength(2);
    await expect.poll(tainted).toEqual([BAD]);
    expect(events("job.failed")).toEqual([]);
    expect((await command("nodes")).stdout).toMatch(
      /1\. The fault is current\..*\n.*2\. It is not the job's\. The same work ran elsewhere.*\n.*3\. Nothing like it works here\./,
    );
  });

  it("without quarantine, reports and moves a job whose pods keep failing to start on one node", async () => {
    const { teams, events } = await enforce({ quarantineNodes: false });
    cluster.node(BAD).breakRuntime(NO_DRIVER);
    await submit(teams[0], "train", { workers: 1 }, wholeNodesPreferringTheBadOne);
    await expect.poll(() => events("job.stuck"), { timeout: 120_000 }).not.toEqual([]);
    expect(events("job.stuck")[0].data).toMatchObject({ cause: "GpuFault", pods: [{ node: BAD }] });
    expect((await command("explain", "job/train", "-n", teams[0])).stdout).toContain("GpuFault");
    await expect.poll(() => running(teams[0]), { timeout: 240_000 }).toHaveLength(2);
    expect([...events("job.failed"), ...(await tainted())]).toEqual([]);
  });

  it("calls no node suspect when a late Secret lets one pod start before the other", async () => {
    const { teams, events } = await enforce();
    const [team] = teams;
    await submit(team, "train", { workers: 1, gated: true, annotations: { "unstick.dev/mode": "observe" } }, (spec) => {
      spec.containers[0].resources = WHOLE_NODE;
      spec.containers[0].volumeMounts.push({ name: "token", mountPath: "/token" });
      spec.volumes.push({ name: "token", secret: { secretName: "token" } });
    });
    await expect.poll(() => cluster.list("pods", team)).toHaveLength(2);
    const [first, second] = await cluster.list("pods", team);
    const ungate = ({ metadata }) =>
      cluster.kubectl(
        "patch",
        "pod",
        metadata.name,
        `--namespace=${team}`,
        '--patch={"spec":{"schedulingGates":null}}',
      );
    await ungate(first);
    // The kubelet doubles its wait between mounts, so its next try is now half a minute away.
    await sleep(35_000);
    await cluster.kubectl("create", "secret", "generic", "token", `--namespace=${team}`);
    await ungate(second);
    await expect.poll(() => running(team)).toHaveLength(1);
    const said = [];
    while ((await running(team)).length < 2) {
      said.push((await command("explain", "job/train", "-n", team)).stdout);
      await sleep(2000);
    }
    said.push((await command("explain", "job/train", "-n", team)).stdout);
    expect(said.join("\n")).toContain("SecretMissing");
    expect(`${said.join("\n")}${JSON.stringify(await cluster.list("jobincidents", team))}`).not.toMatch(/is suspect/);
    expect(events("node.suspect")).toEqual([]);
  });

  it("ends a taint when it is killed and comes back without --enforce, and the doctor tells who could not", async () => {
    const { teams, events, kill } = await enforce({ nodes: { quarantineFor: "45s" } });
    cluster.node(BAD).breakRuntime(NO_DRIVER);
    await submit(teams[0], "train", { workers: 8 });
    await expect.poll(() => events("node.suspect")).toMatchObject([{ data: { quarantine: { state: "tainted" } } }]);
    const restart = await kill();
    cluster.node(BAD).mendRuntime();

    const { user } = await createAccount(cluster, teams[0], "observer", { watch: true, mode: "observe" });
    const { checks } = JSON.parse((await command("doctor", `--as=${user}`, "-o", "json")).stdout);
    expect(checks.find(({ name }) => name === "Taints")).toMatchObject({
      result: "failed",
      items: [expect.stringContaining(BAD)],
    });

    expect(await tainted()).toEqual([BAD]);
    await restart();
    await expect.poll(() => events("node.cleared")).toMatchObject([{ data: { outcome: "expired" } }]);
    expect(await tainted()).toEqual([]);
  });

  it("without quarantine, requeues a job away from the node whose pulls fail", async () => {
    const { teams, events } = await enforce({ quarantineNodes: false });
    cluster.node(BAD).breakPulls();
    await submit(teams[0], "train", { workers: 8, image: "registry.test/ok/never-pulled:1" });
    await expect.poll(() => events("node.suspect")).toMatchObject([{ data: { node: { name: BAD } } }]);
    await expect.poll(() => running(teams[0]), { timeout: 240_000 }).toHaveLength(9);
    expect(events("job.stuck").filter(({ data }) => data.requeued)).toHaveLength(1);
    expect([...events("job.failed"), ...(await tainted())]).toEqual([]);
  });

  it.each(["Never", "OnFailure"])("moves a Job of nine with restartPolicy %s off a broken node", async (policy) => {
    const { teams, events } = await enforce();
    cluster.node(BAD).breakRuntime(NO_DRIVER);
    const start = Date.now();
    await submit(teams[0], "train", { workers: 8, restartPolicy: policy });
    const placed = async () => (await cluster.list("pods", teams[0])).filter(({ spec }) => spec.nodeName);
    await expect.poll(async () => (await placed()).length).toBeGreaterThanOrEqual(9);
    const healthy = (await placed()).filter(({ spec }) => spec.nodeName !== BAD).map(({ metadata }) => metadata.uid);
    expect(healthy.length).toBeLessThan(9);

    await expect.poll(() => running(teams[0]), { timeout: 240_000 }).toHaveLength(9);
    console.log(`With ${policy}, all nine ran after ${secondsSince(start)} s. ${healthy.length} never moved.`);
    const pods = await running(teams[0]);
    expect(pods.map(({ metadata }) => metadata.uid)).toEqual(expect.arrayContaining(healthy));
    expect(pods.map(({ status }) => status.containerStatuses[0].restartCount)).toEqual(Array(9).fill(0));
    expect(await tainted()).toEqual([BAD]);
    expect(events("job.failed")).toEqual([]);
  });

  it("loses at most 2 of 15 one-pod Jobs to a broken node", async () => {
    const { teams } = await enforce();
    cluster.node(BAD).breakRuntime(NO_DRIVER);
    for (let index = 0; index < 15; index++) {
      await Promise.all([submit(teams[index % 3], `train-${index}`, { backoffLimit: 2 }), sleep(12_000)]);
    }
    const lost = async () => (await cluster.list("jobs")).filter(hasFailed).length;
    await expect.poll(async () => (await running()).length + (await lost())).toBe(15);
    console.log(`${await lost()} of 15 Jobs were lost.`);
    expect(await lost()).toBeLessThanOrEqual(2);
    expect(await tainted()).toEqual([BAD]);
  });

  it("blames no node for users' own mistakes", async () => {
    const { teams, events } = await enforce();
    const mistakes = [
      { image: "registry.test/missing/train:1" },
      { image: "registry.test/denied/train:1" },
      { workerScript: "exit 1", backoffLimit: 2 },
      { workerScript: "sleep 2; exit 2", restartPolicy: "OnFailure" },
    ];
    await submit(teams[0], "healthy", { workers: 2 });
    for (const [index, mistake] of mistakes.entries())
      for (const team of teams) await submit(team, `mistake-${index}`, mistake);
    await sleep(75_000);
    const pods = (await cluster.list("pods")).filter(({ metadata }) => metadata.name.startsWith("mistake"));
    expect(new Set(pods.map(({ spec }) => spec.nodeName))).toEqual(new Set(cluster.nodes));
    expect(events("job.stuck")).not.toEqual([]);
    expect([...events("node.suspect"), ...(await tainted())]).toEqual([]);
  });

  it("lets the taint expire", async () => {
    const { teams, events } = await enforce({ nodes: { quarantineFor: "20s" } });
    cluster.node(BAD).breakRuntime(NO_DRIVER);
    await submit(teams[0], "train", { workers: 8 });
    await expect.poll(tainted).toEqual([BAD]);
    cluster.node(BAD).mendRuntime();
    await expect.poll(() => events("node.cleared")).toMatchObject([{ data: { outcome: "expired" } }]);
    expect(await tainted()).toEqual([]);
  });
});
