import { once } from "node:events";
import { createServer } from "node:http";
import { expect, it, onTestFinished } from "vitest";
import { ApiCluster } from "../../shared/kubernetes/api/api-cluster.ts";
import { PODS } from "../../shared/kubernetes/objects/resource.ts";

/** Reads from a server that cuts as a kubelet does: it takes the last entries, and then the first bytes of those. */
async function tailOf(entries) {
  let requests = 0;
  const server = createServer(({ url }, response) => {
    const query = new URLSearchParams(url.split("?")[1]);
    requests++;
    response.end(
      entries
        .slice(-query.get("tailLines"))
        .join("")
        .slice(0, Number(query.get("limitBytes"))),
    );
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const cluster = new ApiCluster({
    server: `http://127.0.0.1:${server.address().port}`,
    credentials: async () => ({}),
  });
  onTestFinished(() => {
    cluster.transport.close();
    server.close();
  });
  const log = await cluster.logTail({ resource: PODS, namespace: "team", name: "train" }, "main", 2000, false);
  return { log, requests };
}

it.for([
  [80, 1],
  [2000, 2],
  [16_384, 3],
])("reads the end of a log whose entries have %i bytes, in %i requests", async ([length, expected]) => {
  const { log, requests } = await tailOf([...Array(3000).fill("x".repeat(length)), "\nKeyError: 1\n"]);
  expect([log.slice(-12), requests]).toEqual(["KeyError: 1\n", expected]);
});

it("gives up on the end where a runtime does not split long lines", async () => {
  const { log, requests } = await tailOf(["x".repeat(3_000_000), "\nKeyError: 1\n"]);
  expect([log.length, requests]).toEqual([1024 * 1024, 3]);
});
