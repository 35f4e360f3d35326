import { afterEach, describe, expect, it, vi } from "vitest";
import { Poller } from "../../exporter/observe/hangs/poller.ts";
import { ApiCluster } from "../../shared/kubernetes/api/api-cluster.ts";
import { silentLog } from "../../shared/runtime/log.ts";
import { readLastLines } from "../../shared/signals/last-lines.ts";
import { metricsApiSource } from "../../shared/signals/metrics-api.ts";
import { startReceiver } from "../harness/receiver.ts";

const STAMP = "2026-01-31T09:00:00.123456789Z";
const podOf = (name) => ({ name, containers: ["main"] });
afterEach(() => vi.useRealTimers());

async function apiServer(answer) {
  const { url, requests } = await startReceiver(answer);
  return { requests, cluster: new ApiCluster({ server: url, credentials: async () => ({ headers: {}, tls: {} }) }) };
}

describe("metrics.k8s.io", () => {
  const usage = (name, secondsAgo, ...cpus) => ({
    metadata: { namespace: "ml", name },
    timestamp: new Date(Date.now() - secondsAgo * 1000).toISOString(),
    window: "15s",
    containers: cpus.map((cpu) => ({ name: "main", usage: { cpu, memory: "9Mi" } })),
  });

  it("says which pods use their CPU, and nothing of those whose figure is old", async () => {
    const items = [usage("busy", 9, "998000000n", "0"), usage("idle", 9, "412u"), usage("old", 200, "0")];
    const { cluster, requests } = await apiServer(() => [200, {}, JSON.stringify({ metadata: {}, items })]);
    const { window, readings } = await metricsApiSource(cluster, ["ml"]).read(60_000);
    expect(requests.map(({ path }) => path)).toEqual(["/apis/metrics.k8s.io/v1beta1/namespaces/ml/pods?limit=500"]);
    expect(window).toBe(0);
    expect(Object.fromEntries(readings)).toEqual({
      "ml/busy": { containers: 2, cpuWorks: true },
      "ml/idle": { containers: 1 },
    });
  });

  it.each([
    [404, /does not serve it. Set hangs.prometheus/],
    [403, /403 Forbidden/],
  ])("explains a %i", async (status, why) => {
    const { cluster } = await apiServer(() => [status]);
    await expect(metricsApiSource(cluster, undefined).read(60_000)).rejects.toThrow(why);
  });
});

describe("of a log's last line", () => {
  it.each([
    [`${STAMP} secr`, STAMP],
    ["2026-01-31T10:00:00.123456789+01:00", "2026-01-31T10:00:00.123456789+01:00"],
    ["", ""],
  ])("only the time is kept: %j", async (line, stamp) => {
    const { cluster, requests } = await apiServer(() => [200, {}, line]);
    expect(await readLastLines(cluster, "ml", [podOf("a")])).toEqual({ "a/main": stamp });
    expect(requests[0].path).toContain("timestamps=true&tailLines=1&limitBytes=35");
  });

  it("an error in its place is not taken for silence", async () => {
    const { cluster } = await apiServer(() => [200, {}, "unable to retrieve container logs f"]);
    await expect(readLastLines(cluster, "ml", [podOf("a")])).rejects.toThrow("the kubelet gave no log for pod a");
  });
});

it("a log that may not be read warns once, is seldom asked for, and holds up no other", async () => {
  vi.useFakeTimers({ toFake: ["Date"] });
  const { cluster, requests } = await apiServer(({ path }) => (path.includes("/closed/") ? [403] : [200, {}, STAMP]));
  const wanted = ["closed", "open"].map((namespace) => ({ jobUid: namespace, namespace, pods: [podOf("a")] }));
  const hangs = {
    pace: { every: 60_000, window: 180_000 },
    runningPods: () => [],
    observeSample() {},
    logsWanted: () => wanted,
    observeOutput: vi.fn(),
  };
  const log = { ...silentLog, warn: vi.fn() };
  const rounds = new Poller(hangs, {
    cluster,
    log,
    source: { read: async () => ({ window: 0, readings: new Map() }) },
  });
  for (let round = 0; round < 6; round++) {
    await rounds.poll(new AbortController().signal);
    vi.advanceTimersByTime(60_000);
  }
  expect(log.warn).toHaveBeenCalledOnce();
  expect(requests.filter(({ path }) => path.includes("/closed/"))).toHaveLength(2);
  expect(hangs.observeOutput.mock.calls.map(([{ jobUid }]) => jobUid)).toEqual(Array(6).fill("open"));
});
