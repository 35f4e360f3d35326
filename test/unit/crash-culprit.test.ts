import { describe, expect, it } from "vitest";
import { betterCrash } from "../../shared/crashes/culprit.ts";
import { MOST_RUNS, pickCrashedRuns } from "../../shared/crashes/pick-runs.ts";
import { crashFromStatuses, readCrash } from "../../shared/crashes/read-crash.ts";
import { crashFromRecords, recordsOf } from "../../shared/crashes/recorded.ts";
import { ApiError } from "../../shared/kubernetes/api/cluster.ts";
import { parsePod } from "../../shared/kubernetes/objects/pod.ts";
import { stamp } from "../../simulator/testing/scenario.ts";

const BUG = "ValueError: the batch is empty";
const VICTIM = "RuntimeError: [gloo/transport/tcp/pair.cc:534] Connection closed by peer";
const RUNNING = { running: { startedAt: stamp(0) } };

const ended = (at, { exitCode = 1, reason = "Error", message, from = 0 } = {}) => ({
  terminated: { exitCode, reason, message, startedAt: stamp(from), finishedAt: stamp(at) },
});

function pod(name, state, { lastState, restartCount = 0, deleted, restartPolicy = "Never" } = {}) {
  return parsePod({
    metadata: { name, namespace: "team", uid: `uid-${name}`, deletionTimestamp: deleted && stamp(900) },
    spec: { nodeName: `node-${name}`, restartPolicy, containers: [{ name: "main" }] },
    status: { containerStatuses: [{ name: "main", state, lastState, restartCount }] },
  });
}

/** Serves `logs[NAME]`, or `logs["NAME previous"]`. */
const serving = (logs) => ({
  async logTail({ name }, _container, _lines, previous) {
    const log = logs[previous ? `${name} previous` : name] ?? new ApiError(400, "no such container");
    if (log instanceof Error) throw log;
    return log;
  },
});

const namesOf = (pods) => pickCrashedRuns(pods).map(({ pod }) => pod.meta.name);

describe("the runs that are read", () => {
  const ranks = Array.from({ length: 1000 }, (_, index) => pod(`rank-${index}`, ended(100 + (index % 7))));

  it.for([
    ["its exit code", ended(104, { exitCode: 2 })],
    ["its reason", ended(104, { reason: "OOMKilled" })],
    ["its early end", ended(99)],
  ])("include the one of 1,000 ranks that differs by %s", ([, state]) => {
    const names = namesOf(ranks.with(731, pod("odd", state)));
    expect(names).toHaveLength(MOST_RUNS);
    expect(names).toContain("odd");
  });

  it("do not depend on the order of the pods", () => {
    expect(namesOf(ranks.toReversed())).toEqual(namesOf(ranks));
  });

  it("include the latest attempt of a gang that has failed many times", () => {
    const attempts = Array.from({ length: 20 }, (_, n) => pod(`try-${n}`, ended(n * 60 + 30, { from: n * 60 })));
    expect(namesOf(attempts)).toContain("try-19");
  });

  it("leave out what is no crash", () => {
    const stopped = pod("stopped", ended(9, { exitCode: 137 }), { deleted: true });
    const unstarted = pod("unstarted", ended(9, { exitCode: 128, reason: "StartError" }));
    expect(namesOf([stopped, unstarted, pod("done", ended(9, { exitCode: 0 })), pod("runs", RUNNING)])).toEqual([]);
  });

  it("leave out a crash of long ago", () => {
    const old = pod("old", RUNNING, { lastState: ended(10), restartCount: 1 });
    expect(namesOf([old, pod("new", ended(90_000))])).toEqual(["new"]);
  });

  it("keep their key while the container restarts", () => {
    const stages = [
      pod("a", ended(9), { restartCount: 3 }),
      pod("a", { waiting: { reason: "CrashLoopBackOff" } }, { lastState: ended(9), restartCount: 3 }),
      pod("a", RUNNING, { lastState: ended(9), restartCount: 4 }),
    ].flatMap((stage) => pickCrashedRuns([stage]));
    expect(stages.map(({ key, previous }) => `${key} ${previous}`)).toEqual(
      [false, true, true].map((previous) => `uid-a/main/3 ${previous}`),
    );
  });
});

