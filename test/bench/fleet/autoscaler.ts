import { SECOND } from "../../../shared/runtime/duration.ts";
import { ASSUMED, type Pool } from "./assumptions.ts";
import { Timer } from "./clock.ts";
import { Dice } from "./dice.ts";
import type { Machines } from "./machines.ts";
import { type Scheduler, unboundPods } from "./scheduler.ts";
import type { Node } from "./state.ts";
import type { World } from "./world.ts";

/** cluster-autoscaler's default. */
const SCAN_EVERY = 10 * SECOND;

/** Adds nodes to one pool for the pods that wait, and removes those that stay empty. */
export class Autoscaler {
  /** A node takes the first free place. Reclaims strike places, so that they are the same in every arm. */
  readonly #places: (Node | "booting" | undefined)[];
  readonly #idle = new WeakMap<Node, Timer>();
  readonly #world: World;
  readonly #machines: Machines;
  readonly #scheduler: Scheduler;
  readonly #pool: Pool;
  readonly #scan: Timer;
  #made = 0;

  constructor(world: World, machines: Machines, scheduler: Scheduler, pool: Pool) {
    this.#world = world;
    this.#machines = machines;
    this.#scheduler = scheduler;
    this.#pool = pool;
    this.#places = Array.from({ length: pool.nodes });
    this.#scan = new Timer(world.clock);
    world.on("podUnschedulable", ({ job }) => job.spec.pool === pool && this.#scanSoon());
    world.on("podEnded", ({ bound }) => bound && this.#removeWhenIdle(bound.node));
  }

  reclaim(place: number): void {
    const node = this.#places[place];
    if (!node || node === "booting") return;
    this.#machines.drain(node, "spot reclaim");
    this.#world.clock.after(ASSUMED.reclaim.notice, () => this.#remove(node));
  }

  #scanSoon(): void {
    this.#scan.setIfIdle(SCAN_EVERY, () => this.#scaleUp());
  }

  #scaleUp(): void {
    const { api, clock, seed } = this.#world;
    const pods = [...this.#scheduler.waiting].filter(({ spec }) => spec.pool === this.#pool).flatMap(unboundPods);
    let coming = this.#places.filter((node) => node === "booting").length * ASSUMED.gpusPerNode;
    for (const pod of pods) {
      coming -= pod.job.spec.gpus;
      const place = this.#places.indexOf(undefined);
      if (coming >= 0 || place < 0) continue;
      coming += ASSUMED.gpusPerNode;
      this.#places[place] = "booting";
      api.record(pod, "Normal", "TriggeredScaleUp", `pod triggered scale-up: [{${this.#pool.name}}]`);
      clock.after(ASSUMED.autoscaler.joinsAfter, () => this.#join(place, new Dice(seed, "boot", pod.name)));
    }
  }

  #join(place: number, dice: Dice): void {
    const node = this.#machines.add(`${this.#pool.name}-${this.#made++}`, this.#pool, this.#world.clock.now);
    this.#places[place] = node;
    this.#machines.warmUp(node, dice);
    this.#idle.set(node, new Timer(this.#world.clock));
    this.#removeWhenIdle(node);
    this.#scanSoon();
  }

  #removeWhenIdle(node: Node): void {
    this.#idle.get(node)?.set(ASSUMED.autoscaler.removesAfter, () => node.pods.size === 0 && this.#remove(node));
  }

  #remove(node: Node): void {
    if (!this.#places.includes(node)) return;
    this.#places[this.#places.indexOf(node)] = undefined;
    this.#machines.remove(node);
    this.#scanSoon();
  }
}
