import { describe, expect, test } from "vitest";
import { HOUR, MINUTE } from "../../shared/runtime/duration.ts";
import { ASSUMED } from "../bench/fleet/assumptions.ts";
import { START } from "../bench/fleet/clock.ts";
import { breakNode } from "../bench/fleet/life.ts";
import { clusterWithUnstick } from "../bench/fleet/play.ts";

// A recording cannot obey an affinity, so these run on the fleet benchmark's model, which has a scheduler and a Job controller.

function submit(changes) {
  const events = [];
  const run = clusterWithUnstick(1, { onEvent: ({ data }) => events.push(data) });
  run.cluster.submit({
    ...{ name: "train", team: "team", at: START, pool: ASSUMED.pools[0], image: "train:1", work: HOUR },
    ...{ pods: 1, gpus: 8, backoffLimit: 6, restartPolicy: "Never", ignoresDisruptions: false, elastic: true },
    ...changes,
  });
  async function end() {
    await run.runUntil(START + 3 * HOUR);
    const { outcome } = run.world.jobs.get("train");
    return { outcome, requeues: events.filter(({ requeued }) => requeued).length, events };
  }
  return { ...run, end };
}

/** The node of the job's first pod breaks, and is drained only an hour later. */
async function breakUnder({ cluster, world, runUntil }, symptom, after) {
  await runUntil(START + after);
  const { node } = [...world.pods.values()][0].bound;
  const from = world.clock.now;
  breakNode(cluster, node, { node: node.name, symptom, from, until: from + 2 * HOUR, harmed: new Set() });
}

const SHAPES = [
  ["one pod", {}],
  ["one pod with two retries", { backoffLimit: 2 }],
  ["one pod that restarts in place", { restartPolicy: "OnFailure" }],
  ["one pod with many retries", { backoffLimit: 100 }],
  ["one pod that restarts in place many times", { restartPolicy: "OnFailure", backoffLimit: 100 }],
  ["an elastic gang", { pods: 4 }],
  ["an elastic gang that restarts in place", { pods: 4, restartPolicy: "OnFailure" }],
  ["a gang that dies together", { pods: 2, elastic: false, backoffLimit: 4 }],
  ["a wide gang that dies together", { pods: 8, elastic: false, backoffLimit: 16, restartPolicy: "OnFailure" }],
];

describe.each(["busError", "linkDown", "eccError", "noDriver"])("when its node breaks with %s", (symptom) => {
  test.each(SHAPES)("a job of %s moves, and completes", async (_, shape) => {
    const run = submit(shape);
    await breakUnder(run, symptom, 20 * MINUTE);
    expect((await run.end()).outcome).toBe("completed");
  });
});

test("a job that has spent its retries on one bad node leaves the next at the first hardware error", async () => {
  const run = submit({ pods: 2, work: 2 * HOUR });
  await breakUnder(run, "busError", 20 * MINUTE);
  await breakUnder(run, "eccError", 70 * MINUTE);
  expect(await run.end()).toMatchObject({ outcome: "completed", requeues: 2 });
});

test("six nodes whose runtimes hang at once, while other jobs start, are no outage that keeps gangs from moving", async () => {
  const run = submit({ pods: 2, restartPolicy: "OnFailure" });
  const { spec } = await run.runUntil(START + MINUTE).then(() => run.world.jobs.get("train"));
  const add = (name, at, shape) => run.cluster.submit({ ...spec, name, team: name, at: START + at * MINUTE, ...shape });
  for (let gang = 0; gang < 5; gang++) add(`gang-${gang}`, 2, {});
  for (let at = 3; at < 60; at += 0.5) add(`small-${at * 2}`, at, { pods: 1, pool: ASSUMED.pools[1] });
  await run.runUntil(START + 20 * MINUTE);
  const gangs = [...run.world.jobs.values()].filter((job) => job.spec.pods === 2);
  for (const { pods } of gangs) {
    const { node } = [...pods][0].bound;
    const from = run.world.clock.now;
    breakNode(run.cluster, node, {
      node: node.name,
      symptom: "runtimeHangs",
      from,
      until: from + 2 * HOUR,
      harmed: new Set(),
    });
  }
  await run.runUntil(START + 30 * MINUTE);
  expect(gangs.map(({ podsMade }) => podsMade)).toEqual([3, 3, 3, 3, 3, 3]);
});

test("a gang whose replacement crashes on the same node moves, and is not failed", async () => {
  const run = submit({ pods: 4, backoffLimit: 100, restartPolicy: "OnFailure", elastic: false });
  await breakUnder(run, "linkDown", 20 * MINUTE);
  expect(await run.end()).toMatchObject({ outcome: "completed", requeues: 1 });
});

test("a gang that starts with one pod on a node that crashes it moves, and completes", async () => {
  const run = submit({ pods: 4 });
  await breakUnder(run, "busError", 3000);
  expect(await run.end()).toMatchObject({ outcome: "completed", requeues: 1 });
});

test.each([
  ["Never", 12],
  ["Never", 100],
  ["OnFailure", 12],
  ["OnFailure", 100],
])(
  "a gang that one node takes down from the start moves, with %s and %i retries",
  async (restartPolicy, backoffLimit) => {
    const run = submit({ pods: 2, elastic: false, restartPolicy, backoffLimit });
    await breakUnder(run, "linkDown", 3000);
    expect(await run.end()).toMatchObject({ outcome: "completed", requeues: 1 });
  },
);

test.each([
  [1, 45],
  [4, 20],
])("a job of %i pods whose replacement hangs on the same node works again within %i minutes", async (pods, minutes) => {
  const run = submit({ pods });
  await breakUnder(run, "runtimeHangs", 20 * MINUTE);
  await run.runUntil(START + (20 + minutes) * MINUTE);
  expect(run.world.jobs.get("train").workingSince).toBeDefined();
  expect(await run.end()).toMatchObject({ outcome: "completed", requeues: 1 });
});

describe("a job's own bug in one rank", () => {
  const buggy = (is, pods) => submit({ pods, work: MINUTE, mistake: { is, rank: 0, deletedAt: START + 4 * HOUR } });

  test.each([
    ["exception", 4, 0],
    ["badKernel", 1, 0],
    ["badKernel", 4, 1],
  ])("%s among %i pods fails after %i requeues, and blames no node", async (is, pods, requeues) => {
    const run = buggy(is, pods);
    const { events, ...end } = await run.end();
    expect(end).toEqual({ outcome: "failed", requeues });
    expect(events.at(-1).class).toBe("crashing");
    expect(run.suspicions).toEqual([]);
  });
});
