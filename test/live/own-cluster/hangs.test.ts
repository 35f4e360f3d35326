import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, describe, expect, it, vi } from "vitest";
import { type Aws, startAws } from "../../harness/aws.ts";
import { type Cluster, startCluster } from "../../harness/cluster/start.ts";
import { complaintsOf, eventsOf, installIncidentCrd, suiteFiles } from "../../harness/product.ts";
import { type Prometheus, sampleLine, serveSeries, startPrometheus } from "../../harness/prometheus.ts";
import { createAccount } from "../../harness/rbac.ts";
import { describeTier } from "../../harness/tiers.ts";
import { tool } from "../../harness/tools.ts";
import { runUnstick, startUnstick, type Unstick } from "../../harness/unstick.ts";

const SECOND = 1000;
const GPU_WORK_SECONDS = 50;

/** After ten steps the second rank leaves out its all-reduce, and the first waits in its own. */
const DEADLOCK = `
import os, threading, time, torch
from torch import distributed
me = int(os.environ["JOB_COMPLETION_INDEX"])
torch.set_num_threads(1)
distributed.init_process_group("gloo", init_method="file:///meet/here", rank=me, world_size=2)
weights = torch.rand(400, 400)
for step in range(100):
    if me == 1 and step == 10:
        threading.Event().wait()
    gradient = weights @ weights
    distributed.all_reduce(gradient)
    print("private-step", step, flush=True)
    time.sleep(1)
`;

/** A fixed amount of work, however busy the machine is, and a rest, since the machine is small. */
const BURST = "i=0; while [ $i -lt 50000 ]; do i=$((i + 1)); done; sleep 0.8";
const busyFor = (seconds) => `end=$(($(date +%s) + ${seconds})); while [ $(date +%s) -lt $end ]; do ${BURST}; done`;
const BUSY = busyFor(9999);

/** `works` says whether its made-up GPU shows memory activity, so many seconds after its start. */
const JOBS = {
  "spins-on-gpu": { script: BUSY, works: (age) => age < GPU_WORK_SECONDS },
  "works-briefly": { script: `for burst in $(seq 15); do ${BURST}; done; sleep 9999` },
  "silent-on-gpu": { script: "sleep 9999", works: () => true },
  "silent-on-cpu": { script: BUSY },
  "has-little-cpu": { script: "while :; do :; done", limits: { cpu: "10m" } },
  "idles-and-logs": { script: "while :; do echo private-waiting; sleep 20; done" },
  "saves-on-gpu": { script: "sleep 9999", works: (age) => age % 90 < 50 },
  "saves-on-cpu": { script: `while :; do ${busyFor(30)}; sleep 40; done` },
};
const HUNG = ["deadlocked", "spins-on-gpu", "works-briefly"];
/** By default, three jobs that fall quiet together are taken for a storage outage. Here most are quiet at times. */
const outage = { jobs: 20 };

describeTier("cluster", "with a real Prometheus that scrapes the kubelet, and made-up DCGM series", () => {
  describe("unstick run, at a scrape every 5 s", () => suite(["run"], 5));
  describe("an exporter and a worker, at a scrape every 30 s", () => suite(["exporter", "worker"], 30));
});

