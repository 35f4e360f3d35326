import { SECOND } from "../../../shared/runtime/duration.ts";
import { ASSUMED, type Pool } from "./assumptions.ts";
import type { Dice } from "./dice.ts";
import type { Kubelet } from "./kubelet.ts";
import type { Node, Setback } from "./state.ts";
import type { World } from "./world.ts";

/** The node controller's default. */
const UNREACHABLE_AFTER = 50 * SECOND;

/** What can be done to a node. */
export class Machines {
  readonly #world: World;
  readonly #kubelet: Kubelet;

  constructor(world: World, kubelet: Kubelet) {
    this.#world = world;
    this.#kubelet = kubelet;
  }

  add(name: string, pool: Pool, createdAt: number): Node {
    const node: Node = {
      name,
      pool,
      createdAt,
      pods: new Set(),
      freeGpus: ASSUMED.gpusPerNode,
      images: [],
      boots: 0,
      power: "on",
      readyChangedAt: createdAt,
      driverLoadsAt: 0,
      cordons: new Set(),
      tainted: false,
    };
    this.#world.nodes.set(name, node);
    this.update(node);
    return node;
  }

  remove(node: Node): void {
    if (this.#world.nodes.delete(node.name)) this.#world.api.removeNode(node);
  }

  update(node: Node): void {
    if (!this.#world.nodes.has(node.name)) return;
    this.#world.api.putNode(node);
    this.#world.emit("nodeChanged", node);
  }

  cordon(node: Node, why: Setback): void {
    node.cordons.add(why);
    this.update(node);
  }

  uncordon(node: Node, why: Setback): void {
    if (node.cordons.delete(why)) this.update(node);
  }

  drain(node: Node, why: Setback): void {
    this.cordon(node, why);
    for (const pod of node.pods) {
      this.#world.ledger.setBack(pod, why);
      this.#kubelet.terminate(pod, "EvictionByEvictionAPI");
    }
  }

  reboot(node: Node, dice: Dice): void {
    const { api, clock, ledger } = this.#world;
    if (node.power !== "on") return;
    node.power = "off";
    for (const pod of node.pods) {
      ledger.setBack(pod, "reboot");
      this.#kubelet.freeze(pod);
    }
    const become = (power: Node["power"]) => {
      node.power = power;
      node.readyChangedAt = clock.now;
      this.update(node);
    };
    clock.after(UNREACHABLE_AFTER, () => {
      become("unreachable");
      for (const pod of node.pods) api.putPod(pod);
    });
    clock.after(ASSUMED.rebootTakes, () => {
      node.boots++;
      this.warmUp(node, dice);
      become("on");
      for (const pod of node.pods) this.#kubelet.refuse(pod);
    });
  }

  warmUp(node: Node, dice: Dice): void {
    if (dice.chance(ASSUMED.coldDriver)) node.driverLoadsAt = this.#world.clock.now + dice.time(ASSUMED.warmUp);
  }
}
