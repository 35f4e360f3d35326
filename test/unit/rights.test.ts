import { expect, it, onTestFinished, vi } from "vitest";
import { ALL_RIGHTS, RightsCache } from "../../shared/kubernetes/api/rights.ts";
import { NODE_INCIDENTS, NODES, PODS } from "../../shared/kubernetes/objects/resource.ts";
import { MINUTE } from "../../shared/runtime/duration.ts";

const installation = { enforce: true, home: "unstick" };

function setUp() {
  const server = { refused: [], crds: ["nodeincidents"], requests: 0, isDown: false };
  const cluster = {
    async write({ body }) {
      server.requests++;
      if (server.isDown) throw new Error("no answer");
      return { status: { allowed: !server.refused.includes(body.spec.resourceAttributes.resource) } };
    },
    transport: {
      json: async () => ({
        groups: [{ versions: [{ groupVersion: "unstick.dev/v1" }] }],
        resources: server.crds.map((name) => ({ name })),
      }),
    },
  };
  const warn = vi.fn();
  return { server, warn, rights: new RightsCache(cluster, { warn }) };
}

it("asks once, warns once, and notices a right that is granted later", async () => {
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => vi.useRealTimers());
  const { server, warn, rights } = setUp();
  server.refused = ["nodes"];
  expect(await rights.of(installation)).toEqual({ ...ALL_RIGHTS, nodes: false, requeue: false });
  const { requests } = server;
  await rights.of(installation);
  expect(server.requests).toBe(requests);

  rights.forget();
  await rights.of(installation);
  expect(warn.mock.calls.map(([{ missing }]) => missing)).toEqual([["get nodes", "list nodes"]]);

  server.refused = [];
  vi.setSystemTime(Date.now() + 6 * MINUTE);
  expect(await rights.of(installation)).toMatchObject({ nodes: true });
});

it("allows a requeue only where the installation enforces and may patch jobs", async () => {
  const { server, rights } = setUp();
  const mayRequeue = async (namespace) =>
    (await rights.of({ ...installation, enforce: ["a", "b"] }, namespace)).requeue;
  expect([await mayRequeue("a"), await mayRequeue("other")]).toEqual([true, false]);
  server.refused = ["jobs"];
  expect(await mayRequeue("b")).toBe(false);
});

it("takes a missing CRD for a missing right", async () => {
  const { server, rights } = setUp();
  server.crds = [];
  expect(await rights.of(installation)).toMatchObject({ nodes: true, nodeIncidents: false });
  expect(await Promise.all([NODE_INCIDENTS, NODES, PODS].map(rights.mayWatch))).toEqual([false, true, true]);
});

it("keeps no answer from an API server that is down", async () => {
  const { server, rights } = setUp();
  server.isDown = true;
  await expect(rights.mayWatch(NODES)).rejects.toThrow("no answer");
  server.isDown = false;
  expect(await rights.mayWatch(NODES)).toBe(true);
});
