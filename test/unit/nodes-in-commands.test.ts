import { readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { checkNodes, checkTaints } from "../../cli/doctor/nodes.ts";
import { explanationLines } from "../../cli/explain/explanation-lines.ts";
import { suspectNodesOf } from "../../cli/explain/suspect-nodes.ts";
import { painter } from "../../cli/output/colour.ts";
import { rowOfIncident } from "../../cli/report/rows.ts";
import { installationOf } from "../../hosts/process/start.ts";
import { Recorder } from "../../hosts/recorder/recorder.ts";
import { parseIncident } from "../../shared/incident/incident.ts";
import { QUARANTINE_TAINT } from "../../shared/kubernetes/objects/node.ts";
import { parsePod } from "../../shared/kubernetes/objects/pod.ts";
import { INCIDENTS, NODE_INCIDENTS } from "../../shared/kubernetes/objects/resource.ts";
import { policySchema } from "../../shared/policy/schema.ts";
import { MemoryCluster } from "../../simulator/memory-cluster.ts";
import { play } from "../../simulator/play.ts";
import { resourceOf } from "../../simulator/simulation.ts";
import { batchJob, Scenario } from "../../simulator/testing/index.ts";
import { putNode, putSuspect } from "../builders/nodes.ts";
import { runUnstick } from "../harness/unstick.ts";
import { temporaryDirectory } from "./input-fixtures.ts";

const { save } = temporaryDirectory();
const policy = policySchema.parse({});
const NO_DRIVER = "nvidia-container-cli: initialization error: nvml error: driver not loaded: unknown";
const NAMES = ["node-a", "node-b", "node-c"];

function threeNodes() {
  const scenario = new Scenario({ seconds: 600 });
  for (const name of NAMES) {
    const metadata = { name, uid: name, labels: { pool: "gpu" }, annotations: { owner: "private" } };
    const conditions = [{ type: "Ready", status: "True", message: "private" }];
    const status = { allocatable: { "nvidia.com/gpu": "8" }, conditions, addresses: [{ address: "private" }] };
    scenario.emit(0, { apiVersion: "v1", kind: "Node", metadata, status });
  }
  return scenario;
}

/** Two teams' jobs have a pod on each node. Those on the broken nodes cannot start. */
function brokenOn(...broken) {
  const scenario = threeNodes();
  for (const namespace of ["vision", "speech"]) {
    const job = batchJob(scenario, { namespace, spec: { parallelism: 3, completions: 3 } });
    for (const [index, node] of NAMES.entries()) {
      const pod = job.pod({ index, node, annotations: { "kueue.x-k8s.io/podset-required-topology": "rack" } });
      if (broken.includes(node)) pod.waits(3, "CreateContainerError", NO_DRIVER);
      else pod.runs(3);
    }
  }
  return scenario;
}

const objectsOf = (scenario) => [
  ...new Map(scenario.notifications.map(({ object }) => [object.metadata.uid, object])).values(),
];
const played = (scenario) =>
  play([scenario.until(310)], { policy, enforce: true, quarantineNodes: true, onEvent() {} });

async function scan(items, ...flags) {
  const input = JSON.stringify({ apiVersion: "v1", kind: "List", items });
  return runUnstick(["scan", "-f", "-", "--at", "2026-06-01T08:10:00Z", ...flags], { input });
}

describe.concurrent("scan", () => {
  it("blames the one node where jobs fail, with nothing installed", async ({ expect }) => {
    const { stdout } = await scan(objectsOf(brokenOn("node-b")));
    expect(stdout.match(/^node-.*/gm)).toEqual([
      expect.stringMatching(/^node-b +Suspect +GpuFault +9m\d+s +2 +not tainted$/),
    ]);
    expect(stdout).toContain("1 node is suspect.");
  });

  it("blames none when all fail", async ({ expect }) => {
    const { jobs, suspectNodes } = JSON.parse((await scan(objectsOf(brokenOn(...NAMES)), "-o", "json")).stdout);
    expect([jobs.length, suspectNodes]).toEqual([2, undefined]);
  });

  it("prefers an installation's record", async ({ expect }) => {
    const scenario = brokenOn("node-b");
    const stored = (await played(scenario)).cluster.table(NODE_INCIDENTS).select({});
    const { suspectNodes } = JSON.parse((await scan([...objectsOf(scenario), ...stored], "-o", "json")).stdout);
    expect(suspectNodes).toMatchObject([{ name: "node-b", quarantine: { state: "tainted" } }]);
  });

  it("names a pod that fits no node, or says that it cannot tell", async ({ expect }) => {
    const scenario = threeNodes();
    batchJob(scenario).pod({ gpus: 16 }).unschedulable(2);
    const items = objectsOf(scenario);
    expect((await scan(items)).stdout).toMatch(/NeverFits[\s\S]*asks for 16 nvidia.com\/gpu; the largest node has 8/);
    const blind = await scan(
      items.filter(({ kind }) => kind !== "Node"),
      "--at",
      "2026-06-01T10:00:00Z",
    );
    expect(blind.stderr).toContain("The dump has no nodes");
  });
});

it("records nodes without what is private, and replays their quarantine as text and as a page", async () => {
  const lines = [];
  let time = 0;
  const recorder = new Recorder(
    policy,
    ({ data }) => lines.push({ time: new Date(time), ...data }),
    () => time,
  );
  for (const notification of brokenOn("node-b").until(310)) {
    const { object } = notification;
    time = notification.time;
    if (object) recorder.sinkFor(resourceOf(object), undefined).observe("MODIFIED", object);
  }
  const recording = JSON.stringify([...lines, { time: new Date(time), type: "BOOKMARK" }]);
  expect(recording).toMatch(/"pool":"gpu".*podset-required-topology/);
  expect(recording).not.toContain("private");

  const [file, page] = [save("nodes.json", recording), save("nodes.html", "")];
  const [plain, tainting] = await Promise.all([
    runUnstick(["replay", file]),
    runUnstick(["replay", file, "--quarantine-nodes", "--html", page]),
  ]);
  expect(plain.stdout).toMatch(/^Node node-b\n +08:\S+ +suspect +GpuFault: /m);
  expect(tainting.stdout).toMatch(/^Node node-b\n +08:\S+ +tainted +for \w+; GpuFault: /m);
  expect(readFileSync(page, "utf8")).toMatch(/<span>Node<\/span> node-b<\/h2>\n.*<th class="tainted">/);
});

it("explains that a job's node is tainted, and counts its incident for that node", async () => {
  const { cluster, now } = await played(brokenOn("node-b"));
  await putSuspect(cluster, "unrelated");
  const [incident] = await cluster.list(INCIDENTS, {}, parseIncident);
  const told = { is: "recorded", incident, deleted: false, others: [], unseen: [] };
  const explanation = { ...told, suspectNodes: await suspectNodesOf(cluster, told) };
  const text = explanationLines(explanation, now, "", painter({}, {})).join("\n");
  expect(text).toMatch(/^Suspect nodes:\n {2}node-b is suspect of GpuFault \(tainted for \w+ more\)$/m);
  expect(text).not.toContain("unrelated");
  expect(rowOfIncident(incident).node).toBe("node-b");
});

it.for([
  [true, { for: "run" }, { result: "ok" }],
  [true, { for: "run", quarantineNodes: true }, { result: "warning", items: ["patch nodes"] }],
  [true, { for: "exporter", quarantineNodes: true }, { result: "ok" }],
  [false, { for: "run" }, { result: "warning", fix: expect.stringContaining("unstick crd") }],
])("has the doctor check an account that may not patch, with the CRD %s and %j", async ([hasCrd, flags, check]) => {
  const account = Object.assign(new MemoryCluster(), {
    write: async ({ body }) => ({ status: { allowed: body.spec.resourceAttributes.verb !== "patch" } }),
  });
  expect(await checkNodes(account, hasCrd, flags)).toMatchObject(check);
});

it.for([
  ["is within its time", true, 30, true, "ok"],
  ["is overdue", true, 70, true, "failed"],
  ["has no incident", false, 30, true, "failed"],
  ["the account may not remove", true, 30, false, "failed"],
])("has the doctor judge a taint that %s", async ([, hasIncident, minute, allowed, result]) => {
  const cluster = new MemoryCluster();
  putNode(cluster, "gpu-1", [{ key: QUARANTINE_TAINT, effect: "NoSchedule" }]);
  if (hasIncident) await putSuspect(cluster, "gpu-1");
  const account = { write: async () => ({ status: { allowed } }) };
  expect(await checkTaints(cluster, account, { for: "run" }, Date.UTC(2026, 0, 1, 0, minute))).toMatchObject([
    { result },
  ]);
});

it.for([
  ["default-gpu", 1],
  ["resnet-gpu", 1],
  ["u-net-gpus", 1],
  ["efa", 0],
  ["gpu-rdma-nic0", 0],
  ["imex-channel", 0],
])("counts a DRA claim named %s as %i GPUs", ([name, gpus]) => {
  const spec = { containers: [{ name: "main" }], resourceClaims: [{ name, resourceClaimTemplateName: name }] };
  expect(parsePod({ metadata: { name: "train", uid: "train" }, spec }).gpus).toBe(gpus);
});

it.for([
  [{ quarantineNodes: true }, [expect.stringContaining("only observes")]],
  [{ quarantineNodes: true, enforceNamespaces: ["team"] }, []],
  [{}, []],
])("warns that quarantine only observes where nothing is enforced: %j", ([flags, expected]) => {
  const warnings = [];
  installationOf(flags, policy, { warn: (_, message) => warnings.push(message) });
  expect(warnings).toEqual(expected);
});
