import { Command } from "commander";
import { Registry } from "prom-client";
import { afterEach, describe, expect, it, onTestFinished, vi } from "vitest";
import { withHost } from "../../cli/host-flags.ts";
import { Exporter } from "../../exporter/exporter.ts";
import { metricRecords } from "../../hosts/aws/embedded-metrics.ts";
import { attributesOf } from "../../hosts/aws/sns.ts";
import { exporterMetrics } from "../../hosts/process/exporter-metrics.ts";
import { measureHandler } from "../../hosts/process/handler-metrics.ts";
import { exporterProblems } from "../../hosts/process/health.ts";
import { openMonitor } from "../../hosts/process/monitor.ts";
import { workflow } from "../../shared/kinds/workflow.ts";
import { INCIDENTS, NODE_INCIDENTS, PODS } from "../../shared/kubernetes/objects/resource.ts";
import { policySchema } from "../../shared/policy/schema.ts";
import { MINUTE, SECOND } from "../../shared/runtime/duration.ts";
import { isoOf } from "../../shared/runtime/instant.ts";
import { MemoryCluster } from "../../simulator/memory-cluster.ts";
import { nodeEvent, putSuspect } from "../builders/nodes.ts";
import { published, sweep } from "../builders/published.ts";
import { samplesIn } from "../harness/metrics.ts";

const T0 = Date.UTC(2026, 0, 1);

function watching({ heard = [[PODS, T0]], ready = true, refusedSince = undefined } = {}) {
  const exporter = new Exporter("prod", policySchema.parse({}), T0);
  const incident = (name, state, gpus, nextCheckAt = T0 + 60 * MINUTE, more = {}) => {
    const job = { apiVersion: "batch/v1", kind: "Job", namespace: "vision", name, uid: name };
    const status = {
      state,
      checkedAt: isoOf(T0),
      nextCheckAt: isoOf(nextCheckAt),
      finding: { cause: "CrashLoop", gpus },
      ...more,
    };
    exporter.observe(INCIDENTS, { metadata: { name, uid: `incident-${name}` }, spec: { job }, status }, false, T0);
  };
  return { exporter, watches: { ready, heardAt: () => heard }, refusedSince, incident };
}

