import { once } from "node:events";
import { createServer } from "node:http";
import fc from "fast-check";
import { beforeEach, expect, it, onTestFinished, vi } from "vitest";
import { ListWatch } from "../../exporter/watch/list-watch.ts";
import { ApiCluster } from "../../shared/kubernetes/api/api-cluster.ts";
import { EVENTS, PODS } from "../../shared/kubernetes/objects/resource.ts";
import { silentLog } from "../../shared/runtime/log.ts";
import { listenOnLoopback } from "../harness/proxy.ts";

// Waits are noted, and not waited for.
const waits = vi.hoisted(() => []);
vi.mock("../../shared/runtime/sleep.ts", async (original) => ({
  ...(await original()),
  sleep: async (ms) => void waits.push(ms),
}));
beforeEach(() => void waits.splice(0));

const pod = (name, resourceVersion = "1") => ({ metadata: { namespace: "team", name, resourceVersion } });
const line = (type, object) => `${JSON.stringify({ type, object })}\n`;

const page = (resourceVersion, names, next?) => (response) =>
  response.end(
    JSON.stringify({ metadata: { resourceVersion, continue: next }, items: names.map((name) => pod(name)) }),
  );
const stream =
  (...lines) =>
  (response) =>
    response.end(lines.join(""));
const refuse = (code, message?) => (response) => response.writeHead(code).end(JSON.stringify({ code, message }));

/** Follows a stand-in API server that gives these answers in turn. Resolves at the first request beyond them. */
async function follow(answers, silenceMs = 60_000, resource = PODS) {
  const requests = [];
  const seen = [];
  const warnings = [];
  const server = createServer((request, response) => {
    const query = Object.fromEntries(new URL(request.url, "http://127.0.0.1").searchParams);
    const answer = answers[requests.length];
    requests.push(query.watch ? `watch ${query.resourceVersion}` : `list ${query.continue ?? ""}`.trim());
    if (answer) answer(response, query);
    else server.emit("exhausted");
  });
  const address = `http://127.0.0.1:${await listenOnLoopback(server)}`;
  const cluster = new ApiCluster({ server: address, credentials: async () => ({ headers: {}, tls: {} }) });
  const sink = {
    beginList: () => () => seen.push("listed"),
    observe: (type, { metadata }) => seen.push(`${type} ${metadata.name.trim()}`),
  };
  const log = { ...silentLog, warn: ({ reason }, message) => warnings.push(`${message}: ${reason}`) };
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  const watch = new ListWatch(resource, {}, sink, { cluster, silenceMs, log }, stop.signal);

  await once(server, "exhausted");
  stop.abort();
  await watch.stopped;
  server.close().closeAllConnections();
  return { requests, seen, warnings };
}

it("lists page by page, and watches from the version of the list", async () => {
  const { requests, seen } = await follow([page("7", ["a", "b"], "more"), page("7", ["c"])]);
  expect(requests).toEqual(["list", "list more", "watch 7"]);
  expect(seen).toEqual(["ADDED a", "ADDED b", "ADDED c", "listed"]);
});

it("resumes from the last notification or bookmark, without listing again", async () => {
  const bookmark = (response, query) =>
    response.end(query.allowWatchBookmarks ? line("BOOKMARK", { metadata: { resourceVersion: "20" } }) : "");
  const changes = stream(line("MODIFIED", pod("a", "8")), line("DELETED", pod("a", "9")));
  const { requests, seen, warnings } = await follow([page("7", []), changes, bookmark]);
  expect(requests).toEqual(["list", "watch 7", "watch 9", "watch 20"]);
  expect(seen).toEqual(["listed", "MODIFIED a", "DELETED a"]);
  expect(warnings).toEqual([]);
});

const inItsTime = (answer) => (response) => {
  response.flushHeaders();
  setTimeout(answer, 3000, response);
};

it.for([
  ["moves on after it has run its time in silence", inItsTime(stream()), "watch 20"],
  ["does not move on if it was closed at once", stream(), "watch 7"],
  ["goes on from its last Event", inItsTime(stream(line("ADDED", pod("a", "25")))), "watch 25"],
])("a watch of Events, which gets no bookmark, %s", async ([, answer, next]) => {
  const { requests, seen } = await follow([page("7", []), page("20", ["x"]), answer, page("30", ["x"])], 5000, EVENTS);
  expect(requests).toEqual(["list", "list", "watch 7", "list", next]);
  expect(seen).not.toContain("ADDED x");
});

it("watches Events even if it cannot ask for the present version", async () => {
  const { requests } = await follow([page("7", []), refuse(400)], 5000, EVENTS);
  expect(requests).toEqual(["list", "list", "watch 7"]);
});

it("begins a list again if it expires between pages, and never calls the partial one complete", async () => {
  const { requests, seen } = await follow([page("7", ["a"], "more"), refuse(410), page("9", ["b"])]);
  expect(requests).toEqual(["list", "list more", "list", "watch 9"]);
  expect(seen).toEqual(["ADDED a", "ADDED b", "listed"]);
});

