import { HTTP } from "cloudevents";
import { expect, onTestFinished, test, vi } from "vitest";
import { parseEvent, parseNodeEvent, verifyNodeWebhook, verifyWebhook } from "../../events/index.ts";
import { openDispatcher } from "../../functions/notify/dispatcher.ts";
import { parseRoutes } from "../../functions/notify/routes.ts";
import { silentLog } from "../../shared/runtime/log.ts";
import { MemoryCluster } from "../../simulator/memory-cluster.ts";
import { nodeEvent } from "../builders/nodes.ts";
import { published, sweep } from "../builders/published.ts";
import { startReceiver } from "../harness/receiver.ts";

const [KEY, NEXT_KEY] = [1, 2].map((fill) => `whsec_${Buffer.alloc(32, fill).toString("base64")}`);
const event = published("job.failed", { message: "naïve 🙂" });
const hook = ({ url }, more) => ({ webhook: { url: `${url}/SECRET`, signingKey: { env: "KEY" }, ...more } });
const until = (check) => vi.waitFor(check, { timeout: 10_000 });

async function open(routes, { env, ...limits } = {}) {
  const lines = [];
  const keep = (fields, message) => lines.push({ ...fields, message });
  const document = { version: 1, routes: routes.map((route, index) => ({ name: `r${index}`, ...route })) };
  const log = { ...silentLog, warn: keep, error: keep };
  const publisher = await openDispatcher(parseRoutes(document, "test"), new MemoryCluster(), {
    log,
    env: { KEY, ...env },
    ...limits,
  });
  onTestFinished(() => expect(JSON.stringify(lines)).not.toMatch(/SECRET|whsec_/));
  return { ...publisher, dead: () => lines.filter(({ message }) => message === "dead letter") };
}

async function deliver(events, ...settings) {
  const publisher = await open(...settings);
  await publisher.publish(events);
  await publisher.close();
  return publisher.dead();
}

test("a webhook gets a CloudEvent that the SDK reads, signed with each key of a rotation", async () => {
  const receiver = await startReceiver();
  expect(await deliver([event, event], [hook(receiver)], { env: { KEY: `${KEY} ${NEXT_KEY}` } })).toEqual([]);
  expect(receiver.requests).toHaveLength(1);
  const [{ headers, body }] = receiver.requests;
  expect(HTTP.toEvent({ headers, body })).toMatchObject(event);
  for (const key of [KEY, NEXT_KEY]) expect(verifyWebhook(body, headers, key)).toEqual(event);
});

test.each([
  ["seconds", () => "1"],
  ["a date", () => new Date(Date.now() + 2100).toUTCString()],
])("a retry waits for Retry-After in %s, keeps its id and its place, and is signed anew", async (_, retryAfter) => {
  const receiver = await startReceiver((_, earlier) => (earlier ? [200] : [429, { "retry-after": retryAfter() }]));
  expect(await deliver(sweep(2), [hook(receiver)])).toEqual([]);
  const [first, retry, next] = receiver.requests;
  expect(retry.at - first.at).toBeGreaterThan(950);
  expect(retry.headers["webhook-id"]).toBe(first.headers["webhook-id"]);
  expect(retry.headers["webhook-timestamp"]).not.toBe(first.headers["webhook-timestamp"]);
  expect(next.headers["webhook-id"]).not.toBe(first.headers["webhook-id"]);
});

test("a Retry-After beyond the retry period holds back the events that follow", async () => {
  const receiver = await startReceiver(() => [503, { "retry-after": "3000" }]);
  await deliver(sweep(3), [hook(receiver)]);
  expect(receiver.requests).toHaveLength(1);
});

test("a time-out, a reset and a 500 are retried", async () => {
  const receiver = await startReceiver((_, earlier) => {
    if (earlier === 1) receiver.server.closeAllConnections();
    return [undefined, undefined, [500], [204]][Math.min(earlier, 3)];
  });
  expect(await deliver([event], [hook(receiver, { timeout: "500ms" })])).toEqual([]);
  expect(receiver.requests.length).toBeGreaterThanOrEqual(4);
});

test.each([307, 400, 410])("a %i is neither retried nor followed, and the event is logged whole", async (status) => {
  const receiver = await startReceiver(() => [status, { location: "/elsewhere" }, "SECRET"]);
  expect(await deliver([event], [hook(receiver)])).toEqual([
    { message: "dead letter", route: "r0", reason: expect.stringContaining(`HTTP ${status}`), event },
  ]);
  expect(receiver.requests).toHaveLength(1);
});

test("an event that has expired is given up on, and the endpoint gets later events once it is back", async () => {
  let status = 500;
  const receiver = await startReceiver(() => [status]);
  const publisher = await open([hook(receiver)], { retryForMs: 300 });
  await publisher.publish([event]);
  await until(() => expect(publisher.dead()).toMatchObject([{ reason: "HTTP 500", event }]));
  status = 200;
  await publisher.publish(sweep(1));
  await publisher.close();
  expect(receiver.requests.at(-1).body).toContain("trial-0");
  expect(publisher.dead()).toHaveLength(1);
});

