import { createHash, createHmac } from "node:crypto";
import { readFileSync } from "node:fs";
import { connect } from "node:net";
import { createServer } from "node:tls";
import { afterAll, afterEach, beforeAll, describe, expect, it, onTestFinished, vi } from "vitest";
import { openSource } from "../../hosts/process/signals.ts";
import { policySchema } from "../../shared/policy/schema.ts";
import { exec } from "../harness/exec.ts";
import { suiteFiles } from "../harness/product.ts";
import { type Prometheus, sampleLine, serveSeries, startPrometheus } from "../harness/prometheus.ts";
import { listenOnLoopback, splice } from "../harness/proxy.ts";
import { startReceiver } from "../harness/receiver.ts";
import { describeTier } from "../harness/tiers.ts";
import { tool } from "../harness/tools.ts";

const file = suiteFiles();
afterEach(() => vi.unstubAllEnvs());

async function read(prometheus) {
  const source = await openSource(policySchema.parse({ version: 1, hangs: { prometheus } }), undefined, undefined);
  return Object.fromEntries((await source.read(180_000)).readings);
}

const DRAM = "DCGM_FI_PROF_DRAM_ACTIVE";
const COPY = "DCGM_FI_DEV_MEM_COPY_UTIL";
const TENSOR = "DCGM_FI_PROF_PIPE_TENSOR_ACTIVE";
const UTIL = "DCGM_FI_DEV_GPU_UTIL";
const CPU = "container_cpu_usage_seconds_total";
const MAIN = { container: "main" };
const rising = (perSecond) => (second) => perSecond * (second + 1000);

/** Each series is its metric, its value at each second from now, and its further labels. */
const CASES = [
  [
    "a GPU at work",
    [
      [DRAM, 0.4],
      [UTIL, 100],
    ],
    { gpus: 1, gpuWorks: true, gpuSpins: true },
  ],
  [
    "a GPU that spins",
    [
      [DRAM, 0.002],
      [COPY, 1],
      [TENSOR, 0],
      [UTIL, 100],
    ],
    { gpus: 1, gpuSpins: true },
  ],
  ["a moment of work", [[DRAM, (second) => (second === 0 ? 0.2 : 0)]], { gpus: 1, gpuWorks: true }],
  ["work before the window", [[DRAM, (second) => (second < -180 ? 0.2 : 0)]], { gpus: 1 }],
  ["work with no profiling metrics", [[COPY, 30]], { gpus: 1, gpuWorks: true }],
  [
    "a spin with no profiling metrics",
    [
      [COPY, 0],
      [UTIL, 100],
    ],
    { gpus: 1, gpuSpins: true },
  ],
  [
    "work that only the tensor cores show",
    [
      [DRAM, 0],
      [TENSOR, 0.05],
    ],
    { gpus: 1, gpuWorks: true },
  ],
  [
    "utilisation and tensor activity alone",
    [
      [UTIL, 0],
      [TENSOR, 0],
    ],
    undefined,
  ],
  [
    "two slices of one GPU",
    [
      [DRAM, 0, { gpu: "0", GPU_I_ID: "1" }],
      [DRAM, 0, { gpu: "0", GPU_I_ID: "2" }],
    ],
    { gpus: 2 },
  ],
  [
    "one GPU that is scraped twice",
    [
      [DRAM, 0, { gpu: "0", via: "a" }],
      [COPY, 0, { gpu: "0", via: "b" }],
    ],
    { gpus: 1 },
  ],
  ["NaN", [[DRAM, Number.NaN]], undefined],
  ["a series that stopped before the window", [[DRAM, (second) => (second < -180 ? 0 : undefined)]], undefined],
  ["a single sample", [[DRAM, (second) => (second === 0 ? 0 : undefined)]], undefined],
  ["a busy container", [[CPU, rising(0.5), MAIN]], { containers: 1, cpuWorks: true }],
  [
    "an idle one beside its pause container",
    [
      [CPU, rising(0.001), MAIN],
      [CPU, 1, { image: "pause" }],
    ],
    { containers: 1 },
  ],
  ["the kubelet's series of a whole pod", [["pod_cpu_usage_seconds_total", 9]], { wholePod: true }],
  ["cAdvisor's", [[CPU, rising(1)]], { wholePod: true, cpuWorks: true }],
  [
    "work before the first scrape",
    [
      [CPU, 9, MAIN],
      ["container_start_time_seconds", () => Date.now() / 1000, MAIN],
    ],
    { containers: 1, cpuWorks: true },
  ],
  [
    "work long ago",
    [
      [CPU, 9, MAIN],
      ["container_start_time_seconds", 1e9, MAIN],
    ],
    { containers: 1 },
  ],
  ["throttling", [["container_cpu_cfs_throttled_periods_total", rising(9), MAIN]], { cpuWorks: true }],
  ["waiting for a CPU", [["container_pressure_cpu_waiting_seconds_total", rising(0.9), MAIN]], { cpuWorks: true }],
  ["an upload", [["container_network_transmit_bytes_total", rising(1e6)]], { hasTraffic: true }],
  ["a save to disk", [["container_fs_writes_bytes_total", rising(1e6), MAIN]], { hasTraffic: true }],
  ["heartbeats", [["container_network_receive_bytes_total", rising(500)]], undefined],
];