it.for([
  ["a 410", refuse(410)],
  ["a 410 in the stream", stream(line("ERROR", { code: 410, message: "too old resource version" }))],
  ["a version that a restored etcd lacks", stream(line("ERROR", { code: 504, message: "Too large resource version" }))],
  ["a line that is not JSON", stream("<html>\n", line("ADDED", pod("after", "8")))],
  ["a line that is no notification", stream("null\n")],
  ["a notification of an unknown type", stream(line("RENAMED", pod("a", "8")))],
  ["a line without end", stream("x".repeat(33 * 1024 * 1024))],
])("lists again after %s", async ([, answer]) => {
  const { requests, seen } = await follow([page("7", []), answer, page("9", ["b"])]);
  expect(requests).toEqual(["list", "watch 7", "list", "watch 9"]);
  expect(seen).toEqual(["listed", "ADDED b", "listed"]);
});

const added = line("ADDED", pod("a", "8"));
const half = line("ADDED", pod("b", "9")).slice(0, -10);

it.for([
  ["another error in the stream", stream(added, line("ERROR", { code: 500, message: "no leader" })), /no leader/],
  ["an error that says nothing", stream(added, line("ERROR", {})), /the watch failed/],
  ["a stream that ends within a line", stream(added, half), /^$/],
  ["a connection cut within a line", (response) => response.write(added + half, () => response.destroy()), /aborted/],
  ["silence", (response) => response.write(added), /silent for 2 s/],
])("resumes from the last whole notification after %s", async ([, answer, warning]) => {
  const { requests, seen, warnings } = await follow([page("7", []), answer], 2000);
  expect(requests).toEqual(["list", "watch 7", "watch 8"]);
  expect(seen).toEqual(["listed", "ADDED a"]);
  expect(warnings.join()).toMatch(warning);
});

it("gives up on a watch that is never answered", async () => {
  const { requests, warnings } = await follow([page("7", []), () => {}], 1000);
  expect(requests).toEqual(["list", "watch 7", "watch 7"]);
  expect(warnings).toEqual([expect.stringContaining("silent for 1 s")]);
});

it("asks the server to end a quiet watch before it would count as silent, and then watches again at once", async () => {
  const quiet = (response, { timeoutSeconds }) => {
    response.flushHeaders();
    setTimeout(() => response.end(), timeoutSeconds * 1000);
  };
  const { warnings } = await follow([page("7", []), quiet], 3999);
  expect([warnings, waits]).toEqual([[], []]);
});

it.for([
  ["refuses", refuse(403, "forbidden")],
  ["closes each watch at once", stream()],
])("backs off, up to a limit, from a server that %s", async ([, answer]) => {
  await follow([page("7", []), ...Array(12).fill(answer)]);
  expect(waits).toHaveLength(12);
  expect(waits[0]).toBeLessThanOrEqual(250);
  for (const ms of waits.slice(6)) expect(ms).toSatisfy((wait) => wait >= 7500 && wait <= 15_000);
});

it("passes over a malformed object, in a list and in a stream, and names it", async () => {
  const changes = stream(line("ADDED", null), line("ADDED", pod("b", "8")), line("ADDED", pod(5, "9")));
  const { requests, seen, warnings } = await follow([page("7", [5, "a"]), changes]);
  expect(requests).toEqual(["list", "watch 7", "watch 9"]);
  expect(seen).toEqual(["ADDED a", "listed", "ADDED b"]);
  expect(warnings).toEqual(Array(3).fill(expect.stringContaining("passed over a malformed object")));
});

it("reads the same notifications wherever the stream is split, even within a character", async () => {
  const names = ["plain", "naïve-訓練-🚀", 'quoted "\\n"', "last"];
  const bytes = Buffer.from(names.map((name) => line("ADDED", pod(name, "8"))).join("\n"));
  const splitAt = (cuts) => async (response) => {
    for (const [index, from] of [0, ...cuts].entries()) {
      await new Promise((resolve) => response.write(bytes.subarray(from, cuts[index]), resolve));
      await new Promise(setImmediate);
    }
    response.end();
  };
  const everyByte = Array.from({ length: bytes.length - 1 }, (_, index) => index + 1);
  const splits = [everyByte, ...fc.sample(fc.subarray(everyByte, { maxLength: 8 }), { seed: 1, numRuns: 50 })];
  const { seen, warnings } = await follow([page("7", []), ...splits.map(splitAt)]);
  expect(seen).toEqual(["listed", ...splits.flatMap(() => names.map((name) => `ADDED ${name}`))]);
  expect(warnings).toEqual([]);
});

it("carries on after any bytes at all", async () => {
  const junk = fc.oneof(
    fc.uint8Array().map(Buffer.from),
    fc.json(),
    fc.tuple(fc.constantFrom("ADDED", "DELETED", "BOOKMARK", "ERROR"), fc.jsonValue()).map((pair) => line(...pair)),
  );
  const sound = (response, query) => (query.watch ? stream(added) : page("7", ["a"]))(response);
  const answers = fc
    .sample(junk, { seed: 1, numRuns: 200 })
    .flatMap((bytes) => [(response) => response.end(Buffer.concat([Buffer.from(bytes), Buffer.from("\n")])), sound]);
  const { seen } = await follow(answers);
  expect(seen.filter((entry) => entry === "ADDED a")).toHaveLength(200);
});
