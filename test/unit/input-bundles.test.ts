import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { buffer } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { pack } from "tar-stream";
import { describe, expect, it } from "vitest";
import { stringify } from "yaml";
import { readDumps } from "../../cli/scan/read-dumps.ts";
import { LogSections } from "../../shared/files/container-logs.ts";
import { parseDocuments } from "../../shared/files/documents.ts";
import { MAX_LOG_TAIL } from "../../shared/files/limits.ts";
import { PODS } from "../../shared/kubernetes/objects/resource.ts";
import { policySchema } from "../../shared/policy/schema.ts";
import { assess } from "../../simulator/scan/assess.ts";
import { caseLines } from "../replay/rerecord.ts";
import { drain, ENCODINGS, temporaryDirectory } from "./input-fixtures.ts";

const { directory, save } = temporaryDirectory();
const policy = policySchema.parse({});

function objectsAtEndOf(name) {
  const lines = caseLines(name).filter(({ type }) => type !== "BOOKMARK");
  const latest = [...new Map(lines.map((line) => [line.object.metadata.uid, line])).values()];
  const objects = latest.filter(({ type }) => type !== "DELETED").map(({ object }) => object);
  return (kind) => objects.filter((object) => object.kind === kind);
}

const crashLoop = objectsAtEndOf("crash-loop");
const [pod] = crashLoop("Pod");
const { namespace, name } = pod.metadata;
const container = pod.spec.containers[0].name;
const LOG = "loading\nValueError: bad shape\n";

const list = (kind, items = crashLoop(kind)) => ({ apiVersion: "v1", items, kind: "List" });
/** As the API server returns it, and as `cluster-info dump` prints it. */
const typedList = (kind, all = crashLoop(kind)) => ({
  kind: `${kind}List`,
  apiVersion: "v1",
  items: all.map(({ kind: _kind, apiVersion: _version, ...item }) => item),
});
const json = (value) => `${JSON.stringify(value, null, 4)}\n`;
const marker = (edge) => `==== ${edge} logs for container ${container} of pod ${namespace}/${name} ====\n`;
const section = (log) => marker("START") + log + marker("END");

async function scan(source) {
  const inventory = await readDumps([source], policy);
  const jobs = await assess(inventory, policy);
  const target = { resource: PODS, namespace, name };
  const log = await inventory.cluster.logTail(target, container, 100, true).catch(() => undefined);
  return { causes: jobs.map(({ problem }) => problem?.finding.cause), log, warnings: inventory.unseen };
}
const FOUND = { causes: ["CrashLoop"], log: LOG, warnings: [] };

let folders = 0;
function folderOf(files) {
  const folder = join(directory, `folder-${folders++}`);
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
  return folder;
}

function tarOf(files) {
  const archive = pack();
  for (const [path, content] of Object.entries(files)) archive.entry({ name: path }, content);
  archive.finalize();
  return buffer(archive);
}

describe("the output of kubectl cluster-info dump", () => {
  const dump = (log) => json(typedList("Event")) + json(typedList("Pod")) + section(log) + json(typedList("Node"));

  it.for(Object.entries(ENCODINGS))("is read in %s, with Windows line ends", async ([, encode]) => {
    const text = `${dump(LOG)}Cluster info dumped to standard output`.replaceAll("\n", "\r\n");
    expect(await scan(save("dump.txt", encode(text)))).toEqual(FOUND);
  });

  it("is read as YAML", async () => {
    const [events, pods, nodes] = ["Event", "Pod", "Node"].map((kind) => stringify(typedList(kind)));
    expect(await scan(save("dump.yaml", `${events}---\n${pods}${section(LOG)}---\n${nodes}`))).toEqual(FOUND);
  });

  it("gives the same documents whatever bytes a log holds, and wherever the stream is split", async () => {
    const sizes = fc.array(fc.integer({ min: 1, max: 90 }), { minLength: 1 });
    const property = fc.asyncProperty(fc.uint8Array({ size: "medium" }), sizes, async (log, sizes) => {
      const parts = [json({ a: 1 }), marker("START"), log, marker("END"), json({ b: "é" })];
      async function* chunks() {
        const bytes = Buffer.concat(parts.map((part) => Buffer.from(part)));
        for (let at = 0, turn = 0; at < bytes.length; turn++) {
          const size = sizes[turn % sizes.length];
          yield bytes.subarray(at, at + size);
          at += size;
        }
      }
      const { values, error } = await drain(parseDocuments(chunks(), "in", new LogSections(() => {})));
      expect([values, error]).toEqual([[{ a: 1 }, { b: "é" }], undefined]);
    });
    await fc.assert(property, { seed: 1, numRuns: 300 });
  });

  it("keeps only the end of a long log, and none where kubectl printed an error", async () => {
    const { log } = await scan(save("long.json", dump(`${"x".repeat(3 * MAX_LOG_TAIL)}\n${LOG}`)));
    expect([log.length <= MAX_LOG_TAIL, log.endsWith(LOG)]).toEqual([true, true]);
    expect(await scan(save("none.json", dump("Request log error: refused\n")))).toEqual({ ...FOUND, log: undefined });
  });

  it("is refused if it ends inside a log", async () => {
    await expect(scan(save("cut.json", json(typedList("Pod")) + marker("START") + LOG))).rejects.toThrow("cut short");
  });

  it("shows a Job that cannot create its pods by the Job's Events, unless a later Event ends it", async () => {
    const events = objectsAtEndOf("service-account-missing")("Event");
    const causesWith = async (all) => (await scan(save("events.json", json(typedList("Event", all))))).causes;
    expect(await causesWith(events)).toEqual(["ServiceAccountMissing"]);
    const last = events.at(-1);
    const suspended = { ...last, metadata: { ...last.metadata, name: "later" }, type: "Normal", reason: "Suspended" };
    expect(await causesWith([...events, suspended])).toEqual([]);
  });
});

