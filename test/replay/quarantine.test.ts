import { describe, expect, test } from "vitest";
import { ApiError } from "../../shared/kubernetes/api/cluster.ts";
import { parseNode, QUARANTINE_TAINT, quarantineWrite } from "../../shared/kubernetes/objects/node.ts";
import { NODES } from "../../shared/kubernetes/objects/resource.ts";
import { Fleet, NO_DRIVER, suspectsOf, taintsOf } from "../builders/fleet.ts";

const ON = { quarantineNodes: true };
const SOUND = ["n1", "n2"];
const PINNED = { nodeSelector: { "kubernetes.io/hostname": "n0" } };

/** One worker of three cannot start on n0. */
function badNode(options, fleet = new Fleet(3)) {
  return { fleet, ...fleet.gang(1, "n0", SOUND, options) };
}

const podDeletions = ({ writes }) =>
  writes.filter(({ verb, target }) => verb === "delete" && target.resource.kind === "Pod");

describe("with quarantine", () => {
  test("the node is tainted first, and then its pod alone is replaced", async () => {
    const { fleet, pod } = badNode();
    const result = await fleet.play({ ...ON, until: 900 });
    const [deletion, ...others] = podDeletions(result);
    expect([deletion.target.name, others]).toEqual([pod.object.metadata.name, []]);
    expect(deletion.at).toBeLessThan(330);
    const before = result.writes.slice(0, result.writes.indexOf(deletion));
    expect(taintsOf({ writes: before })).toMatchObject([{ node: "n0", on: true }]);
    expect(result.nodeEvents).toMatchObject([{ what: "suspect", quarantine: { state: "tainted" } }]);
  });

  test("the taint expires, and lasts twice as long the next time", async () => {
    const { fleet } = badNode();
    fleet.gang(2400, "n0", SOUND);
    const result = await fleet.play({ ...ON, until: 7200 });
    const taints = taintsOf(result);
    expect(taints.map(({ on }) => on)).toEqual([true, false, true, false]);
    expect([taints[1].at - taints[0].at, taints[3].at - taints[2].at]).toEqual([1800, 3600]);
    expect(result.nodeEvents.map(({ outcome }) => outcome)).toEqual([undefined, "expired", undefined, "expired"]);
  });

  test("other taints are kept", async () => {
    const theirs = { key: "example.com/pool", effect: "PreferNoSchedule" };
    const { fleet } = badNode({}, new Fleet(3).node(0, "n0", { spec: { taints: [theirs] } }));
    const { writes } = await fleet.play(ON);
    const patches = writes.filter(({ target }) => target.resource === NODES);
    expect(patches.map(({ body }) => body.spec.taints)).toMatchObject([[theirs, { key: QUARANTINE_TAINT }], [theirs]]);
  });

  test.each([
    [9, 10, 1],
    [20, 10, 2],
    [20, 0, 0],
  ])("of %i nodes and at most %i in a hundred, %i of three bad ones are tainted", async (size, maxPercent, tainted) => {
    const fleet = new Fleet(size);
    for (const bad of ["n0", "n3", "n4"]) for (const at of [1, 2]) fleet.gang(at, bad, SOUND);
    for (let index = 5; index < size; index++) fleet.works(1, `n${index}`);
    for (const node of SOUND) fleet.works(1, node);
    const result = await fleet.play({ ...ON, until: 1200, policy: { nodes: { maxPercent } } });
    expect(suspectsOf(result)).toHaveLength(3);
    expect(taintsOf(result)).toHaveLength(tainted);
  });

  test.each([
    ["is the last that fits", { podSpec: { nodeSelector: { pool: "large" } } }],
    ["is the one that its pod is pinned to", { podSpec: PINNED }],
  ])("a node that %s is not tainted, and its pod is not replaced in vain", async (_, options) => {
    const { fleet } = badNode(options, new Fleet(3).node(0, "n0", { labels: { pool: "large" } }));
    const result = await fleet.play({ ...ON, until: 1500 });
    expect(result.nodeEvents).toMatchObject([
      { quarantine: { state: "held", why: expect.stringContaining("last node") } },
    ]);
    expect([taintsOf(result), result.actions]).toEqual([[], []]);
  });

  test("a pod that Kueue has pinned is replaced, since Kueue picks another node once this one is tainted", async () => {
    const annotations = { "kueue.x-k8s.io/podset-required-topology": "example.com/rack" };
    const result = await badNode({ podSpec: PINNED, annotations }).fleet.play({ ...ON, until: 900 });
    expect(taintsOf(result)).toMatchObject([{ node: "n0", on: true }]);
    expect(result.actions).toMatchObject([{ what: "replaced" }]);
  });

  test("a taint waits while Kueue has pinned another pod of the workload to the node", async () => {
    const annotations = { "kueue.x-k8s.io/podset-required-topology": "example.com/rack" };
    const { fleet, job } = badNode({ podSpec: PINNED, annotations });
    const peer = job.pod({ index: 3, node: "n0", annotations }).change(1, ({ spec }) => Object.assign(spec, PINNED));
    peer.waits(2).deleted(900);
    const result = await fleet.play({ ...ON, until: 1200 });
    expect(result.nodeEvents[0].quarantine).toEqual({
      state: "held",
      why: expect.stringContaining("Kueue would fail"),
    });
    expect(taintsOf(result)).toHaveLength(1);
    expect(taintsOf(result)[0].at).toBeGreaterThanOrEqual(900);
  });

  test.each([
    ["without GPUs", { gpus: 0 }],
    ["with other GPUs", { labels: { "nvidia.com/gpu.product": "L4" } }],
  ])("40 nodes %s do not raise the cap of a pool of six", async (_, options) => {
    const fleet = new Fleet(6);
    for (let index = 0; index < 40; index++) fleet.node(0, `other-${index}`, options);
    for (const bad of ["n0", "n3", "n4"]) fleet.gang(1, bad, SOUND);
    const result = await fleet.play({ ...ON, until: 1200 });
    expect([suspectsOf(result).length, taintsOf(result).length]).toEqual([3, 1]);
    expect(result.nodeEvents.at(-1).quarantine.why).toMatch(/^at most 1 of 6 nodes /);
  });

  test("a taint that the cap holds back lists no nodes, and is set once there is room", async () => {
    const fleet = new Fleet(6);
    fleet.gang(1, "n0", SOUND).pod.deleted(400);
    fleet.gang(600, "n3", SOUND);
    const lists = [];
    fleet.meanwhile(500, (simulation) => {
      const list = simulation.cluster.list.bind(simulation.cluster);
      simulation.cluster.list = (resource, ...rest) => {
        if (resource === NODES) lists.push(Math.round((simulation.now - fleet.start) / 1000));
        return list(resource, ...rest);
      };
    });
    const [first, expiry, second] = taintsOf(
      await fleet.play({ ...ON, until: 2400, policy: { causes: { GpuFault: { action: "report" } } } }),
    );
    expect([first.node, expiry.node, second.node]).toEqual(["n0", "n0", "n3"]);
    expect(second.at - expiry.at).toBeLessThanOrEqual(120);
    expect(lists).toEqual([second.at]);
  });

  test("a taint ends although unstick comes back without --enforce", async () => {
    const { fleet } = badNode();
    const result = await fleet
      .meanwhile(600, ({ host }) => Object.assign(host.installation, { enforce: false }))
      .play(ON);
    expect(taintsOf(result).map(({ on }) => on)).toEqual([true, false]);
    expect(result.nodeEvents[1]).toMatchObject({ what: "cleared", at: taintsOf(result)[1].at });
  });

  test("a node is not cleared while the API server refuses to remove its taint", async () => {
    const { fleet } = badNode();
    fleet.meanwhile(600, (simulation) => {
      const write = simulation.cluster.write.bind(simulation.cluster);
      simulation.cluster.write = async (request) => {
        if (request.target.resource === NODES && simulation.now < fleet.start + 3000_000)
          throw new ApiError(403, "forbidden");
        return write(request);
      };
    });
    const result = await fleet.play({ ...ON, until: 3400 });
    expect(taintsOf(result)[1].at).toBeGreaterThanOrEqual(3000);
    expect(result.nodeEvents[1]).toMatchObject({ what: "cleared", outcome: "expired", at: taintsOf(result)[1].at });
  });

  test("observe mode says what it would have done", async () => {
    const result = await badNode().fleet.play({ ...ON, enforce: false, until: 900 });
    expect(result.nodeEvents).toMatchObject([{ quarantine: { state: "wouldTaint" } }]);
    expect([taintsOf(result), podDeletions(result)]).toEqual([[], []]);
  });

  test("a pause holds a new taint until the resume", async () => {
    const result = await badNode()
      .fleet.pause(10)
      .pause(900, false)
      .play({ ...ON, until: 1500 });
    expect(result.nodeEvents.map(({ quarantine }) => quarantine.state)).toEqual(["held", "tainted"]);
    expect(taintsOf(result)).toHaveLength(1);
    expect(taintsOf(result)[0].at).toBeGreaterThanOrEqual(900);
  });

  test("a pause never holds a taint's expiry", async () => {
    const [set, removed] = taintsOf(await badNode().fleet.pause(600).play(ON));
    expect(removed).toEqual({ node: "n0", on: false, at: set.at + 1800 });
  });

  test("a taint that is removed by hand stays off", async () => {
    const result = await badNode()
      .fleet.meanwhile(600, async ({ cluster }) => {
        const node = parseNode(await cluster.get({ resource: NODES, name: "n0" }));
        await cluster.write(quarantineWrite(node, false));
      })
      .play(ON);
    expect(taintsOf(result)).toMatchObject([{ on: true }]);
    expect(result.nodeEvents).toMatchObject([{ what: "suspect" }, { what: "cleared", outcome: "released" }]);
  });
});

