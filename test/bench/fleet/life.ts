import { DAY, MINUTE } from "../../../shared/runtime/duration.ts";
import { ASSUMED } from "./assumptions.ts";
import { START } from "./clock.ts";
import type { ModelCluster } from "./cluster.ts";
import { Dice } from "./dice.ts";
import { NODE_CRASHES } from "./endings.ts";
import { readOutages } from "./outages.ts";
import type { Fault, Node } from "./state.ts";

/** Plans all that befalls the cluster. Times and places depend on the seed alone, so every arm meets the same. */
export function planLife(cluster: ModelCluster, days: number, pace: number): void {
  const end = START + days * DAY;
  badNodes(cluster, end, pace);
  for (const plan of [registryOutages, reboots, upgrades, reclaims]) plan(cluster, end);
}

/** At any time of day, from the first day on. */
export function* regularly(every: number, end: number, dice: Dice): Generator<number> {
  for (let day = START; day < end; day += every) {
    const at = day + dice.below(DAY);
    if (at < end) yield at;
  }
}

/** A faster pace brings outages closer together and shortens repairs. It does not shorten a fault before its drain. */
function badNodes(cluster: ModelCluster, end: number, pace: number): void {
  const dice = new Dice(cluster.world.seed, "bad nodes");
  const shuffled = cluster.fixedNodes.map((node) => ({ node, key: dice.random() })).sort((a, b) => a.key - b.key);
  const mendedAt = new Map<Node, number>();
  for (const outage of readOutages()) {
    const node = shuffled[outage.node]?.node;
    const from = START + Math.round((outage.from - ASSUMED.traceStartsAt) / pace);
    if (!node || from < (mendedAt.get(node) ?? START) || from >= end) continue;
    const unnoticed = Math.min(outage.until - outage.from, ASSUMED.drainedAfter);
    const until = from + unnoticed + Math.round((outage.until - outage.from - unnoticed) / pace);
    mendedAt.set(node, until);
    breakNode(cluster, node, { node: node.name, symptom: outage.symptom, from, until, harmed: new Set() });
  }
}

export function breakNode(
  { world: { clock, ledger }, machines, programs }: ModelCluster,
  node: Node,
  fault: Fault,
): void {
  ledger.faults.push(fault);
  clock.at(fault.from, () => {
    node.fault = fault;
    for (const pod of node.pods) if (pod.healthy) programs.crash(pod, NODE_CRASHES[fault.symptom], "bad node");
  });
  clock.at(fault.from + ASSUMED.drainedAfter, () => node.fault === fault && machines.drain(node, "bad node"));
  clock.at(fault.until, () => {
    node.fault = undefined;
    machines.uncordon(node, "bad node");
  });
}

function registryOutages({ world }: ModelCluster, end: number): void {
  const dice = new Dice(world.seed, "registry");
  const setDown = (down: boolean) => () => {
    world.registryIsDown = down;
  };
  for (const at of regularly(ASSUMED.registryOutage.every, end, dice)) {
    world.clock.at(at, setDown(true));
    world.clock.at(at + dice.time(ASSUMED.registryOutage.lasts), setDown(false));
  }
}

function reboots({ world: { clock, seed }, machines, fixedNodes }: ModelCluster, end: number): void {
  for (const node of fixedNodes) {
    for (const at of new Dice(seed, "reboots", node.name).moments(ASSUMED.rebootEvery, START, end))
      clock.at(at, () => machines.reboot(node, new Dice(seed, "boot", at)));
  }
}

function upgrades({ world: { clock, seed }, machines, fixedNodes }: ModelCluster, end: number): void {
  const { every, notice, apart } = ASSUMED.upgrade;
  const waves = every / DAY;
  for (const [day, begin] of [...regularly(DAY, end, new Dice(seed, "upgrades"))].entries()) {
    for (const [turn, node] of fixedNodes.filter((_, index) => index % waves === day % waves).entries()) {
      const at = begin + turn * apart;
      const rebootAt = at + notice + MINUTE;
      clock.at(at, () => machines.cordon(node, "upgrade"));
      clock.at(at + notice, () => machines.drain(node, "upgrade"));
      clock.at(rebootAt, () => machines.reboot(node, new Dice(seed, "boot", at)));
      clock.at(rebootAt + ASSUMED.rebootTakes + MINUTE, () => machines.uncordon(node, "upgrade"));
    }
  }
}

function reclaims({ world: { clock, seed }, autoscalers }: ModelCluster, end: number): void {
  for (const [pool, autoscaler] of autoscalers) {
    for (let place = 0; place < pool.nodes; place++) {
      for (const at of new Dice(seed, "reclaims", pool.name, place).moments(ASSUMED.reclaim.every, START, end))
        clock.at(at, () => autoscaler.reclaim(place));
    }
  }
}