/** support-bundle-kit writes "null" for a null and for an empty string. */
const withNullTexts = (value) => stringify(JSON.parse(JSON.stringify(value).replace(/:(null|"")/g, ':"null"')));

const LAYOUTS = {
  "cluster-info dump": {
    [`${namespace}/${name}/logs.txt`]: section(LOG),
    [`${namespace}/events.json`]: json(typedList("Event")),
    [`${namespace}/pods.json`]: json(typedList("Pod")),
  },
  "must-gather": {
    [`mg/quay-io/namespaces/${namespace}/pods/${name}/${container}/${container}/logs/previous.log`]: LOG,
    [`mg/quay-io/namespaces/${namespace}/pods/${name}/${name}.yaml`]: `---\n${stringify(pod)}`,
    [`mg/quay-io/namespaces/${namespace}/core/pods.yaml`]: stringify(list("Pod")),
    [`mg/quay-io/namespaces/${namespace}/core/events.yaml`]: stringify(list("Event")),
    [`mg/quay-io/namespaces/${namespace}/batch/jobs.yaml`]: stringify(list("Job")),
    "mg/event-filter.html": "<html>",
  },
  Troubleshoot: {
    [`sb/cluster-resources/pods/logs/${namespace}/${name}/${container}-previous.log`]: LOG,
    [`sb/cluster-resources/pods/${namespace}.json`]: json(list("Pod")),
    [`sb/cluster-resources/pods/._${namespace}.json`]: "\0\x05\x16\x07",
    [`sb/cluster-resources/events/${namespace}.json`]: json(list("Event")),
    [`sb/cluster-resources/jobs/${namespace}.json`]: json(list("Job")),
    "sb/cluster-resources/pods-errors.json": '["forbidden"]',
    "sb/analysis.json": "",
  },
  "support-bundle-kit": {
    [`sb/logs/${namespace}/${name}/${container}.log.1`]: LOG,
    [`sb/yamls/namespaced/${namespace}/v1/pods.yaml`]: withNullTexts(list("Pod")),
    [`sb/yamls/namespaced/${namespace}/v1/events.yaml`]: withNullTexts(list("Event")),
    "sb/metadata.yaml": "bundleName: x\n",
  },
};

describe("a bundle", () => {
  it.for(Object.entries(LAYOUTS))("of %s is read as a folder, a tar and a tar.gz", async ([, files]) => {
    const tar = await tarOf(files);
    for (const source of [folderOf(files), save("bundle", tar), save("bundle.tgz", gzipSync(tar))])
      expect(await scan(source)).toEqual(FOUND);
  });

  it("is read past a damaged file, which is named", async () => {
    const files = { "a.json": `{"kind": oops ${"x".repeat(1_000_000)}`, ...LAYOUTS.Troubleshoot };
    for (const source of [folderOf(files), save("damaged.tar", await tarOf(files))])
      expect(await scan(source)).toEqual({ ...FOUND, warnings: [expect.stringMatching(/a\.json:1: the JSON is cut/)] });
  });

  it("is refused if it is cut short, a zip, or without objects. Links are not followed", async () => {
    const archive = gzipSync(await tarOf(LAYOUTS.Troubleshoot));
    await expect(scan(save("cut.tgz", archive.subarray(0, -200)))).rejects.toThrow("the archive is cut short");
    await expect(scan(save("bundle.zip", "PK\x03\x04"))).rejects.toThrow("Unzip it");
    const folder = folderOf({ "notes.txt": "hello" });
    symlinkSync(save("pods.json", json(list("Pod"))), join(folder, "pods.json"));
    symlinkSync(folderOf(LAYOUTS.Troubleshoot), join(folder, "linked"));
    await expect(scan(folder)).rejects.toThrow("holds no Kubernetes objects");
  });
});

it.for([
  ["probed, under an operator, is a service", "InstanceManager", { livenessProbe: {} }, 0],
  ["with no probe is a job", "InstanceManager", {}, 1],
  [
    "probed, with a GPU, is a job",
    "Training",
    { readinessProbe: {}, resources: { limits: { "nvidia.com/gpu": 1 } } },
    1,
  ],
  ["probed, with no owner, is a job", undefined, { livenessProbe: {} }, 1],
])("a pod that never restarts: %s", async ([, kind, more, jobs]) => {
  const ownerReferences = kind && [{ apiVersion: "example.com/v1", kind, name: "one", uid: "1", controller: true }];
  const spec = { restartPolicy: "Never", containers: [{ name: container, ...more }] };
  const object = { ...pod, metadata: { ...pod.metadata, ownerReferences }, spec };
  expect((await scan(save("pod.json", json(object)))).causes).toHaveLength(jobs);
});