describe("the exporter's metrics", () => {
  const STUCK = '{state="Stuck",cause="CrashLoop"}';
  const SPENT = 'unstick_stuck_gpu_seconds_total{cause="CrashLoop"}';
  function sampled(live, byNamespace = false) {
    const registry = new Registry();
    const sample = exporterMetrics(registry, T0, byNamespace).bind(undefined, live);
    return async (seconds) => {
      sample(T0 + seconds * SECOND);
      return samplesIn(await registry.metrics());
    };
  }

  it("name a job's namespace only if asked, and forget one that has long had no trouble", async () => {
    const live = watching();
    const [plain, byNamespace] = [sampled(live), sampled(live, true)];
    const spent = 'unstick_stuck_gpu_seconds_total{cause="CrashLoop",namespace="vision"}';
    live.incident("a", "Stuck", 8);
    expect(Object.keys(await plain(10)).join()).not.toContain("vision");
    expect(await byNamespace(10)).toMatchObject({
      'unstick_open_incidents{state="Stuck",cause="CrashLoop",namespace="vision"}': 1,
      'unstick_stuck_gpus{state="Stuck",cause="CrashLoop",namespace="vision"}': 8,
      [spent]: 80,
    });
    live.incident("a", "Failed", 8);
    expect((await byNamespace(3000))[spent]).toBe(80);
    expect(Object.keys(await byNamespace(4000)).join()).not.toContain("vision");
  });

  it.for([
    ["paused", { plan: { blockers: [{ rule: "paused" }, { rule: "hold" }] } }],
    ["hold", { plan: { blockers: [{ rule: "reconfirm" }, { rule: "hold" }] } }],
    ["budget", { plan: { blockers: [{ rule: "budget" }] } }],
    [undefined, { plan: { blockers: [{ rule: "pullInProgress" }] } }],
  ])("count a job as held by %s", async ([reason, status]) => {
    const live = watching();
    live.incident("a", "Stuck", 8, undefined, status);
    const held = Object.entries(await sampled(live)(1)).filter(([series]) => series.startsWith("unstick_held_jobs"));
    expect(held).toEqual(reason ? [[`unstick_held_jobs{reason="${reason}"}`, 1]] : []);
  });

  it("count requeued jobs, and the GPUs of those that are suspended", async () => {
    const live = watching();
    live.incident("suspended", "Stuck", 0, undefined, { requeue: { gpus: 8 } });
    live.incident("retrying", "Stuck", 4, undefined, { requeue: { gpus: 4, resumedAt: isoOf(T0) } });
    live.incident("running", "Recovered", 2, undefined, { requeue: { gpus: 2, resumedAt: isoOf(T0) } });
    expect(await sampled(live)(1)).toMatchObject({
      'unstick_requeued_jobs{cause="CrashLoop"}': 2,
      'unstick_requeue_freed_gpus{cause="CrashLoop"}': 8,
    });
  });

  it("count the nodes that are suspect now", async () => {
    const live = watching();
    const atSecond = sampled(live);
    const cluster = new MemoryCluster((...change) => live.exporter.observe(...change, T0));
    await putSuspect(cluster, "gpu-1");
    const series = 'unstick_suspect_nodes{cause="GpuFault",quarantine="tainted"}';
    expect((await atSecond(1))[series]).toBe(1);
    cluster.remove(NODE_INCIDENTS, cluster.table(NODE_INCIDENTS).get(undefined, "gpu-1"));
    expect((await atSecond(2))[series]).toBeUndefined();
  });

  it("add up GPU time while an incident is open, and keep it afterwards", async () => {
    const live = watching();
    const atSecond = sampled(live);
    live.incident("a", "Stuck", 8);
    live.incident("b", "Stuck", 2);
    live.incident("over", "Failed", 64);
    const open = { [`unstick_open_incidents${STUCK}`]: 2, [`unstick_stuck_gpus${STUCK}`]: 10 };
    expect(await atSecond(10)).toMatchObject({ ...open, [SPENT]: 100 });
    live.incident("a", "Failed", 8);
    live.incident("b", "Recovered", 2);
    const later = await atSecond(20);
    expect(later[SPENT]).toBe(100);
    expect(Object.keys(later).filter((series) => series.includes(STUCK))).toEqual([]);
  });

  it("survive a clock that steps back, and a count that no job could hold", async () => {
    const live = watching();
    for (const gpus of [1, -4, 1e308]) live.incident(`job-${gpus}`, "Stuck", gpus);
    const atSecond = sampled(live);
    expect((await atSecond(10))[SPENT]).toBe(10);
    expect((await atSecond(5))[SPENT]).toBe(10);
  });

  it("say how long the most overdue check has waited, and when each watch last heard", async () => {
    const live = watching();
    const atSecond = sampled(live);
    live.incident("a", "Suspect", 0, T0 + 30 * SECOND);
    live.incident("b", "Suspect", 0, T0 + 40 * SECOND);
    expect((await atSecond(10)).unstick_check_overdue_seconds).toBe(0);
    expect(await atSecond(100)).toMatchObject({
      unstick_check_overdue_seconds: 70,
      'unstick_watch_last_success_timestamp_seconds{resource="pods"}': T0 / SECOND,
    });
  });
});

describe("the handler's metrics", () => {
  async function measured(events, publish = async () => {}) {
    const registry = new Registry();
    const handle = measureHandler(registry, async (_, { publisher }) => {
      await publisher.publish(events).catch(() => {});
      return { batchItemFailures: [{ itemIdentifier: "bad" }] };
    });
    const Records = [
      { messageId: "good", body: JSON.stringify({ time: isoOf(T0) }) },
      { messageId: "bad", body: "{not json" },
    ];
    await handle({ Records }, { publisher: { publish }, now: () => T0 + 3 * SECOND });
    return samplesIn(await registry.metrics());
  }
  const actionsIn = (samples) =>
    Object.entries(samples).filter(([name, count]) => name.includes("actions") && count > 0);

  it("count what unstick did or would have done, and nothing else that it publishes", async () => {
    const samples = await measured([
      published("job.failed"),
      published("job.failed", { name: "other", failedBy: "owner" }),
      published("job.stuck"),
      published("job.stuck", { mode: "observe", wouldHave: "replace", cause: "NodeFault" }),
      published("job.stuck", { name: "late", requeued: { count: 1, retryAt: isoOf(T0) } }),
      published("job.stuck", { name: "watched", mode: "observe", wouldRequeue: true }),
      published("job.recovered"),
      published("pod.replaced", { cause: "NodeFault" }),
    ]);
    expect(Object.fromEntries(actionsIn(samples))).toEqual({
      'unstick_actions_total{action="fail",mode="enforce",cause="ImageNotFound"}': 1,
      'unstick_actions_total{action="requeue",mode="enforce",cause="ImageNotFound"}': 1,
      'unstick_actions_total{action="requeue",mode="observe",cause="ImageNotFound"}': 1,
      'unstick_actions_total{action="replace",mode="observe",cause="NodeFault"}': 1,
      'unstick_actions_total{action="replace",mode="enforce",cause="NodeFault"}': 1,
    });
  });

  it("count an event once, however often it is published", async () => {
    const samples = await measured([...sweep(3), ...sweep(3)]);
    expect(actionsIn(samples).map(([, count]) => count)).toEqual([3]);
  });

  it("do not count an event that was refused, since it comes again", async () => {
    expect(actionsIn(await measured([published("job.failed")], () => Promise.reject(new Error("down"))))).toEqual([]);
  });

  it("count messages, their lag and the last success", async () => {
    expect(await measured([])).toMatchObject({
      'unstick_messages_total{result="done"}': 1,
      'unstick_messages_total{result="failed"}': 1,
      unstick_message_lag_seconds_sum: 3,
      unstick_message_lag_seconds_count: 1,
      unstick_reconcile_last_success_timestamp_seconds: T0 / SECOND + 3,
    });
  });
});

