import { expect, it } from "vitest";
import { nodeData } from "../../cli/nodes/node-data.ts";
import { listNodeIncidents } from "../../cli/nodes/node-incidents.ts";
import { nodesLines } from "../../cli/nodes/node-lines.ts";
import { releaseNodes } from "../../cli/nodes/release.ts";
import { painter } from "../../cli/output/colour.ts";
import { ApiError } from "../../shared/kubernetes/api/cluster.ts";
import { parseNode, QUARANTINE_TAINT } from "../../shared/kubernetes/objects/node.ts";
import { NODE_INCIDENTS, NODES } from "../../shared/kubernetes/objects/resource.ts";
import { MemoryCluster } from "../../simulator/memory-cluster.ts";
import { strayTaints, suspectOf } from "../../simulator/scan/suspect-node.ts";
import { putNode, putSuspect } from "../builders/nodes.ts";

const [OURS, THEIRS] = [QUARANTINE_TAINT, "nvidia.com/gpu"].map((key) => ({ key, effect: "NoSchedule" }));

async function troubled() {
  const cluster = new MemoryCluster();
  putNode(cluster, "held");
  putNode(cluster, "sound", [THEIRS]);
  putNode(cluster, "stray", [OURS]);
  putNode(cluster, "tainted", [THEIRS, OURS]);
  await putSuspect(cluster, "held", { state: "held", why: "unstick is paused" });
  await putSuspect(cluster, "tainted");
  return cluster;
}

async function release(cluster, ...names) {
  const lines = [];
  await releaseNodes(cluster, names, (line) => lines.push(line));
  return lines;
}

const taintsIn = async (cluster) =>
  Object.fromEntries((await cluster.list(NODES, {}, parseNode)).map(({ name, taints }) => [name, taints]));
const RELEASED = { held: [], sound: [THEIRS], stray: [], tainted: [THEIRS] };

function beforeWrite(cluster, act) {
  const write = cluster.write.bind(cluster);
  cluster.write = async (request) => {
    act(request);
    return write(request);
  };
}

it("lists each suspect with its evidence, and a taint that has no incident", async () => {
  const cluster = await troubled();
  const suspects = (await listNodeIncidents(cluster)).incidents.map(suspectOf);
  const strays = strayTaints(await cluster.list(NODES, {}, parseNode), suspects);
  const text = nodesLines(suspects, strays, Date.UTC(2026, 0, 1, 0, 10), "", painter({}, {})).join("\n");
  expect(text).toMatch(/^held +Suspect +GpuFault +10m +2 +not tainted: unstick is paused$/m);
  expect(text).toMatch(/^tainted +Suspect +GpuFault +10m +2 +tainted for 50m more$/m);
  expect(text).toMatch(
    /^ +NVSentinel reports GpuDriverWatch=True\n.*\n +vision +job\/train +2 +GpuFault +the same job$/m,
  );
  expect(text).toContain("with no open incident: stray.");
  expect(Object.keys(nodeData(suspects[1])).join(" ")).toBe(
    "name state cause message hint since jobs evidence conditions suspectedAt repeats quarantine until",
  );
});

it("releases every node, keeps other taints, and queues the event under the installation's cluster name", async () => {
  const cluster = await troubled();
  expect(await release(cluster)).toEqual([
    "Node held is no longer suspect.",
    "Node stray is no longer tainted.",
    "Node tainted is no longer tainted, and is no longer suspect.",
  ]);
  expect(await taintsIn(cluster)).toEqual(RELEASED);
  const cleared = { status: { state: "Cleared", outbox: [{ data: { cluster: "prod", outcome: "released" } }] } };
  expect((await listNodeIncidents(cluster)).incidents).toMatchObject([cleared, cleared]);
  expect(await release(cluster)).toEqual(["No node is suspect, and none has unstick's taint."]);
});

it("releases only the nodes that are named, and none if a name is mistyped", async () => {
  const cluster = await troubled();
  await expect(release(cluster, "tainted", "stary")).rejects.toThrow('there is no node "stary"');
  await release(cluster, "stray");
  expect(await taintsIn(cluster)).toEqual({ ...RELEASED, tainted: [THEIRS, OURS] });
});

it("keeps a taint that somebody adds meanwhile", async () => {
  const cluster = await troubled();
  let writes = 0;
  beforeWrite(cluster, () => writes++ === 0 && putNode(cluster, "stray", [OURS, THEIRS]));
  await release(cluster, "stray");
  expect((await taintsIn(cluster)).stray).toEqual([THEIRS]);
});

it("removes every taint though incidents cannot be written, and then fails", async () => {
  const cluster = await troubled();
  beforeWrite(cluster, ({ target }) => {
    if (target.resource === NODE_INCIDENTS) throw new ApiError(403, "forbidden");
  });
  await expect(release(cluster)).rejects.toThrow("Could not release held (forbidden), or tainted (forbidden)");
  expect(await taintsIn(cluster)).toEqual(RELEASED);
});