const OWN = { namespace: "gpu-operator", pod: "dcgm-exporter-1" };
const LABEL_VARIANTS = {
  renamed: { ...OWN, exported_namespace: "ml", exported_pod: "renamed" },
  old: { ...OWN, pod_namespace: "ml", pod_name: "old" },
  "pod-renamed": { namespace: "ml", pod: "dcgm-exporter-2", exported_pod: "pod-renamed" },
  "namespace-renamed": { namespace: "gpu-operator", exported_namespace: "ml", pod: "namespace-renamed" },
};
const ODD_NAME = 'a"} or \\ $window';

/** Five minutes either side of now, every 30 s. */
function history(metric, value, labels, now) {
  return Array.from({ length: 21 }, (_, index) => 30 * index - 300).flatMap((second) => {
    const then = typeof value === "function" ? value(second) : value;
    return then === undefined ? [] : sampleLine(metric, labels, then, now + second * 1000);
  });
}

describeTier("tools", "a real Prometheus", () => {
  let prometheus: Prometheus;
  let readings: Awaited<ReturnType<typeof read>>;
  beforeAll(async () => {
    const of = (pod, more = {}) => ({ namespace: "ml", pod, ...more });
    const all = [
      ...CASES.flatMap(([name, series]) => series.map(([metric, value, more]) => [metric, value, of(name, more)])),
      ...Object.values(LABEL_VARIANTS).map((labels) => [DRAM, 0.4, labels]),
      [DRAM, 0, of("twin", { cluster: ODD_NAME })],
      [DRAM, 0.4, of("twin", { cluster: "other" })],
      ["steps_total", rising(1), of("steps")],
      ["steps_total", 7, of("stands")],
      ["steps_total", Number.NaN, of("unknown")],
    ];
    await tool("prometheus");
    const now = Date.now();
    const target = await serveSeries(() => all.flatMap((series) => history(...series, now)));
    prometheus = await startPrometheus([
      { job_name: "all", scrape_interval: "2s", static_configs: target.static_configs },
    ]).finally(target.stop);
    readings = await read({ url: prometheus.url });
  });
  afterAll(() => prometheus?.stop());

  it.each(CASES)("reads %s", (name, _, reading) => expect(readings[`ml/${name}`]).toEqual(reading));

  it.each(Object.keys(LABEL_VARIANTS))("finds the job's pod, and not the exporter's, by the labels %s", (pod) => {
    expect(readings[`ml/${pod}`]).toEqual({ gpus: 1, gpuWorks: true });
    expect(Object.keys(readings).join()).not.toContain("dcgm-exporter");
  });

  it("reads only the cluster that labels names", async () => {
    expect(await read({ url: prometheus.url, labels: { cluster: ODD_NAME } })).toEqual({ "ml/twin": { gpus: 1 } });
  });

  it("asks the site's query too", async () => {
    const all = await read({ url: `${prometheus.url}/api/v1/query`, query: "increase(steps_total[$window])" });
    expect(all).toEqual({ ...readings, "ml/steps": { siteSaysWorks: true }, "ml/stands": { siteSaysWorks: false } });
  });

  it.each([
    ["rate(", /parse error/],
    ["1", /one series for each pod/],
    ["sum(steps_total)", /no namespace and pod/],
  ])("gives nothing if the site's query is %s", async (query, why) => {
    await expect(read({ url: prometheus.url, query })).rejects.toThrow(why);
  });

  it("is trusted behind a private CA only with caFile", async () => {
    const [key, caFile] = [file("key.pem", ""), file("ca.pem", "")];
    const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=prometheus".split(" ");
    await exec("openssl", [...request, "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", caFile]);
    const port = Number(new URL(prometheus.url).port);
    const front = createServer({ key: readFileSync(key), cert: readFileSync(caFile) }, (socket) => {
      splice(socket, connect(port, "127.0.0.1"));
    });
    onTestFinished(() => void front.close());
    const url = `https://127.0.0.1:${await listenOnLoopback(front)}`;
    await expect(read({ url })).rejects.toThrow(/self.signed certificate/);
    expect(await read({ url, caFile })).toEqual(readings);
  });
});

