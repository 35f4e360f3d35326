import { isQuarantined, parseNode } from "../../../shared/kubernetes/objects/node.ts";
import { NODES } from "../../../shared/kubernetes/objects/resource.ts";
import { policySchema } from "../../../shared/policy/schema.ts";
import { DAY } from "../../../shared/runtime/duration.ts";
import { MemoryCluster } from "../../../simulator/memory-cluster.ts";
import { Simulation, type SimulationOptions } from "../../../simulator/simulation.ts";
import { ASSUMED } from "./assumptions.ts";
import { START } from "./clock.ts";
import { ModelCluster } from "./cluster.ts";
import { Dice } from "./dice.ts";
import { planLife, regularly } from "./life.ts";
import { workload } from "./workload.ts";
import { World } from "./world.ts";

export interface Scenario {
  seed: number;
  /** For how long jobs arrive and faults begin. */
  days: number;
  /** How many times faster than in the trace nodes break. */
  pace: number;
}

/** A time during which unstick named a node as suspect, or had it tainted. */
export interface Period {
  node: string;
  from: number;
  until: number;
}

export interface Played {
  world: World;
  suspicions: Period[];
  taints: Period[];
}

/** After the last day, the jobs get ten more to end. */
const endOf = ({ days }: Scenario) => START + (days + 10) * DAY;

function mark(periods: Period[], node: string, on: boolean, now: number): void {
  const open = periods.find((period) => period.node === node && period.until === Number.POSITIVE_INFINITY);
  if (on && !open) periods.push({ node, from: now, until: Number.POSITIVE_INFINITY });
  if (!on && open) open.until = now;
}

function populate(cluster: ModelCluster, { seed, days, pace }: Scenario): void {
  for (const submission of workload(seed, days)) cluster.submit(submission);
  planLife(cluster, days, pace);
}

export function playAlone(scenario: Scenario): Played {
  const world = new World(scenario.seed, new MemoryCluster(), false);
  const { clock } = world;
  populate(new ModelCluster(world), scenario);
  while (clock.nextAt() < endOf(scenario)) clock.advance(clock.nextAt());
  return { world, suspicions: [], taints: [] };
}

export async function playWithUnstick(scenario: Scenario, options: Partial<SimulationOptions>): Promise<Played> {
  const { cluster, simulation, runUntil, ...played } = clusterWithUnstick(scenario.seed, options);
  populate(cluster, scenario);
  const dice = new Dice(scenario.seed, "restarts");
  for (const at of regularly(ASSUMED.unstickRestartsEvery, START + scenario.days * DAY, dice))
    played.world.clock.at(at, () => simulation.restart());
  await runUntil(endOf(scenario));
  return played;
}

/** An idle cluster with the real exporter and function, which enforce the default policy. */
export function clusterWithUnstick(seed: number, options: Partial<SimulationOptions>) {
  const suspicions: Period[] = [];
  const taints: Period[] = [];
  const simulation: Simulation = new Simulation(
    {
      policy: policySchema.parse({}),
      enforce: true,
      onEvent() {},
      ...options,
      hasControllers: true,
      logTail: async ({ name }, _container, _lines, previous) => world.api.logOf(name, previous),
      onNodeEvent: ({ type, data }) =>
        mark(suspicions, data.node.name, type === "dev.unstick.node.suspect.v1", simulation.now),
      onWrite(write, now, result) {
        if (write.target.resource === NODES) mark(taints, write.target.name, isQuarantined(parseNode(result)), now);
        clock.at(now, () => cluster.notice(write));
      },
    },
    START,
  );
  const world: World = new World(seed, simulation.cluster, true);
  const cluster = new ModelCluster(world);
  const { clock } = world;

  async function runUntil(end: number): Promise<void> {
    while (clock.now < end) {
      // One millisecond past unstick's next step, so that the model reacts to a write before the step after it.
      const next = Math.min(end, clock.nextAt(), Math.max(clock.now, Math.ceil(simulation.exporter.nextAt())) + 1);
      if (!simulation.skipTo(next)) await simulation.runUntil(next);
      clock.advance(next);
    }
  }
  return { cluster, simulation, runUntil, world, suspicions, taints };
}
