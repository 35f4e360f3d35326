import { DAY, MINUTE } from "../../../shared/runtime/duration.ts";
import { ASSUMED } from "./assumptions.ts";
import { START } from "./clock.ts";
import type { ModelCluster } from "./cluster.ts";
import { Dice } from "./dice.ts";
import { NODE_CRASHES } from "./endings.ts";
import { readOutages } from "./outages.ts";
import type { Fault, Node } from "./state.ts";

/** Plans all that befalls the cluster. Times and places depend on the seed alone, so every arm meets the same. */
export function planLife(cluster: ModelCluster, days: number): void {
  const end = START + days * DAY;
  for (const plan of [badNodes, registryOutages, reboots, upgrades, reclaims]) plan(cluster, end);
}

/** The first comes within two days, so that a short run has one too. */
function* regularly(every: number, end: number, dice: Dice): Generator<number> {
  for (let at = START + DAY; at < end; at += every) yield at + dice.below(DAY);
}

function badNodes(cluster: ModelCluster, end: number): void {
  const dice = new Dice(cluster.world.seed, "bad nodes");
  const shuffled = cluster.fixedNodes.map((node) => ({ node, key: dice.random() })).sort((a, b) => a.key - b.key);
  const shift = START - ASSUMED.traceStartsAt;
  for (const outage of readOutages()) {
    const node = shuffled[outage.node]?.node;
    const [from, until] = [outage.from + shift, outage.until + shift];
    if (node && from >= START && from < end)
      breakNode(cluster, node, { node: node.name, symptom: outage.symptom, from, until, harmed: new Set() });
  }
}

function breakNode({ world: { clock, ledger }, machines, programs }: ModelCluster, node: Node, fault: Fault): void {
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
  const { every, takes, notice } = ASSUMED.upgrade;
  for (const begin of regularly(every, end, new Dice(seed, "upgrades"))) {
    for (const [index, node] of fixedNodes.entries()) {
      // The pools are upgraded side by side.
      const at = begin + Math.round(((index % node.pool.nodes) / node.pool.nodes) * takes);
      if (at >= end) continue;
      const rebootAt = at + notice + MINUTE;
      clock.at(at, () => machines.cordon(node, "upgrade"));
      clock.at(at + notice, () => machines.drain(node, "upgrade"));
      clock.at(rebootAt, () => machines.reboot(node, new Dice(seed, "boot", at, index)));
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