describe("a server that speaks its API", () => {
  const JSON_TYPE = { "content-type": "application/json" };
  const success = (more = {}) => [
    200,
    JSON_TYPE,
    JSON.stringify({ status: "success", data: { resultType: "vector", result: [] }, ...more }),
  ];

  it("gets the tenant, and the token as it is now", async () => {
    const { url, requests } = await startReceiver(() => success());
    const bearerTokenFile = file("token", "first\n");
    const prometheus = { url: `${url}/prometheus/`, bearerTokenFile, headers: { "X-Scope-OrgID": "ml" } };
    const source = await openSource(policySchema.parse({ version: 1, hangs: { prometheus } }), undefined, undefined);
    await source.read(60_000);
    file("token", "second");
    await source.read(60_000);
    const seen = requests.map(({ path, headers }) => `${path} ${headers["x-scope-orgid"]} ${headers.authorization}`);
    expect([...new Set(seen)]).toEqual(
      ["first", "second"].map((token) => `/prometheus/api/v1/query ml Bearer ${token}`),
    );
    expect(requests[0].body).toContain("partial_response=false&deny_partial_response=1");
  });

  it("can verify the SigV4 signature of what it received", async () => {
    const env = { AWS_ACCESS_KEY_ID: "dummy", AWS_SECRET_ACCESS_KEY: "secret", AWS_EC2_METADATA_DISABLED: "true" };
    for (const [name, value] of Object.entries({ ...env, AWS_PROFILE: undefined })) vi.stubEnv(name, value);
    const { url, requests } = await startReceiver(() => success());
    await read({ url: `${url}/workspaces/ws-1/`, sigv4: { region: "us-east-2" } });

    const [{ path, headers, body }] = requests;
    const [, scope, names, signature] = /dummy\/(\S+), SignedHeaders=(\S+), Signature=(\S+)/.exec(
      headers.authorization,
    );
    const hash = (text) => createHash("sha256").update(text).digest("hex");
    const hmac = (key, text) => createHmac("sha256", key).update(text).digest();
    const signed = names.split(";").map((name) => `${name}:${headers[name]}\n`);
    const canonical = ["POST", path, "", signed.join(""), names, hash(body)].join("\n");
    const text = ["AWS4-HMAC-SHA256", headers["x-amz-date"], scope, hash(canonical)].join("\n");
    expect(path).toBe("/workspaces/ws-1/api/v1/query");
    expect(scope).toMatch(/^\d{8}\/us-east-2\/aps\/aws4_request$/);
    expect(signature).toBe(hmac(scope.split("/").reduce(hmac, "AWS4secret"), text).toString("hex"));
  });

  it.each([
    ["warns", success({ warnings: ["store 2 is away"] }), /may be partial: store 2 is away/],
    ["is marked as partial", success({ isPartial: true }), /is partial/],
    ["times out", [503, JSON_TYPE, '{"status":"error","error":"query timed out"}'], /query timed out/],
    ["is refused by a proxy", [401, {}, "<html>"], /HTTP 401/],
    ["is refused in a proxy's own JSON", [403, JSON_TYPE, '{"message":"no"}'], /HTTP 403/],
    ["is cut short", [200, JSON_TYPE, '{"status":"succ'], /HTTP 200/],
  ])("gives nothing if one query %s", async (_, answer, why) => {
    const { url } = await startReceiver((_request, earlier) => (earlier === 2 ? answer : success()));
    await expect(read({ url })).rejects.toThrow(why);
  });

  it("gives nothing when it is down", async () => {
    const { url, server } = await startReceiver();
    server.close();
    await expect(read({ url })).rejects.toThrow(/Cannot query Prometheus at http.*ECONNREFUSED/);
  });
});