test("a hung webhook holds up neither publishing nor another route", async () => {
  const [hung, healthy] = [await startReceiver(() => undefined), await startReceiver()];
  const publisher = await open([hook(hung), hook(healthy)], { capacity: 5, drainMs: 500 });
  for (const [index, each] of sweep(8).entries()) {
    await publisher.publish([each]);
    await until(() => expect(healthy.requests).toHaveLength(index + 1));
  }
  await publisher.close();
  expect([hung.requests.length, healthy.requests.length]).toEqual([1, 8]);
});

test("a sweep of 200 trials is one Slack message, which closing sends early", async () => {
  const slack = await startReceiver();
  const publisher = await open([{ slack: { url: { env: "URL" } } }], { env: { URL: `${slack.url}/SECRET\n` } });
  for (const trial of sweep(200)) {
    await publisher.publish([trial]);
    await new Promise((resolve) => setTimeout(resolve));
  }
  expect(slack.requests).toEqual([]);
  await publisher.close();
  expect(slack.requests).toHaveLength(1);
  expect(slack.requests[0].body).toMatch(/200 failed by unstick.*and 190 more/);
});

test("Slack gets a message a second, and its reason for a refusal is kept, but no other text", async () => {
  const answers = [[404, {}, "channel_not_found"], [403, {}, "<p>Blocked: /SECRET</p>"], [200]];
  const slack = await startReceiver((_, earlier) => answers[earlier]);
  const events = ["a", "b", "c"].map((namespace) => published("job.failed", { namespace }));
  const dead = await deliver(events, [{ slack: { url: { env: "URL" } } }], { env: { URL: `${slack.url}/SECRET` } });
  expect(dead.map(({ reason }) => reason)).toEqual(["HTTP 404 (channel_not_found)", "HTTP 403"]);
  const [first, second, third] = slack.requests.map(({ at }) => at);
  expect(Math.min(second - first, third - second)).toBeGreaterThanOrEqual(990);
});

test("each Slack window is sent when it ends", async () => {
  const slack = await startReceiver();
  const publisher = await open([{ slack: { url: { env: "URL" }, window: "50ms" } }], { env: { URL: slack.url } });
  for (const [index, trial] of sweep(2).entries()) {
    await publisher.publish([trial]);
    await until(() => expect(slack.requests).toHaveLength(index + 1));
  }
  await publisher.close();
});

const NODE_TYPES = ["dev.unstick.node.suspect.v1", "dev.unstick.node.cleared.v1"];

test("a node event reaches only the routes that list its type, and only its own parser reads it", async () => {
  const [unasked, asked, otherCause] = await Promise.all([1, 2, 3].map(() => startReceiver()));
  const suspect = nodeEvent("suspect");
  await deliver(
    [suspect, nodeEvent("cleared"), event],
    [
      hook(unasked),
      { ...hook(asked), match: { types: [suspect.type] } },
      { ...hook(otherCause), match: { types: NODE_TYPES, causes: ["CrashLoop"] } },
    ],
  );
  expect(unasked.requests.map(({ body }) => parseEvent(body))).toEqual([event]);
  expect(asked.requests.map(({ body, headers }) => verifyNodeWebhook(body, headers, KEY))).toEqual([suspect]);
  expect(otherCause.requests).toEqual([]);

  const [{ body, headers }] = asked.requests;
  const refusal = (reason) => expect.objectContaining({ reason });
  expect(() => verifyNodeWebhook(body, headers, NEXT_KEY)).toThrow(refusal("signature"));
  expect(() => verifyWebhook(body, headers, KEY)).toThrow(refusal("unknownType"));
  expect(() => parseNodeEvent(event)).toThrow(refusal("unknownType"));
});

test("a route for node events cannot match on namespaces", async () => {
  const route = { ...hook({ url: "http://127.0.0.1" }), match: { types: NODE_TYPES, namespaces: ["vision"] } };
  await expect(open([route])).rejects.toThrow("give them a route of their own");
});

test("Slack gets a message for each node event, with a job's words as plain text", async () => {
  const receiver = await startReceiver();
  const events = [nodeEvent("suspect", { message: "<!channel>" }), nodeEvent("cleared")];
  await deliver(events, [{ slack: { url: { env: "URL" } }, match: { types: NODE_TYPES } }], {
    env: { URL: receiver.url },
  });
  const bodies = receiver.requests.map(({ body }) => body);
  const titles = bodies.map((body) => JSON.parse(body).text);
  expect(titles).toEqual(["GpuFault on node gpu-1: tainted", "Node gpu-1 is no longer suspect"]);
  expect(bodies[0]).toMatch(/Job vision\/train: nvml error.*&lt;!channel&gt;.*unstick nodes release gpu-1/);
});
