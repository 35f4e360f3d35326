import { readFileSync, writeFileSync } from "node:fs";
import { gunzipSync, gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { replay } from "../../simulator/testing/index.ts";
import { WITHOUT_REQUEUE } from "../builders/stream.ts";
import { suiteFiles } from "../harness/product.ts";
import { caseFile, caseInput, caseLines, rerecord } from "./rerecord.ts";

const write = suiteFiles();
const jsonl = (lines) => lines.map((line) => `${JSON.stringify(line)}\n`).join("");
const eventsOf = async (input, options = {}) => (await replay(input, options)).events;
const told = (events) => events.map(({ type, time, data }) => `${time} ${type.split(".").at(-2)} ${data.cause}`);

let recordings = 0;
function recordingOf(name) {
  const path = `${write(name, "")}-${++recordings}.jsonl`;
  rerecord(name, path);
  return path;
}

describe("a stream that went through the recorder", () => {
  // One of each way in which a verdict leans on what redaction may remove.
  test.each([
    "claim-missing",
    "command-not-found",
    "configmap-volume-missing",
    "cron-blocked-by-stuck-run",
    "elastic-job-loses-one-worker",
    "nfs-denied-for-ever",
    "one-index-crash-loops",
    "pods-deleted-repeatedly",
    "service-account-missing",
    "sidecar-outlives-failed-main",
    "tfjob-one-worker-stuck",
    "trial-child-failed",
    "volcano-ps-crash-loop",
    "workers-wait-for-a-broken-master",
  ])("gives the same events: %s", async (name) => {
    const expected = await eventsOf(caseInput(name));
    expect(expected).not.toEqual([]);
    expect(await eventsOf(recordingOf(name))).toEqual(expected);
  });
});

describe("a file as people save it gives the same events", async () => {
  const lines = caseLines("image-not-found").slice(0, 40);
  const clean = jsonl(lines);
  const expected = await eventsOf(write("clean.jsonl", clean));

  test.each([
    ["CRLF, a BOM and blank lines", () => `\ufeff${clean.replaceAll("\n", "\r\n\r\n")}`],
    ["UTF-16", () => Buffer.from(`\ufeff${clean}`, "utf16le")],
    ["pretty-printed", () => lines.map((line) => JSON.stringify(line, null, 4)).join("")],
    ["times as date prints them", () => clean.replace(/^\{"time":"(.{10})T(.*?)Z"/gm, '{"time":"$1 $2+0000"')],
    ["an array", () => JSON.stringify(lines)],
    ["gzip", () => gzipSync(clean)],
  ])("%s", async (name, content) => {
    const path = write(name, "");
    writeFileSync(path, content());
    expect(told(expected).at(-1)).toContain("stuck ImageNotFound");
    expect(await eventsOf(path)).toEqual(expected);
  });
});

describe("several files", () => {
  const lines = caseLines("configmap-volume-missing");
  const whole = () => eventsOf(caseFile("configmap-volume-missing"));

  test("are merged by time, whatever their order", async () => {
    const byKind = ["Event", "Job", "Pod"].map((kind) =>
      write(
        kind,
        jsonl(lines.filter(({ type, object }) => (type === "BOOKMARK" ? kind === "Job" : object.kind === kind))),
      ),
    );
    const halves = [lines.slice(8), lines.slice(0, 8)].map((half, index) => write(`half-${index}`, jsonl(half)));
    expect(await eventsOf(byKind)).toEqual(await whole());
    expect(await eventsOf(halves)).toEqual(await whole());
  });

  test("a job is not judged after its own file has stopped watching", async () => {
    const early = lines.filter(({ time }) => Date.parse(time) < Date.parse(lines[0].time) + 60_000);
    const stopped = write("stopped", jsonl([...early, { time: early.at(-1).time, type: "BOOKMARK" }]));
    const types = (await eventsOf([stopped, caseFile("healthy-run")])).map(({ type }) => type);
    expect(types).not.toContain("dev.unstick.job.failed.v1");
  });

  test("a later recording does not inherit the pods of an earlier one", async () => {
    const first = readFileSync(recordingOf("image-not-found"), "utf8").split("\n").slice(0, 12).join("\n");
    const later = readFileSync(recordingOf("healthy-run"), "utf8")
      .replaceAll("healthy-run", "image-not-found")
      .replaceAll('"train', '"other')
      .replaceAll("2026-12-25", "2026-12-27");
    expect(first).toContain("ErrImagePull");
    expect(await eventsOf([write("monday", first), write("wednesday", later)])).toEqual([]);
    expect(await eventsOf(write("joined", `${first}\n${later}`))).toEqual([]);
  });
});

describe("kubectl's output, which has no times", () => {
  const untimed = (lines) => lines.map(({ type, object }) => JSON.stringify({ type, object }, null, 4)).join("\n");
  const watches = (name) =>
    ["Job", "Pod", "Event"].map((kind) =>
      write(`${name}-${kind}.json`, untimed(caseLines(name).filter(({ object }) => object?.kind === kind))),
    );

  test.each(["image-not-found", "crash-loop", "configmap-volume-missing"])(
    "gives the verdict within seconds of the true time: %s",
    async (name) => {
      const [inferred, exact] = await Promise.all(
        [watches(name), caseFile(name)].map(async (input) =>
          (await eventsOf(input, { policy: WITHOUT_REQUEUE })).at(-1),
        ),
      );
      expect(inferred).toMatchObject({ type: exact.type, data: { cause: exact.data.cause, failedBy: "unstick" } });
      expect(Math.abs(Date.parse(inferred.time) - Date.parse(exact.time))).toBeLessThan(15_000);
    },
  );

  test("does not take the age of what a watch first lists for time watched", async () => {
    const [job, pod] = ["Job", "Pod"].map(
      (kind) =>
        caseLines("image-not-found").filter(({ object }) => object?.kind === kind)[kind === "Pod" ? 4 : 0].object,
    );
    const young = {
      ...job,
      metadata: { name: "new", namespace: "a", uid: "1", creationTimestamp: "2026-12-26T00:00:00Z" },
    };
    expect(JSON.stringify(pod)).toMatch(/ErrImagePull|ImagePullBackOff/);
    const listing = [job, pod, young].map((object) => ({ type: "ADDED", object }));
    expect(await eventsOf(write("listing.json", untimed(listing)))).toEqual([]);
  });
});

describe("a bad line is named", () => {
  const lines = caseLines("image-not-found").slice(0, 6);
  const pod = lines.find(({ object }) => object.kind === "Pod");
  const own = { specversion: "1.0", id: "1", source: "/", time: pod.time };

  test.each([
    ["cut", JSON.stringify(pod).slice(0, 200), /:7: .*cut/],
    ["without an offset", { ...pod, time: "2026-12-25 04:18:00" }, /:7: time: expected a time/],
    ["without a time", { ...pod, time: undefined }, /:7: this line has no time/],
    ["of a wrong year", { ...pod, time: "2062-12-25T04:18:00Z" }, /:7: its time is \d+d.* after that of line 6/],
    ["of an unknown type", { ...pod, type: "CHANGED" }, /:7: type: /],
    ["without an object", { ...pod, object: undefined }, /:7: in its object/],
    ["a malformed pod", { ...pod, object: { ...pod.object, spec: {} } }, /:7: this Pod is malformed: spec.containers/],
    ["a published event", { ...own, type: "dev.unstick.job.stuck.v1" }, /:7: .* is not a recording line/],
    ["of a later version", { ...own, type: "dev.unstick.recording.observed.v2" }, /:7: .*Upgrade unstick/],
  ])("%s", async (name, line, error) => {
    const path = write(`bad ${name}`, jsonl(lines) + (typeof line === "string" ? line : JSON.stringify(line)));
    await expect(replay(path)).rejects.toThrow(error);
    await expect(replay([caseFile("healthy-run"), path])).rejects.toThrow(error);
  });
});

// `unstick record` wrote this file on a real cluster. It must never be changed.
test("a recording of format v1 opens", async () => {
  const file = new URL("../formats/recording-v1.jsonl.gz", import.meta.url);
  const types = new Set(
    gunzipSync(readFileSync(file))
      .toString()
      .match(/recording\.\w+\.v1/g),
  );
  const policy = {
    classes: { missing: { action: "fail", grace: "4s" }, crashing: { grace: "2s" } },
    crashLoop: { restarts: 2 },
  };
  const failed = (await eventsOf(file, { policy })).filter(({ data }) => data.failedBy === "unstick");
  expect(types.size).toBe(3);
  expect(failed.map(({ data }) => `${data.job.name} ${data.cause}`).sort()).toEqual([
    "crashes CrashLoop",
    "no-image ImageNotFound",
  ]);
});
