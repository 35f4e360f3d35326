import { readFileSync } from "node:fs";
import { Command, Option } from "commander";
import { describe, expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import * as z from "zod";
import { metricRecords } from "../../hosts/aws/embedded-metrics.ts";
import { openMonitor } from "../../hosts/process/monitor.ts";
import { published } from "../builders/published.ts";
import { breaks } from "./breaks.ts";
import { commandSurface, documented, schemaSurface, surfaces } from "./surface.ts";

const current = documented(surfaces());

describe.each(["v1", "ef20f25"])("nothing that %s documented is lost or narrowed", (release) => {
  const released = documented(parse(readFileSync(`test/formats/surface-${release}.yaml`, "utf8")));
  test.each(Object.keys(released))("%s", (name) => {
    expect(breaks(released[name], current[name], { isRead: name.startsWith("event ") })).toEqual([]);
  });
});

test("the released routes answer, and a worker has its released metric", async () => {
  let port = 0;
  const log = { info: ({ address }) => ({ port } = address) };
  const monitor = await openMonitor({ host: "127.0.0.1", port: 0 }, log);
  onTestFinished(() => monitor.close());
  monitor.expectPolls();
  const get = (path) => fetch(`http://127.0.0.1:${port}${path}`);
  for (const path of ["/livez", "/readyz"]) expect((await get(path)).status, path).toBe(200);
  expect(await (await get("/metrics")).text()).toContain("# TYPE unstick_poll_last_success_timestamp_seconds gauge");
});

test("the function has its released CloudWatch metrics", () => {
  const events = ["job.stuck", "job.failed", "job.recovered", "pod.replaced"].map((kind) => published(kind));
  events.push(published("job.failed", { failedBy: "owner" }), published("job.stuck", { requeued: { count: 1 } }));
  const metrics = metricRecords({ cluster: "prod", messages: 1, failed: 0, lagMs: 5, published: events }, 0)
    .flatMap(({ _aws }) => _aws.CloudWatchMetrics)
    .flatMap(({ Dimensions, Metrics }) =>
      Metrics.flatMap(({ Name, Unit }) => Dimensions.map((names) => `${Name} in ${Unit} by ${names}`)),
    );
  const counts = ["StuckReports", "JobsFailed", "JobsFailedByOwner", "JobsRecovered", "PodsReplaced", "JobsRequeued"];
  expect(metrics).toEqual(
    expect.arrayContaining([
      "Lag in Milliseconds by Cluster",
      ...["Messages", "FailedMessages", ...counts].map((name) => `${name} in Count by Cluster`),
      ...counts.map((name) => `${name} in Count by Cluster,Cause`),
    ]),
  );
});

describe("the comparison", () => {
  const fields = { mode: z.enum(["a", "b"]), size: z.int().max(9).optional(), name: z.string().optional() };
  const surfaceOf = (shape) => schemaSurface(z.toJSONSchema(z.object(shape), { io: "input" }));
  const breaksOf = (change, options) => breaks(surfaceOf(fields), surfaceOf({ ...fields, ...change }), options);

  test.each([
    ["a new optional field", { more: z.object({ inner: z.string() }).optional() }],
    ["a new choice", { mode: z.enum(["a", "b", "c"]) }],
    ["any text in place of choices", { mode: z.string() }],
    ["a higher limit", { size: z.int().max(99).optional() }],
    ["a second form", { name: z.union([z.string(), z.object({ first: z.string() })]).optional() }],
  ])("passes %s", (_, change) => expect(breaksOf(change)).toEqual([]));

  test.each([
    ["a new required field", { more: z.string() }],
    ["a lost choice", { mode: z.enum(["a"]) }],
    ["choices in place of any text", { name: z.enum(["a"]).optional() }],
    ["a lower limit", { size: z.int().max(5).optional() }],
    ["a new limit", { name: z.string().min(1).optional() }],
    ["a new pattern", { name: z.string().regex(/^\S/).optional() }],
    ["another type", { name: z.boolean().optional() }],
    ["a field that became required", { name: z.string() }],
  ])("fails %s", (_, change) => expect(breaksOf(change)).toHaveLength(1));

  test("lets a field become optional in a file, but not in an event", () => {
    const change = { mode: fields.mode.optional() };
    expect([breaksOf(change).length, breaksOf(change, { isRead: true }).length]).toEqual([0, 1]);
  });

  test("fails a new choice in an event, which a subscriber's parser would refuse", () => {
    expect(breaksOf({ mode: z.enum(["a", "b", "c"]) }, { isRead: true })).toHaveLength(1);
  });

  test("passes a new flag, and fails one that is renamed, loses its short form or becomes required", () => {
    const withFlags = (...options) => commandSurface(options.reduce((c, option) => c.addOption(option), new Command()));
    const file = () => new Option("-f, --file <path>");
    const to = (...options) => breaks(withFlags(file()), withFlags(...options));
    expect(to(file(), new Option("--more"))).toEqual([]);
    expect(to(new Option("-f, --path <path>"))).toEqual(["unstick --file is gone"]);
    expect(to(new Option("--file <path>"))).toHaveLength(1);
    expect(to(file().makeOptionMandatory())).toHaveLength(1);
  });
});
