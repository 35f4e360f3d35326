import { expect, onTestFinished, test, vi } from "vitest";
import { checkRoutes } from "../../cli/doctor/routes.ts";
import { surveyIncidents } from "../../cli/doctor/survey.ts";
import { retryRefused } from "../../cli/redeliver/from-incidents.ts";
import { type Dispatcher, openDispatcher } from "../../functions/notify/dispatcher.ts";
import { parseRoutes } from "../../functions/notify/routes.ts";
import { contextFor } from "../../functions/reconcile/context.ts";
import { IncidentStore } from "../../functions/reconcile/incident-store.ts";
import { reconcileNode } from "../../functions/reconcile/nodes/reconcile-node.ts";
import { undeliveredIn } from "../../shared/incident/amend-undelivered.ts";
import { newIncident, readIncident } from "../../shared/incident/incident.ts";
import { ALL_RIGHTS } from "../../shared/kubernetes/api/rights.ts";
import { INCIDENTS, NODE_INCIDENTS } from "../../shared/kubernetes/objects/resource.ts";
import { policySchema } from "../../shared/policy/schema.ts";
import { DAY } from "../../shared/runtime/duration.ts";
import { silentLog } from "../../shared/runtime/log.ts";
import { MemoryCluster } from "../../simulator/memory-cluster.ts";
import { putSuspect } from "../builders/nodes.ts";
import { published } from "../builders/published.ts";
import { startReceiver } from "../harness/receiver.ts";

const env = { KEY: `whsec_${Buffer.alloc(32, 1).toString("base64")}` };
const eventsAbout = (name, count) =>
  Array.from({ length: count }, (_, index) => ({
    ...published("job.stuck", { name }),
    id: `${name}.${index}`,
    time: new Date().toISOString(),
  }));
const idsOf = (events) => events.map(({ id }) => id);

/** Two routes, of which `shaky` answers what `answer` says. `start` is a start of `unstick run`. */
async function site(answer, limits = {}) {
  const taken = { shaky: [], steady: [] };
  const receiver = await startReceiver(({ path, body }) => {
    const { id } = JSON.parse(body);
    const status = path === "/shaky" ? answer(id) : 200;
    if (status === 200) taken[path.slice(1)].push(id);
    return [status];
  });
  const route = (name) => ({ name, webhook: { url: `${receiver.url}/${name}`, signingKey: { env: "KEY" } } });
  const document = parseRoutes({ version: 1, routes: ["shaky", "steady"].map(route) }, "test");
  const errors = [];
  const log = { ...silentLog, error: (fields) => errors.push(fields) };
  let dispatcher: Dispatcher;
  const cluster = new MemoryCluster((_, object, deleted) => deleted || show(object));
  const show = (object) => dispatcher.observe(undeliveredIn(INCIDENTS, object));
  const stored = () => cluster.list(INCIDENTS, {}, (object) => object);

  async function start() {
    await dispatcher?.close();
    dispatcher = await openDispatcher(document, cluster, { log, env, drainMs: 0, ...limits });
    (await stored()).forEach(show);
  }
  async function check(job, now = Date.now()) {
    const installation = { policy: policySchema.parse({}) };
    const host = {
      cluster,
      publisher: dispatcher,
      routesOf: dispatcher.routesOf,
      installation,
      rights: async () => ALL_RIGHTS,
      now: () => now,
      log,
    };
    const incident = (await readIncident(cluster, job)) ?? newIncident(job, now);
    const store = new IncidentStore(incident, now, host);
    return {
      publish: (event) => store.finish({ status: { ...incident.status, outbox: [event] }, nextCheckAt: now }),
      expire: () => store.finish({ status: incident.status, nextCheckAt: now + DAY, storage: "delete" }),
    };
  }
  await start();
  onTestFinished(() => dispatcher.close());
  return {
    ...{ taken, errors, cluster, stored, start, check },
    async publish(events) {
      for (const event of events) {
        await (await check(event.data.job)).publish(event);
      }
    },
    /** Waits until the incidents owe just this to the routes. */
    owes: (expected) =>
      vi.waitFor(async () => {
        await dispatcher.sync();
        const entries = (await stored()).flatMap((object) => undeliveredIn(INCIDENTS, object));
        expect(entries.flatMap(({ routes }) => routes)).toEqual(expected);
      }, 20_000),
  };
}

