import { describe, expect, test } from "vitest";
import { createEvent } from "../../events/envelope.ts";
import { batchOf, handleBatch } from "../../functions/reconcile/handler.ts";
import { ApiError } from "../../shared/kubernetes/api/cluster.ts";
import { Contact } from "../../shared/kubernetes/api/contact.ts";
import { ALL_RIGHTS } from "../../shared/kubernetes/api/rights.ts";
import { INCIDENTS, LEASES, NODES } from "../../shared/kubernetes/objects/resource.ts";
import { policySchema } from "../../shared/policy/schema.ts";
import { silentLog } from "../../shared/runtime/log.ts";
import { MemoryCluster } from "../../simulator/memory-cluster.ts";
import { resourceOf } from "../../simulator/simulation.ts";
import { batchJob } from "../builders/controllers.ts";
import { Stream, stamp, WITHOUT_REQUEUE } from "../builders/stream.ts";

/** A job whose Secret is missing from second 0, with a grace of 180 s. */
function doomed(policy = {}) {
  const stream = new Stream();
  const script = batchJob(stream);
  script.pod({ node: "n", at: 0 }).waits(0, "CreateContainerConfigError", 'secret "hub" not found');
  const cluster = new MemoryCluster();
  for (const { object } of stream.notifications) cluster.put(resourceOf(object), object);
  const { apiVersion, kind, metadata } = script.object;
  const job = { apiVersion, kind, namespace: metadata.namespace, name: metadata.name, uid: metadata.uid };
  const timeOf = (seconds) => stream.start + seconds * 1000;
  const status = () => cluster.table(INCIDENTS).select({})[0].status;

  const world = {
    cluster,
    now: 0,
    beforeLook() {},
    node(ready, changedAt) {
      const conditions = [{ type: "Ready", status: ready, lastTransitionTime: stamp(changedAt) }];
      cluster.put(NODES, { ...NODES, metadata: { name: "n", uid: "n" }, status: { conditions } });
    },
    heartbeat(at) {
      const metadata = { name: "n", namespace: "kube-node-lease", uid: "lease" };
      cluster.put(LEASES, { ...LEASES, metadata, spec: { renewTime: stamp(at) } });
    },
    async look(at, { sentAt = at, since = -100, interrupted = false, host = {} } = {}) {
      world.now = at;
      world.beforeLook();
      const contact = { since: stamp(since), interrupted };
      const data = { cluster: "test", job, suspects: [], gone: [], longestRunSeconds: 0, contact };
      return handleBatch(batchOf([createEvent("dev.unstick.job.due.v1", "id", timeOf(sentAt), data)]), {
        cluster,
        publisher: { publish: async () => {} },
        installation: {
          cluster: "test",
          policy: policySchema.parse({ ...WITHOUT_REQUEUE, ...policy }),
          enforce: true,
          home: "default",
        },
        rights: async () => ALL_RIGHTS,
        now: () => timeOf(world.now),
        log: silentLog,
        ...host,
      });
    },
    timeOf,
    /** Answers each check on time until `end`, and returns when the job was failed. */
    async runUntil(end, message?) {
      if (cluster.table(INCIDENTS).select({}).length === 0) await world.look(0, message);
      while (status().state !== "Failed") {
        const next = (Date.parse(status().nextCheckAt) - stream.start) / 1000;
        if (next > end) return undefined;
        expect(await world.look(next, message)).toEqual({ batchItemFailures: [] });
      }
      return world.now;
    },
  };
  return world;
}

describe("a job is failed", () => {
  test("at the end of its grace if nothing came between", async () => {
    expect(await doomed().runUntil(999)).toBe(180);
  });

  test.each([
    ["the exporter lost the API server", true],
    ["the exporter started", false],
  ])("a grace after %s", async (_, interrupted) => {
    const world = doomed();
    await world.runUntil(170);
    expect(await world.runUntil(999, { since: 178, interrupted })).toBe(358);
  });

  test.each([
    ["a minute after a break just before its trouble was seen, however short its grace", true, 59],
    ["on time if the exporter had only just started", false, 4],
  ])("%s", async (_, interrupted, at) => {
    expect(await doomed({ classes: { missing: { grace: "4s" } } }).runUntil(999, { since: -1, interrupted })).toBe(at);
  });

  test("a grace after a late check, whatever its message claims", async () => {
    const world = doomed();
    await world.runUntil(170);
    await world.look(300);
    expect(await world.runUntil(999)).toBe(480);
  });

  test("at a late check if the function was working through a backlog", async () => {
    const world = doomed();
    await world.runUntil(170);
    await world.look(300, { sentAt: 180, host: { contactSince: () => world.timeOf(175) } });
    expect(await world.runUntil(999)).toBe(300);
  });

  test("on a new message, and not on one from before a break", async () => {
    const world = doomed();
    await world.runUntil(170);
    await world.look(180, { sentAt: 40 });
    expect(await world.runUntil(999, { since: 179, interrupted: true })).toBe(359);
  });

  test("a grace after the function was frozen between its read and its write", async () => {
    const world = doomed();
    await world.runUntil(170);
    const write = world.cluster.write.bind(world.cluster);
    world.cluster.write = (change) => {
      if (change.target.resource === INCIDENTS) world.now = Math.max(world.now, 290);
      return write(change);
    };
    await world.look(180);
    expect(await world.runUntil(999)).toBe(470);
  });

  test("never while its node is silent, and a grace after it is back", async () => {
    const world = doomed();
    world.node("Unknown", 100);
    expect(await world.runUntil(900)).toBeUndefined();
    world.node("True", 900);
    expect(await world.runUntil(2000)).toBe(1080);
  });

  test("never while heartbeats are missing, and a grace after they are back", async () => {
    const world = doomed();
    world.heartbeat(140);
    expect(await world.runUntil(200)).toBeUndefined();
    world.beforeLook = () => world.heartbeat(world.now - 5);
    expect(await world.runUntil(999)).toBeGreaterThanOrEqual(380);
  });

  test("nearly on time on a node whose clock is ten minutes behind", async () => {
    const world = doomed();
    world.beforeLook = () => world.heartbeat(Math.floor(world.now / 10) * 10 - 600);
    expect(await world.runUntil(999)).toBeLessThan(195);
  });

  test("on time by an account that may not read nodes", async () => {
    const world = doomed();
    const get = world.cluster.get.bind(world.cluster);
    world.cluster.get = (target) => (target.resource === NODES ? Promise.reject(new ApiError(403, "no")) : get(target));
    const rights = async () => ({ ...ALL_RIGHTS, nodes: false });
    expect(await world.runUntil(999, { host: { rights } })).toBe(180);
  });
});

test("contact begins again after a silence or a failure", () => {
  const contact = new Contact(0);
  contact.heard(10_000);
  expect([contact.since(20_000), contact.interrupted]).toEqual([0, false]);
  expect([contact.since(40_000), contact.interrupted]).toEqual([40_000, true]);
  contact.heard(41_000);
  contact.heard(46_000);
  expect(contact.since(47_000)).toBe(41_000);
  contact.lost();
  contact.heard(48_000);
  expect(contact.since(49_000)).toBe(48_000);
});