it.each([
  ["a quiet watch that is about to reconnect", { heard: [[PODS, T0 - 130 * SECOND]] }, []],
  ["a dead watch of pods", { heard: [[PODS, T0 - 3 * MINUTE]] }, [{ what: /pods .* 3m/, fatal: true }]],
  [
    "a dead watch of one job kind",
    { heard: [[workflow.resource, T0 - 3 * MINUTE]] },
    [{ what: /workflows/, fatal: false }],
  ],
  ["a first list under way", { ready: false }, [{ what: /listing/, fatal: false }]],
  ["a queue that refuses", { refusedSince: T0 - MINUTE }, [{ what: /queue .* 1m/, fatal: false }]],
])("the probes judge %s", (_, state, expected) => {
  expect(exporterProblems(watching(state), 2 * MINUTE, T0)).toEqual(
    expected.map(({ what, fatal }) => ({ what: expect.stringMatching(what), fatal })),
  );
});

describe("the monitor", () => {
  afterEach(() => vi.useRealTimers());
  async function open(wanted = 0) {
    const info = vi.fn();
    const monitor = await openMonitor({ host: "127.0.0.1", port: wanted }, { info });
    onTestFinished(monitor.close);
    const { port } = info.mock.calls[0][0].address;
    const statusOf = async (path) => (await fetch(`http://127.0.0.1:${port}${path}`)).status;
    return { monitor, port, statusOf, probes: () => Promise.all(["/livez", "/readyz?verbose"].map(statusOf)) };
  }

  it("is alive but not ready while starting, and dead while the worker's queue is silent", async () => {
    vi.useFakeTimers({ toFake: ["Date"], now: T0 });
    const { monitor, probes, statusOf } = await open();
    expect(await probes()).toEqual([200, 503]);
    const onAnswer = monitor.expectPolls();
    expect(await probes()).toEqual([200, 200]);
    vi.setSystemTime(T0 + 3 * MINUTE);
    expect(await probes()).toEqual([503, 503]);
    onAnswer();
    expect(await probes()).toEqual([200, 200]);
    expect(await statusOf("/")).toBe(404);
  });

  it("says what to do when its port is taken", async () => {
    await expect(open((await open()).port)).rejects.toThrow(/already in use.*Pass another --metrics-address/);
  });
});

describe("--metrics-address", () => {
  const parse = (...args) =>
    withHost(new Command())
      .exitOverride()
      .configureOutput({ writeErr() {} })
      .parse(args, { from: "user" })
      .opts();

  it("is off unless given", () => expect(parse().metricsAddress).toBeUndefined());

  it.each([
    [":9090", undefined],
    ["localhost:9090", "localhost"],
    ["[::1]:9090", "::1"],
  ])("reads %s", (text, host) => expect(parse("--metrics-address", text).metricsAddress).toEqual({ host, port: 9090 }));

  it.each(["9090", "", "localhost", ":65536", "http://localhost:9090", "::1:9090"])("refuses %j", (text) => {
    expect(() => parse("--metrics-address", text)).toThrow("Give host:port");
  });
});

it.for([
  ["suspect", {}, "NodesTainted"],
  ["suspect", { quarantine: { state: "off" } }, "NodesSuspected"],
  ["cleared", {}, "NodesCleared"],
])("counts a node event in CloudWatch, and names its node to SNS: %s %j", ([fact, data, metric]) => {
  const event = nodeEvent(fact, data);
  const [, record] = metricRecords({ cluster: "prod", messages: 1, failed: 0, lagMs: 0, published: [event] });
  expect(record).toMatchObject({ [metric]: 1, Cause: "GpuFault" });
  expect(attributesOf(event)).toMatchObject({ type: event.type, cluster: "prod", node: "gpu-1", cause: "GpuFault" });
});
