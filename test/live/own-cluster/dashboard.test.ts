import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { afterAll, beforeAll, expect, it } from "vitest";
import { type Cluster, startCluster } from "../../harness/cluster/start.ts";
import { dashboardIn, ofKind, render } from "../../harness/helm.ts";
import { objectsOf } from "../../harness/manifests.ts";
import { eventsOf, installIncidentCrd, suiteFiles } from "../../harness/product.ts";
import { type Prometheus, startPrometheus } from "../../harness/prometheus.ts";
import { type FaultyProxy, listenOnLoopback, startProxy } from "../../harness/proxy.ts";
import { describeTier } from "../../harness/tiers.ts";
import { startUnstick, type Unstick } from "../../harness/unstick.ts";

const MINUTE = 60_000;
const ONE_GPU = { limits: { "nvidia.com/gpu": "1" }, requests: { cpu: "50m" } };

// The tests share one installation, which they break step by step.
describeTier("cluster", "the chart's dashboard and alerts, on a Prometheus that scrapes unstick run", () => {
  const file = suiteFiles();
  const brokenMetrics = createServer((_, response) => response.writeHead(503).end());
  let cluster: Cluster;
  let proxy: FaultyProxy;
  let unstick: Unstick;
  let prometheus: Prometheus;
  let teams: string[];
  let panels = [];
  let rules = [];

  async function submit(namespace, name, shape) {
    const [job] = objectsOf("job", namespace, name, { workers: 0, restartPolicy: "Never", ...shape });
    job.spec.template.spec.containers[0].resources = ONE_GPU;
    await cluster.apply(job);
  }

  beforeAll(async () => {
    const policy = {
      causes: { InvalidImage: { grace: "6s" }, ImageNotFound: { grace: "40s" } },
      classes: { node: { grace: "30s" } },
      hangs: { prometheus: { url: `http://127.0.0.1:${await listenOnLoopback(brokenMetrics)}` } },
    };
    const on = { enabled: true };
    const objects = await render({ policy, metricsByNamespace: true, dashboard: on, alerts: on, serviceMonitor: on });
    const [{ spec }] = ofKind(objects, "PrometheusRule");
    [panels, rules] = [dashboardIn(objects).panels, spec.groups[0].rules];

    cluster = await startCluster({ nodes: 3 });
    await installIncidentCrd(cluster);
    for (const name of cluster.nodes) await cluster.node(name).setGpus(8);
    teams = await Promise.all(["vision", "speech", "text"].map((team) => cluster.namespace(team)));
    proxy = await startProxy(cluster.server);
    const kubeconfig = file("kubeconfig", readFileSync(cluster.kubeconfig, "utf8").replace(cluster.server, proxy.url));
    const flags = ["--metrics-by-namespace", "--metrics-address=127.0.0.1:0", `--policy=${file("policy", policy)}`];
    unstick = startUnstick(["run", "--enforce", ...flags], { env: { KUBECONFIG: kubeconfig } });
    const [, port] = await unstick.waitForLog(/"port":(\d+).*"serving metrics"/);

    // What the Prometheus Operator makes of the ServiceMonitor.
    const scrape = {
      job_name: "unstick",
      scrape_interval: "3s",
      honor_labels: ofKind(objects, "ServiceMonitor")[0].spec.endpoints[0].honorLabels,
      static_configs: [{ targets: [`127.0.0.1:${port}`], labels: { namespace: "unstick" } }],
    };
    const more = { rule_files: [file("rules.yaml", spec)], global: { evaluation_interval: "3s" } };
    prometheus = await startPrometheus([scrape], more);
  });
  afterAll(async () => {
    await Promise.all([prometheus?.stop(), unstick?.stop("SIGKILL"), proxy?.stop()]);
    brokenMetrics.close().closeAllConnections();
    await cluster?.stop();
  });

  const ask = (expr) => prometheus.query(expr.replaceAll("$__rate_interval", "5m").replaceAll("$__range", "1d"));
  const seriesOf = async (title, label) => {
    const series = await ask(panels.find((panel) => panel.title === title).targets[0].expr);
    return Object.fromEntries(series.map(({ metric, value }) => [metric[label] ?? "", Number(value[1])]));
  };
  /** Pending or firing: the rules are as shipped, and most wait for minutes. */
  const raised = async () =>
    // UnstickDown is also pending before Prometheus's first scrape, so its past does not count.
    (await ask('count by (alertname) (ALERTS or count_over_time(ALERTS{alertname!="UnstickDown"}[1h]))'))
      .map(({ metric }) => metric.alertname)
      .sort();

  it("shows zeros, and raises no alert, while all is well", async () => {
    for (const title of [
      "Stuck jobs",
      "GPUs that they hold",
      "Suspect nodes",
      "GPU-hours held while stuck",
      "Requeued jobs",
    ])
      await expect.poll(() => seriesOf(title, "")).toEqual({ "": 0 });
    await expect.poll(raised).toEqual([]);
  });

  it("has data for every query once jobs are stuck, held and failed, and a node is suspect", async () => {
    const [vision, speech, text] = teams;
    await submit(speech, "held", { image: "NOT A NAME", workers: 1, annotations: { "unstick.dev/hold": "2h" } });
    await submit(text, "doomed", { image: "NOT A NAME" });
    cluster.node("node-b").breakPulls();
    await submit(vision, "train", { image: "registry.test/ok/never-pulled:1", workers: 8 });

    await expect.poll(() => seriesOf("Stuck GPUs by team", "namespace")).toEqual({ [vision]: 9, [speech]: 2 });
    await expect.poll(() => seriesOf("Jobs whose action is held", "reason")).toEqual({ hold: 1 });
    await expect.poll(() => seriesOf("Actions in the last hour", "cause")).toEqual({ InvalidImage: 1 });
    await expect.poll(() => seriesOf("Suspect nodes by cause", "cause")).toEqual({ ImagePullFailed: 1 });
    const queries = panels.flatMap(({ targets = [] }) => targets.map(({ expr }) => expr));
    expect(queries.length).toBeGreaterThan(15);
    for (const expr of queries) {
      const values = (await ask(expr)).map(({ value }) => Number(value[1]));
      expect(values.length > 0 && values.every(Number.isFinite), expr).toBe(true);
    }
  });

  it("tells each team of its own stuck GPUs", async () => {
    const told = async () => (await ask('ALERTS{alertname="UnstickGpusStuck"}')).map(({ metric }) => metric.namespace);
    await expect.poll(async () => (await told()).sort()).toEqual(teams.slice(0, 2).sort());
  });

  it("raises every alert, once the API server is out of reach and then unstick stops", async () => {
    await submit(teams[2], "due-soon", { image: "registry.test/missing/train:1" });
    await expect.poll(() => eventsOf(unstick).some(({ data }) => data.job?.name === "due-soon")).toBe(true);
    await proxy.refuse();
    const all = rules.map(({ alert }) => alert).sort();
    await expect.poll(raised, { timeout: 8 * MINUTE }).toEqual(all.filter((name) => name !== "UnstickDown"));
    await unstick.stop("SIGKILL");
    await expect.poll(raised).toEqual(all);
  });
});
