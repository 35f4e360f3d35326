import { SECOND } from "../../../shared/runtime/duration.ts";
import { Timer } from "./clock.ts";
import type { Kubelet } from "./kubelet.ts";
import type { Job, Node, Pod } from "./state.ts";
import type { World } from "./world.ts";

export const unboundPods = (job: Job) => [...job.pods].filter(({ bound, deletedAt }) => !bound && !deletedAt);

/**
 * Binds all of a job's waiting pods or none, the oldest job first. Of the nodes that fit, it takes the fullest or the
 * emptiest, as the pool says, and then one that has the image. Pods of a gang take a whole node each.
 */
export class Scheduler {
  readonly waiting = new Set<Job>();
  readonly #world: World;
  readonly #kubelet: Kubelet;

  constructor(world: World, kubelet: Kubelet) {
    this.#world = world;
    this.#kubelet = kubelet;
    const cycle = new Timer(world.clock);
    const wake = () => cycle.setIfIdle(SECOND, () => this.#cycle());
    world.on("podCreated", ({ job }) => this.waiting.add(job));
    world.on("podCreated", wake).on("podEnded", wake).on("nodeChanged", wake);
  }

  #cycle(): void {
    if (this.waiting.size === 0) return;
    const open = [...this.#world.nodes.values()].filter(
      ({ freeGpus, tainted, cordons }) => freeGpus > 0 && !tainted && cordons.size === 0,
    );
    for (const job of [...this.waiting].sort((a, b) => a.spec.at - b.spec.at)) {
      const { pool, gpus } = job.spec;
      const pods = unboundPods(job);
      const fitting = open.filter(
        (node) => node.pool === pool && node.freeGpus >= gpus && !pods.some(({ avoids }) => avoids.includes(node.name)),
      );
      if (fitting.length < pods.length) {
        for (const pod of pods) if (!pod.unschedulable) this.#reject(pod);
        continue;
      }
      this.waiting.delete(job);
      for (const node of this.#rank(fitting, job)) {
        const pod = pods.shift();
        if (!pod) break;
        this.#bind(pod, node);
      }
    }
  }

  /** A job with several pods fits only on empty nodes, so the filter leaves it all of them. */
  #rank(nodes: Node[], { spec, dice }: Job): Node[] {
    const direction = spec.pool.scheduler === "packs" ? -1 : 1;
    const best = Math.max(...nodes.map(({ freeGpus }) => direction * freeGpus));
    return nodes
      .filter(({ freeGpus }) => direction * freeGpus === best)
      .map((node) => ({ node, score: Number(node.images.includes(spec.image)) + dice.random() }))
      .sort((a, b) => b.score - a.score)
      .map(({ node }) => node);
  }

  #bind(pod: Pod, node: Node): void {
    const { ledger, clock } = this.#world;
    ledger.settle(pod.job);
    pod.bound = { node, at: clock.now };
    node.pods.add(pod);
    node.freeGpus -= pod.job.spec.gpus;
    this.#kubelet.admit(pod, node);
  }

  #reject(pod: Pod): void {
    const { api, clock, nodes } = this.#world;
    const inPool = [...nodes.values()].filter(({ pool }) => pool === pod.job.spec.pool).length;
    const message = `0/${nodes.size} nodes are available: ${inPool} Insufficient nvidia.com/gpu, ${nodes.size - inPool} node(s) didn't match Pod's node affinity/selector.`;
    pod.unschedulable = { since: clock.now, message };
    api.putPod(pod);
    api.record(pod, "Warning", "FailedScheduling", message);
    this.#world.emit("podUnschedulable", pod);
  }
}
