import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest";
import { runAsChart } from "../../harness/as-chart.ts";
import { type Cluster, startCluster } from "../../harness/cluster/start.ts";
import { objectsOf } from "../../harness/manifests.ts";
import { eventsOf, installIncidentCrd, suiteFiles } from "../../harness/product.ts";
import { startPrometheus } from "../../harness/prometheus.ts";
import { describeTier } from "../../harness/tiers.ts";
import { tool } from "../../harness/tools.ts";

/** Two ranks that checkpoint at every step. In the first run, the second rank stops at step 5. */
const HANGS_ONCE = `
import os, threading, time, torch
from torch import distributed
me, path = int(os.environ["JOB_COMPLETION_INDEX"]), "/state/checkpoint"
first = torch.load(path) if os.path.exists(path) else 0
torch.set_num_threads(1)
distributed.init_process_group("gloo", init_method=f"file:///state/meet-{first}", rank=me, world_size=2)
for step in range(first, 10):
    if me == 1 and step == 5 and first == 0:
        threading.Event().wait()
    distributed.all_reduce(torch.rand(400, 400) @ torch.rand(400, 400))
    if me == 0:
        torch.save(step + 1, path)
        print(step, file=open("/state/steps", "a"))
    print("step", step, flush=True)
    time.sleep(1)
`;

describeTier("cluster", "requeues on three nodes, under the chart's rights", () => {
  const file = suiteFiles();
  let cluster: Cluster;
  beforeAll(async () => {
    cluster = await startCluster({ nodes: 3 });
    await installIncidentCrd(cluster);
    for (const name of cluster.nodes) await cluster.node(name).setGpus(8);
  });
  afterAll(() => cluster?.stop());

  async function enforce(policy) {
    const namespace = await cluster.namespace("team");
    const release = await runAsChart(cluster, file, { mode: "enforce", policy });
    onTestFinished(async () => {
      await release.stop();
      await cluster.kubectl("delete", "namespace", namespace, "--wait=false");
    });
    // An event may be published twice, under one id.
    const published = () => [...new Map(eventsOf(release.unstick).map((event) => [event.id, event])).values()];
    return { namespace, requeues: () => published().filter(({ data }) => data.requeued) };
  }

  it("moves a six-pod Job with no retry to spend off the node that cannot pull, without a taint", async () => {
    const { namespace, requeues } = await enforce({ classes: { node: { grace: "20s" } } });
    cluster.node("node-b").breakPulls();
    onTestFinished(() => cluster.node("node-b").mendPulls());
    const shape = { image: "registry.test/ok/never-pulled:1", workers: 5, restartPolicy: "Never" };
    const [job] = objectsOf("job", namespace, "train", shape);
    job.spec.backoffLimit = 0;
    job.spec.template.spec.containers[0].resources = { limits: { "nvidia.com/gpu": "1" }, requests: { cpu: "50m" } };
    await cluster.apply(job);

    const nodesOfRunning = async () =>
      (await cluster.list("pods", namespace)).flatMap(({ spec, status, metadata }) =>
        status.phase === "Running" && !metadata.deletionTimestamp ? spec.nodeName : [],
      );
    await expect.poll(nodesOfRunning).toHaveLength(6);
    expect(new Set(await nodesOfRunning())).toEqual(new Set(["node-a", "node-c"]));
    expect(requeues()).toMatchObject([{ data: { class: "node", requeued: { count: 1 } } }]);
    expect((await cluster.get("job", namespace, "train")).status.failed).toBeUndefined();
    expect((await cluster.list("nodes")).flatMap(({ spec }) => spec.taints ?? [])).toEqual([]);
  });

  it("restarts a PyTorch job that hangs once, which then completes from its checkpoint", async () => {
    const python = await tool("pytorch");
    const state = mkdtempSync(join(tmpdir(), "unstick-ranks-"));
    const prometheus = await startPrometheus(
      cluster.nodes.map((node) => ({
        job_name: node,
        scrape_interval: "5s",
        scheme: "https",
        metrics_path: `/api/v1/nodes/${node}/proxy/metrics/resource`,
        bearer_token: cluster.token,
        tls_config: { ca_file: cluster.certificateFile },
        static_configs: [{ targets: [new URL(cluster.server).host] }],
      })),
    );
    onTestFinished(async () => {
      await prometheus.stop();
      rmSync(state, { recursive: true, force: true });
    });
    const { namespace, requeues } = await enforce({
      hangs: { prometheus: { url: prometheus.url } },
      causes: { Hang: { action: "requeue", reportAfter: "45s", grace: "90s" } },
    });

    const mounts = [
      ...[dirname(dirname(python)), "/lib", "/lib64", "/usr"].map((path) => [path, path]),
      [state, "/state"],
    ];
    const container = {
      name: "main",
      image: "registry.test/ok/trainer:1",
      command: [python, "-c", HANGS_ONCE],
      env: [{ name: "GLOO_SOCKET_IFNAME", value: "eth0" }],
      volumeMounts: mounts.map(([path, mountPath], at) => ({
        name: `host-${at}`,
        mountPath,
        readOnly: path !== state,
      })),
    };
    const volumes = mounts.map(([path], at) => ({ name: `host-${at}`, hostPath: { path } }));
    const template = {
      spec: { restartPolicy: "Never", terminationGracePeriodSeconds: 0, containers: [container], volumes },
    };
    const spec = { completions: 2, parallelism: 2, completionMode: "Indexed", backoffLimit: 0, template };
    await cluster.apply({ apiVersion: "batch/v1", kind: "Job", metadata: { namespace, name: "train" }, spec });

    await cluster.kubectl("wait", "--for=condition=Complete", "--timeout=540s", "job/train", "-n", namespace);
    expect(requeues()).toMatchObject([{ data: { cause: "Hang" } }]);
    expect(readFileSync(join(state, "steps"), "utf8").trim().split("\n").map(Number)).toEqual([
      0, 1, 2, 3, 4, 5, 6, 7, 8, 9,
    ]);
  });
});