describe("the crash of a gang", () => {
  const gang = [pod("a", ended(10)), pod("b", ended(12))];

  it("is the culprit's, although its victim ended first", async () => {
    const { crash, runs } = await readCrash(serving({ a: VICTIM, b: BUG }), gang, []);
    expect(crash).toMatchObject({ kind: "program", error: BUG, pod: "b", node: "node-b", source: "log" });
    expect(runs.map(({ kind }) => kind)).toEqual(["peer", "program"]);
  });

  it("is read from a culprit that is deleted before it has ended", async () => {
    const pods = [gang[0], pod("b", RUNNING, { deleted: true }), pod("c", RUNNING, { deleted: true })];
    const { crash, runs } = await readCrash(serving({ a: VICTIM, b: BUG, c: "step 7" }), pods, []);
    expect([crash.pod, runs.length]).toEqual(["b", 2]);
  });

  it.for([
    [new ApiError(403, "no"), "forbidden"],
    [new ApiError(404, "no"), "gone"],
    ["unable to retrieve container logs for containerd://1", "gone"],
    [new Error("silent"), "failed"],
  ])("says that only victims are left when the other log gives %s", async ([b, why]) => {
    const { crash, unreadable } = await readCrash(serving({ a: VICTIM, b }), gang, []);
    expect(crash).toMatchObject({ kind: "peer", onlyVictims: true });
    expect(unreadable).toEqual([{ key: "uid-b/main/0", pod: "b", why }]);
  });

  it("falls back to the termination message", async () => {
    const { crash } = await readCrash(serving({}), [pod("a", ended(9, { message: BUG }))], []);
    expect(crash).toMatchObject({ error: BUG, source: "terminationMessage" });
  });

  it("is that of a rank which a signal killed in silence", () => {
    const pods = [pod("a", ended(9, { message: VICTIM })), pod("b", ended(9, { exitCode: 139 }))];
    expect(crashFromStatuses(pods, []).crash).toMatchObject({ pod: "b", kind: "unclear" });
  });

  it.for([[""], [`${stamp(20)} starting\n`]])("is not read from the next run, whose log is %j", async ([a]) => {
    const logs = { a, "a previous": `${stamp(9)} ${BUG}\n` };
    const { crash } = await readCrash(serving(logs), [pod("a", ended(9), { restartPolicy: "OnFailure" })], []);
    expect(crash.error).toBe(BUG);
  });

  it("names no node for an error that a launcher relays", async () => {
    const a = "[1,5]<stderr>: RuntimeError: CUDA error: uncorrectable ECC error encountered";
    expect((await readCrash(serving({ a }), [gang[0]], [])).crash).toMatchObject({ kind: "node", node: undefined });
  });

  it("is the same from a recording, which has no text", async () => {
    const report = await readCrash(serving({ a: VICTIM, b: BUG }), gang, []);
    const records = recordsOf(report);
    expect(JSON.stringify(records)).not.toMatch(/batch|gloo/);
    const { error, traceback, ...decisive } = report.crash;
    const { crash } = crashFromRecords(new Map(records.map((record) => [record.run, record])), gang, []);
    expect(crash).toEqual({ ...decisive, error: "(a recording keeps no log text)" });
  });
});

describe("of two crashes", () => {
  const crash = (name, message, from, at) => crashFromStatuses([pod(name, ended(at, { message, from }))], []).crash;
  const first = crash("a", BUG, 0, 10);

  it.for([
    ["a later victim", crash("b", VICTIM, 20, 30), "a"],
    ["a later attempt that says nothing", crash("b", "", 20, 30), "a"],
    ["a vaguer error of the same attempt", crash("b", "giving up", 0, 9), "a"],
    ["a later attempt's own error", crash("b", "giving up", 20, 30), "b"],
  ])("against %s, the one that is kept is right", ([, later, kept]) => {
    expect(betterCrash(first, later).pod).toBe(kept);
  });
});
