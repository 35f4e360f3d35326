import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { describe, expect, it } from "vitest";
import { parse } from "yaml";
import * as z from "zod";
import { rowOfIncident } from "../../cli/report/rows.ts";
import { loadPolicy } from "../../shared/files/policy-file.ts";
import { incidentName, parseIncident } from "../../shared/incident/incident.ts";
import { nodeStatusSchema, parseNodeIncident } from "../../shared/incident/node-incident.ts";
import { statusSchema } from "../../shared/incident/schema.ts";
import { MINUTE } from "../../shared/runtime/duration.ts";
import { play } from "../../simulator/play.ts";
import { readFiles } from "../../simulator/recordings/read-files.ts";

// Earlier releases wrote these samples. Users keep such files and objects, so the samples are never regenerated.
const sample = (name) => `test/formats/${name}`;
const parseLines = (bytes) =>
  `${bytes}`
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
const objectsIn = (name) => parseLines(readFileSync(sample(name)));

describe.each(["v1", "ef20f25"])("a JobIncident of %s", (release) => {
  it.each(objectsIn(`incidents-${release}.jsonl`))("is found and read whole: %# $status.state", (object) => {
    const { job, status } = parseIncident(object);
    expect(incidentName(job)).toBe(object.metadata.name);
    expect(z.encode(statusSchema, status)).toMatchObject(object.status);
  });

  it("is counted by `report` if its job was failed", () => {
    const failed = objectsIn(`incidents-${release}.jsonl`).filter(({ status }) => status.failedBy === "unstick");
    const endings = failed.map((object) => rowOfIncident(parseIncident(object)).ending);
    expect(new Set(endings)).toEqual(new Set(["failedByUnstick"]));
  });
});

it("names an incident that it cannot read, and the field", () => {
  const [object] = objectsIn("incidents-v1.jsonl");
  expect(() => parseIncident({ ...object, status: { ...object.status, state: "Levitating" } })).toThrow(
    `JobIncident ${object.metadata.namespace}/${object.metadata.name}: status.state`,
  );
});

it.each(objectsIn("node-incidents-ef20f25.jsonl"))(
  "reads whole a NodeIncident of ef20f25: $status.state, quarantine $status.quarantine.state",
  (object) => {
    const { node, status } = parseNodeIncident(object);
    expect(node).toEqual(object.spec.node);
    expect(z.encode(nodeStatusSchema, status)).toMatchObject(object.status);
  },
);

it("reads whole a policy of ef20f25 with hangs and kinds", async () => {
  const file = sample("policy-ef20f25.yaml");
  const { hangs, kinds } = parse(readFileSync(file, "utf8"));
  expect(await loadPolicy(file)).toMatchObject({
    hangs,
    kinds,
    notice: 45_000,
    causes: { Hang: { action: "fail", reportAfter: MINUTE, grace: 2 * MINUTE }, PodsOutliveJob: { action: "free" } },
    nodes: { quarantineFor: 60 * MINUTE, maxPercent: 5 },
    overrides: [{ match: { kinds: ["Simulation", "Pod"] }, notice: 5 * MINUTE }],
    allowSpecEdits: ["Pod"],
  });
});

describe("a recording of ef20f25 with nodes and signals", () => {
  const file = sample("recording-ef20f25.jsonl.gz");

  it("is read whole", async () => {
    const lines = parseLines(gunzipSync(readFileSync(file)));
    const dataOf = (type) => lines.filter((line) => type.test(line.type)).map(({ data }) => data);
    const notifications = [];
    for await (const batch of readFiles([file])) notifications.push(...batch);
    const objects = notifications.flatMap(({ object }) => object ?? []);
    expect(objects).toMatchObject(dataOf(/observed/).map(({ object }) => object));
    expect(objects.map(({ kind }) => kind)).toContain("Node");
    expect(notifications.flatMap(({ signal }) => signal ?? [])).toHaveLength(dataOf(/sampled|output/).length);
  });

  it("still shows its hangs", async () => {
    const failed = [];
    const onEvent = ({ data }) => data.failedBy === "unstick" && failed.push(`${data.job.name} ${data.cause}`);
    await play(readFiles([file]), { policy: await loadPolicy(sample("policy-ef20f25.yaml")), enforce: true, onEvent });
    expect(failed.sort()).toEqual(["deadlocked Hang", "spins-on-gpu Hang", "works-briefly Hang"]);
  });
});
