import { describe, expect, it, vi } from "vitest";
import { broken } from "./guarantees.ts";
import { FAULTS, QUEUE_FAULTS, ratesFor } from "./rates.ts";
import { SCENARIOS } from "./scenarios.ts";
import { World } from "./world.ts";

// The handler's one wait, between conflicts on the Lease, would be on the real clock.
vi.mock("../../shared/runtime/sleep.ts", () => ({ sleep: async () => {}, backOff: () => 0 }));

const IS_FULL = process.env.FAULT_SCHEDULES !== undefined;
const SCHEDULES = Number(process.env.FAULT_SCHEDULES ?? 68);
const timeout = 120_000 + SCHEDULES * 500;

const run = (scenario, schedule) => new World(scenario, schedule).run();
const seeds = (count) => Array.from({ length: count }, (_, index) => index + 1);
const actionsOf = ({ actions }) =>
  actions.flatMap(({ job, what }) => (what === "free" || what === "requeue" ? [] : `${what} ${job.ref.uid}`));

describe.for(SCENARIOS)("$name", { timeout }, (scenario) => {
  // The full run tries every step, and the quick one a few of those next to a write.
  it.for([
    ["stopped", "stopAt", /^after (?!get|list)/],
    ["overtaken by another", "overtakeAt", /^before (patch|delete|publish)/],
  ])("keeps every guarantee when a handler is %s at any one step", async ([, fault, telling]) => {
    const undisturbed = await run(scenario, { seed: 0 });
    expect(broken(undisturbed)).toEqual([]);
    expect(undisturbed.steps.length).toBeGreaterThan(10);
    const steps = [...undisturbed.steps.entries()].filter(([, step]) => IS_FULL || telling.test(step));
    const [most, mostIfLarge] = IS_FULL ? [steps.length, 300] : [12, 2];
    const stride = Math.ceil(steps.length / (scenario.large ? mostIfLarge : most));
    for (const [at, step] of steps.filter((_, index) => index % stride === 0))
      expect(broken(await run(scenario, { seed: 0, [fault]: at })), `step ${at}, ${step}`).toEqual([]);
  });

  // Late news of a node can cost a replacement.
  if (!scenario.nodes)
    it("takes no further action when messages are duplicated, delayed and reordered", async () => {
      const expected = actionsOf(await run(scenario, { seed: 0 })).sort();
      for (const seed of seeds(Math.ceil(SCHEDULES / SCENARIOS.length / 5)))
        expect(actionsOf(await run(scenario, { seed, rates: QUEUE_FAULTS })).sort(), `seed ${seed}`).toEqual(expected);
    });

  it("keeps every guarantee under random faults", async () => {
    const found = [];
    for (const seed of seeds(Math.ceil(SCHEDULES / SCENARIOS.length))) {
      const world = await run(scenario, { seed, rates: ratesFor(seed, scenario.spared) });
      found.push(...broken(world).map((guarantee) => `seed ${seed}: ${guarantee}`));
    }
    expect(found).toEqual([]);
  });
});

it.for([71, 143, 238])("counts no pod that a requeue deleted as a retry, under seed %i", { timeout }, async (seed) => {
  const scenario = SCENARIOS.find(({ name }) => name.startsWith("a typo that is requeued"));
  expect(broken(await run(scenario, { seed, rates: ratesFor(seed, scenario.spared) }))).toEqual([]);
});

it.for([25, 224])("holds an outage whose first messages are lost, under seed %i", { timeout }, async (seed) => {
  const scenario = SCENARIOS.find(({ name }) => name.startsWith("a registry's outage"));
  expect(broken(await run(scenario, { seed, rates: ratesFor(seed, scenario.spared) }))).toEqual([]);
});

describe("the simulation itself", { timeout }, () => {
  const [doomed] = SCENARIOS;

  it("repeats a run exactly from its seed", async () => {
    const [first, second] = [
      await run(doomed, { seed: 7, rates: FAULTS }),
      await run(doomed, { seed: 7, rates: FAULTS }),
    ];
    expect([second.steps, second.published]).toEqual([first.steps, first.published]);
  });

  it("lets every kind of fault strike", async () => {
    const missing = new Set(Object.keys(FAULTS));
    for (let seed = 1; missing.size > 0 && seed <= 100; seed++)
      for (const fault of (await run(doomed, { seed, rates: ratesFor(seed) })).struck) missing.delete(fault);
    expect([...missing]).toEqual([]);
  });

  it("notices a handler whose writes are not conditional", async () => {
    const found = [];
    for (const seed of seeds(10)) {
      const world = new World(SCENARIOS.at(-1), { seed, rates: { twin: 1 } });
      const write = world.write.bind(world);
      world.write = ({ body, ...rest }) =>
        write({ ...rest, body: body && { ...body, metadata: { ...body.metadata, resourceVersion: undefined } } });
      found.push(...broken(await world.run()));
    }
    expect(found.join("\n")).toMatch(/times failed by unstick: \[2\]/);
    expect(found.join("\n")).toMatch(/more than 2 jobs were acted on/);
  });
});
