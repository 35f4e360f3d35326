import { expect, test } from "vitest";
import { expectAction, expectOnlyReports } from "../builders/expect.ts";
import { Fleet } from "../builders/fleet.ts";
import { every } from "../builders/stream.ts";

const asking = (requests, more) => ({ name: "main", image: "trainer:1", resources: { requests }, ...more });
const init = (cpu) => asking({ cpu }, { name: "init" });
const sidecar = (cpu) => asking({ cpu }, { name: "proxy", restartPolicy: "Always" });
const affinity = (...terms) => ({
  affinity: {
    nodeAffinity: {
      requiredDuringSchedulingIgnoredDuringExecution: {
        nodeSelectorTerms: terms.map((term) => ({ matchExpressions: [term] })),
      },
    },
  },
});
const inPool = (pool) => ({ key: "pool", operator: "In", values: [pool] });
const TOO_LARGE = { containers: [asking({ "nvidia.com/gpu": "16" })] };
const onSpot = (operator) => ({
  nodeSelector: { pool: "spot" },
  tolerations: [{ key: "sla", operator, value: "850" }],
});
const RESERVED = { nodeSelector: { pool: "reserved" } };

/** Each node has 32 CPUs and 128Gi. Four have 8 GPUs, and two of those are tainted and one cordoned. */
function pending(podSpec) {
  const fleet = new Fleet(1)
    .node(0, "small", { gpus: 2, labels: { pool: "small" } })
    .node(0, "cordoned", { labels: { pool: "cordoned" }, spec: { unschedulable: true } })
    .node(0, "spot", {
      labels: { pool: "spot" },
      spec: { taints: [{ key: "sla", value: "900", effect: "NoSchedule" }] },
    })
    .node(0, "reserved", {
      labels: { pool: "reserved" },
      spec: { taints: [{ key: "team", value: "speech", effect: "NoSchedule" }] },
    });
  const { pod } = fleet.submit(1);
  pod.change(1, ({ spec }) => Object.assign(spec, podSpec)).unschedulable(2);
  return { fleet, pod };
}

test.each([
  ["asks for 16 nvidia.com/gpu; the largest node has 8", TOO_LARGE],
  ["asks for 200Gi memory; the largest node has 128Gi", { containers: [asking({ memory: "200Gi" })] }],
  ["asks for 33 cpu", { initContainers: [init("33")] }],
  ["asks for 34 cpu", { initContainers: [sidecar("4")], containers: [asking({ cpu: "30" })] }],
  ["asks for 35 cpu", { initContainers: [sidecar("5"), init("30")] }],
  ["asks for 36 cpu", { overhead: { cpu: "4" }, containers: [asking({ cpu: "32" })] }],
  ["selects pool=huge; no node has that label", { nodeSelector: { pool: "huge" } }],
  [
    "the largest node that it selects has 2",
    { nodeSelector: { pool: "small" }, containers: [asking({ "nvidia.com/gpu": "4" })] },
  ],
  ["no node meets its required node affinity", affinity(inPool("huge"))],
  ["does not tolerate the taint team=speech", RESERVED],
  ["does not tolerate the taint sla=900", onSpot("Lt")],
  ["asks for 16 nvidia.com/gpu;", { containers: [asking({ "nvidia.com/gpu": "16", "nvidia.com/gpumem": "3000" })] }],
])("a pod is reported within five minutes: %s", async (miss, podSpec) => {
  const result = await pending(podSpec).fleet.play({ until: 7200 });
  expectOnlyReports(result, "NeverFits");
  expect(result.events[0].at).toBeLessThanOrEqual(300);
  expect(result.events[0].message).toContain(miss);
});

test.each([
  ["asks for all that a node has", { containers: [asking({ cpu: "32000m", "nvidia.com/gpu": "8" })] }],
  ["has a large init container too", { initContainers: [init("30")], containers: [asking({ cpu: "30" })] }],
  ["starts its sidecar after a large init container", { initContainers: [init("30"), sidecar("5")] }],
  ["meets one term of its affinity", affinity(inPool("huge"), inPool("small"))],
  ["tolerates the taint", { ...RESERVED, tolerations: [{ key: "team", operator: "Exists" }] }],
  ["tolerates a taint by comparison", onSpot("Gt")],
  [
    "asks for a device that DRA or a scheduler's extension may serve",
    { containers: [asking({ "nvidia.com/gpumem": "3000" })] },
  ],
  ["fits only a cordoned node", { nodeSelector: { pool: "cordoned" } }],
])("a pod that %s is in an ordinary wait", async (_, podSpec) => {
  expectOnlyReports(await pending(podSpec).fleet.play({ until: 1000 }), "Unschedulable");
});

const notTriggered = (why) => ["NotTriggerScaleUp", `pod didn't trigger scale-up: ${why}`, "Normal"];
const karpenter = (why) => ["FailedScheduling", `Failed to schedule pod, ${why}`, "Warning"];

test.each([
  ["NeverFits", ...notTriggered("2 Insufficient nvidia.com/gpu, 1 node(s) had untolerated taint {team: speech}")],
  ["Unschedulable", ...karpenter("incompatible requirements, key pool, pool In [huge] not in pool In [small]")],
  ["Unschedulable", ...karpenter("did not tolerate taint team=speech:NoSchedule")],
  ["Unschedulable", ...karpenter("no instance type has enough resources")],
  ["Unschedulable", "TriggeredScaleUp", "pod triggered scale-up: [{large 0->1 (max: 4)}]", "Normal"],
  ["Unschedulable", ...notTriggered("")],
  ...[
    "max node group size reached",
    "in backoff after failed scale-up",
    "not ready for scale-up",
    "max total nodes in cluster reached",
    "max cluster cpu, memory limit reached",
    'exceeded quota: "cluster-wide", resources: cpu',
  ].map((why) => ["Unschedulable", ...notTriggered(`2 Insufficient nvidia.com/gpu, 1 ${why}`)]),
  ["Unschedulable", "Nominated", "Pod should schedule on: nodeclaim/large-x7k2p", "Normal"],
  ["Unschedulable", ...karpenter('all available instance types exceed limits for nodepool "large"')],
  ["Unschedulable", ...karpenter("node limits have been exhausted for nodepool")],
  ["Unschedulable", ...karpenter("no instance type has the required offering")],
  ["Unschedulable", ...karpenter("pod has Dynamic Resource Allocation requirements that are not yet supported")],
])("a pod too large for today's nodes is %s after %s: %s", async (cause, reason, message, type) => {
  const { fleet, pod } = pending(TOO_LARGE);
  fleet.event(pod.object, every(300, 12, 1200), reason, message, { type });
  expectOnlyReports(await fleet.play({ until: 1200 }), cause);
});

test.each([
  ["has made a node", (fleet) => fleet.node(0, "made", { labels: { "karpenter.sh/nodepool": "small" } })],
  [
    "has spoken only of another pod",
    (fleet) =>
      fleet.event(fleet.works(1, "n0").object, [12], "Nominated", "Pod should schedule on: nodeclaim/a", {
        type: "Normal",
      }),
  ],
])("a pod too large for today's nodes is in an ordinary wait where Karpenter %s", async (_, show) => {
  const { fleet } = pending(TOO_LARGE);
  show(fleet);
  expectOnlyReports(await fleet.play({ until: 1200 }), "Unschedulable");
});

test("the policy can have such a job failed", async () => {
  const policy = { causes: { NeverFits: { action: "fail", grace: "10m" } } };
  expectAction(await pending(TOO_LARGE).fleet.play({ policy }), "failed", "NeverFits", [600, 660]);
});