test.each([true, false])("a taint with no incident is removed (quarantine: %s)", async (quarantineNodes) => {
  const fleet = new Fleet().node(5, "n0", { spec: { taints: [{ key: QUARANTINE_TAINT, effect: "NoSchedule" }] } });
  expect(taintsOf(await fleet.play({ quarantineNodes, until: 60 }))).toMatchObject([{ node: "n0", on: false }]);
});

describe("without quarantine", () => {
  test("a replacement that would return to the node waits until somebody cordons it", async () => {
    const { fleet } = badNode();
    const result = await fleet.node(900, "n0", { spec: { unschedulable: true } }).play({ until: 1500 });
    expect(result.nodeEvents).toMatchObject([{ quarantine: { state: "off" } }]);
    expect(taintsOf(result)).toEqual([]);
    expect(result.actions).toMatchObject([{ what: "replaced" }]);
    expect(result.actions[0].at).toBeGreaterThanOrEqual(900);
    expect(result.actions[0].at).toBeLessThan(930);
  });

  test("an idle node that is suspect too is no place for a replacement", async () => {
    const fleet = new Fleet(12);
    const busy = Array.from({ length: 10 }, (_, index) => `n${index + 2}`);
    fleet.gang(1, "n0", busy).pod.deleted(400);
    fleet.gang(500, "n1", busy);
    const result = await fleet.play({ until: 1200 });
    expect(suspectsOf(result)).toEqual(["n0", "n1"]);
    expect(result.actions.map(({ suspectNode }) => suspectNode)).toEqual(["n0"]);
  });

  test("a replacement that has landed on the same node is replaced again once that is cordoned", async () => {
    // The idle fourth node makes the first replacement worth a try.
    const { fleet, job, pod } = badNode({}, new Fleet(4));
    pod.deleted(330);
    job.pod({ at: 332, node: "n0" }).waits(334, "CreateContainerError", NO_DRIVER);
    const { actions } = await fleet.node(900, "n0", { spec: { unschedulable: true } }).play();
    expect(actions.map(({ what }) => what)).toEqual(["replaced", "replaced"]);
    expect(actions[1].at).toBeGreaterThanOrEqual(900);
    expect(actions[1].at).toBeLessThan(930);
  });
});