test("a dead route gets everything after a restart, and the other route nothing twice", async () => {
  let status = 503;
  const { publish, owes, start, taken, check, stored } = await site(() => status);
  const events = eventsAbout("train", 12);
  await publish(events);
  await owes(Array(12).fill({ name: "shaky" }));

  const { job } = events[0].data;
  await (await check(job)).expire();
  expect(await stored()).toHaveLength(1);
  await start();
  status = 200;
  await owes([]);
  // A request that the restart cut off may still arrive, and is then taken twice.
  expect([...new Set(taken.shaky)]).toEqual(idsOf(events));
  expect(taken.steady).toEqual(idsOf(events));
  await (await check(job)).expire();
  expect(await stored()).toEqual([]);
});

test("what a route had no room for is read back from the incidents", async () => {
  let status = 503;
  const { publish, owes, taken } = await site(() => status, { capacity: 3 });
  const events = ["a", "b", "c", "d", "e"].flatMap((name) => eventsAbout(name, 2));
  await publish(events);
  await owes(Array(10).fill({ name: "shaky" }));
  status = 200;
  await owes([]);
  expect(taken.shaky.sort()).toEqual(idsOf(events));
});

test("an event that always fails holds up no other, and is not given up on", async () => {
  let poison = "train.0";
  const { publish, owes, taken } = await site((id) => (id === poison ? 500 : 200), { retryForMs: 300 });
  await publish(eventsAbout("train", 3));
  await owes([{ name: "shaky" }]);
  poison = "";
  await owes([]);
  expect(taken.shaky).toEqual(["train.1", "train.2", "train.0"]);
});

test("a refused event stays a dead letter through a restart, shows in the doctor, and can be sent again", async () => {
  let status = 401;
  const { publish, owes, start, taken, cluster } = await site(() => status);
  await publish(eventsAbout("train", 1));
  await owes([{ name: "shaky", refused: "HTTP 401" }]);
  expect(checkRoutes(await surveyIncidents(cluster, undefined, Date.now()), Date.now(), "")).toMatchObject({
    result: "warning",
    items: [expect.stringContaining("shaky refused (HTTP 401): 1 event")],
  });
  expect(await retryRefused(cluster, {})).toBe(1);
  await owes([{ name: "shaky", refused: "HTTP 401" }]);
  status = 200;
  await start();
  expect(await retryRefused(cluster, { route: "steady" })).toBe(0);
  expect(await retryRefused(cluster, { route: "shaky" })).toBe(1);
  await owes([]);
  expect(taken).toEqual({ shaky: ["train.0"], steady: ["train.0"] });
});

test("an incident keeps its latest 100 events for 14 days, and logs the others whole", async () => {
  const { publish, owes, errors, check, stored } = await site(() => 503);
  const events = eventsAbout("train", 102);
  await publish(events);
  await owes(Array(100).fill({ name: "shaky" }));
  expect(errors.map(({ event }) => event)).toMatchObject(events.slice(0, 2));
  await (await check(events[0].data.job, Date.now() + 15 * DAY)).expire();
  expect(await stored()).toEqual([]);
  expect(errors).toHaveLength(102);
});

test("an event about a node is kept in the node's incident until its route has taken it", async () => {
  const { url, requests } = await startReceiver();
  const match = { types: ["dev.unstick.node.cleared.v1"] };
  const routes = [{ name: "ops", match, webhook: { url, signingKey: { env: "KEY" } } }];
  const cluster = new MemoryCluster();
  const dispatcher = await openDispatcher(parseRoutes({ version: 1, routes }, "test"), cluster, {
    log: silentLog,
    env,
  });
  const owed = async () => undeliveredIn(NODE_INCIDENTS, await cluster.get({ resource: NODE_INCIDENTS, name: "gone" }));
  await putSuspect(cluster, "gone");
  const installation = { cluster: "prod", policy: policySchema.parse({}) };
  const context = contextFor({
    cluster,
    routesOf: dispatcher.routesOf,
    installation,
    rights: async () => ALL_RIGHTS,
    now: Date.now,
    log: silentLog,
  });
  await reconcileNode({ node: { name: "gone" }, failures: [] }, context);
  expect(await owed()).toMatchObject([{ routes: [{ name: "ops" }] }]);

  dispatcher.observe(await owed());
  await dispatcher.close();
  expect(JSON.parse(requests[0].body).data.outcome).toBe("deleted");
  expect(await owed()).toEqual([]);
});