function suite(commands: string[], scrapeSeconds: number) {
  const file = suiteFiles();
  const meeting = mkdtempSync(join(tmpdir(), "unstick-ranks-"));
  const startedAt = new Map<string, { pod: string; at: number }>();
  let cluster: Cluster;
  let prometheus: Prometheus;
  let dcgm: Awaited<ReturnType<typeof serveSeries>>;
  let aws: Aws;
  const hosts: { process: Unstick; user: string }[] = [];
  const received = [];
  let lastStepAt: number;
  let recorder: Unstick;
  let namespace: string;
  let policy: string;
  const recording = join(meeting, "recording.jsonl");

  function gpuSeries() {
    return [...startedAt].flatMap(([job, { pod, at }]) => {
      const works = JOBS[job]?.works?.((Date.now() - at) / SECOND);
      if (works === undefined) return [];
      const labels = { gpu: "0", UUID: `GPU-${job}`, namespace, pod, container: "main" };
      return [
        sampleLine("DCGM_FI_DEV_GPU_UTIL", labels, 100),
        sampleLine("DCGM_FI_PROF_DRAM_ACTIVE", labels, works ? 0.4 : 0.0004),
        sampleLine("DCGM_FI_PROF_PIPE_TENSOR_ACTIVE", labels, works ? 0.3 : 0),
      ];
    });
  }

  function jobOf(name, container, pod = {}, spec = {}) {
    const containers = [{ name: "main", image: "registry.test/ok/trainer:1", ...container }];
    const template = { spec: { restartPolicy: "Never", terminationGracePeriodSeconds: 0, containers, ...pod } };
    return { apiVersion: "batch/v1", kind: "Job", metadata: { namespace, name }, spec: { template, ...spec } };
  }

  function pytorchJob(python) {
    const paths = [dirname(dirname(python)), "/lib", "/lib64", "/usr"];
    const mounts = [...paths.map((path) => [path, path]), [meeting, "/meet"]];
    const volumes = mounts.map(([path], index) => ({ name: `host-${index}`, hostPath: { path } }));
    const container = {
      command: [python, "-c", DEADLOCK],
      env: [{ name: "GLOO_SOCKET_IFNAME", value: "eth0" }],
      volumeMounts: mounts.map(([path, mountPath], at) => ({
        name: `host-${at}`,
        mountPath,
        readOnly: path !== meeting,
      })),
    };
    return jobOf("deadlocked", container, { volumes }, { completions: 2, parallelism: 2, completionMode: "Indexed" });
  }

  async function launch(command: string) {
    const needed = { watch: command !== "worker", hangs: command !== "worker" };
    const mode = command === "exporter" ? undefined : "enforce";
    const { user, kubeconfig } = await createAccount(cluster, namespace, command, { ...needed, mode });
    const flags = [
      ...["--policy", policy, "--kubeconfig", kubeconfig, "--home-namespace", namespace],
      ...(mode ? ["--enforce-namespaces", namespace] : []),
      ...(command === "run" ? [] : ["--queue-url", aws.queue.url]),
      ...(command === "worker" ? ["--topic-arn", aws.topicArn] : []),
    ];
    const process = startUnstick([command, ...flags], { env: aws.env });
    hosts.push({ process, user });
    await process.waitForLog(/"watching"|"working"/);
  }

  async function published(type = "") {
    received.push(...(await aws.drain(aws.subscriber.url)).map(({ Body }) => JSON.parse(Body)));
    const events = [...received, ...hosts.flatMap(({ process }) => eventsOf(process))];
    // An event may come twice, under one id.
    return [...new Map(events.map((event) => [event.id, event])).values()].filter((event) => event.type.includes(type));
  }
  const namesOf = (events) => events.map(({ data }) => data.job.name).sort();
  const until = (condition) => vi.waitUntil(condition, { timeout: 360 * SECOND, interval: SECOND });

  beforeAll(async () => {
    const python = await tool("pytorch");
    cluster = await startCluster();
    await installIncidentCrd(cluster);
    await cluster.node("node-a").setGpus(8);
    namespace = await cluster.namespace("hangs");
    dcgm = await serveSeries(gpuSeries, { namespace: "gpu-operator", pod: "dcgm-exporter-1", container: "exporter" });
    const kubelet = {
      scheme: "https",
      metrics_path: "/api/v1/nodes/node-a/proxy/metrics/resource",
      bearer_token: cluster.token,
      tls_config: { ca_file: cluster.certificateFile },
      static_configs: [{ targets: [new URL(cluster.server).host] }],
    };
    const scrape_interval = `${scrapeSeconds}s`;
    prometheus = await startPrometheus([
      { job_name: "kubelet", scrape_interval, ...kubelet },
      { job_name: "dcgm", scrape_interval, static_configs: dcgm.static_configs },
    ]);

    policy = file("policy.json", {
      version: 1,
      hangs: { prometheus: { url: prometheus.url } },
      causes: { Hang: { reportAfter: "90s", action: "fail", grace: "3m" } },
      outage,
    });
    aws = await startAws();
    recorder = startUnstick(["record", recording, "-A", "--policy", policy, "--kubeconfig", cluster.kubeconfig]);
    await Promise.all([...commands.map(launch), recorder.waitForLog(/Recording/)]);

    const others = Object.keys(JOBS).map((name) => {
      const { script, works, limits } = JOBS[name];
      const resources = limits ? { limits } : { requests: { cpu: "100m" }, limits: works && { "nvidia.com/gpu": 1 } };
      return jobOf(name, { command: ["sh", "-c", script], resources });
    });
    await cluster.apply(pytorchJob(python), ...others);
    await until(async () => {
      for (const { metadata, status } of await cluster.list("pods", namespace)) {
        const job = metadata.labels["job-name"];
        if (status.phase === "Running" && !startedAt.has(job))
          startedAt.set(job, { pod: metadata.name, at: Date.now() });
      }
      return startedAt.size > others.length;
    });
  });

  afterAll(async () => {
    await Promise.all([...hosts.map(({ process }) => process.stop()), recorder?.stop()]);
    await Promise.all([aws?.stop(), prometheus?.stop(), dcgm?.stop()]);
    await cluster?.stop();
    rmSync(meeting, { recursive: true, force: true });
  });

  it("reports the jobs that hang", async () => {
    await until(async () => (await published("stuck")).length >= HUNG.length);
    expect(namesOf(await published("stuck"))).toEqual(HUNG);
    const lastLine = await cluster.kubectl("logs", "job/deadlocked", "-n", namespace, "--tail=1", "--timestamps");
    expect(lastLine).toMatch(/private-step 9\n$/);
    lastStepAt = Date.parse(lastLine.split(" ")[0]);
  });

  it("fails them as retryable, no sooner than 3 minutes after their last work", async () => {
    await until(async () => (await published("failed")).length >= HUNG.length);
    const failures = await published("failed");
    expect(namesOf(failures)).toEqual(HUNG);
    for (const { data } of failures) {
      expect(data).toMatchObject({ cause: "Hang", retryable: true });
      const { status } = await cluster.get("job", namespace, data.job.name);
      expect(status.conditions).toContainEqual(expect.objectContaining({ status: "True", reason: "Hang" }));
    }
    const failedAt = (job) => Date.parse(failures.find(({ data }) => data.job.name === job).time);
    const spinsSince = startedAt.get("spins-on-gpu").at + GPU_WORK_SECONDS * SECOND;
    expect(failedAt("deadlocked") - lastStepAt).toBeGreaterThanOrEqual(180 * SECOND);
    // Work after the last scrape that showed any cannot be known.
    expect(failedAt("spins-on-gpu") - spinsSince).toBeGreaterThanOrEqual((180 - scrapeSeconds) * SECOND);
  });

  it("says nothing of the healthy jobs, asks nothing about those at work, and passes on no log text", async () => {
    expect([...new Set(namesOf(await published()))]).toEqual(HUNG);
    for (const { process, user } of hosts) {
      // On a busy machine, checks of one job overlap, and the one that loses is tried again.
      expect(complaintsOf(process).filter(({ reason }) => !/has been modified/.test(reason))).toEqual([]);
      expect(process.stdout + process.stderr).not.toContain("private-");
      const requests = await cluster.auditedRequests(user);
      expect(requests.filter(({ code }) => code === 403)).toEqual([]);
      expect(requests.filter(({ uri }) => /silent-on|has-little/.test(uri))).toEqual([]);
    }
    const incidents = await cluster.kubectl("get", "jobincidents,leases,events", "-n", namespace, "--output=json");
    expect(incidents + JSON.stringify(received)).not.toContain("private-");
  });

  it("leaves a recording in which replay finds the same, and under the default times nothing", async () => {
    await recorder.stop();
    expect(readFileSync(recording, "utf8")).not.toContain("private-");
    const replayed = async (path) => eventsOf(await runUnstick(["replay", recording, "--json", "--policy", path]));
    const reported = (await replayed(policy)).filter(({ data }) => data.cause === "Hang");
    expect([...new Set(namesOf(reported))]).toEqual(HUNG);
    const causes = { Hang: { reportAfter: "1m", action: "fail", grace: "2m" } };
    const sooner = await replayed(file("sooner.json", { version: 1, hangs: {}, causes, outage }));
    expect(namesOf(sooner.filter(({ data }) => data.failedBy === "unstick"))).toEqual(HUNG);
    const usual = await replayed(file("usual.json", { version: 1, hangs: {} }));
    expect(usual.filter(({ type }) => type.includes("stuck"))).toEqual([]);
  });
}
