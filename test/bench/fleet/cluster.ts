import { JOBS } from "../../../shared/kinds/batch-job.ts";
import { NODES, PODS, type Write } from "../../../shared/kubernetes/objects/resource.ts";
import { DAY } from "../../../shared/runtime/duration.ts";
import { ASSUMED, type Pool } from "./assumptions.ts";
import { Autoscaler } from "./autoscaler.ts";
import { START } from "./clock.ts";
import { JobController } from "./job-controller.ts";
import { Kubelet } from "./kubelet.ts";
import { Machines } from "./machines.ts";
import { Programs } from "./programs.ts";
import { Scheduler } from "./scheduler.ts";
import type { Node } from "./state.ts";
import type { Submission } from "./workload.ts";
import type { World } from "./world.ts";

/** The model's components, wired together around an in-memory API server. */
export class ModelCluster {
  readonly world: World;
  readonly programs: Programs;
  readonly machines: Machines;
  readonly fixedNodes: Node[] = [];
  readonly autoscalers = new Map<Pool, Autoscaler>();
  readonly #kubelet: Kubelet;
  readonly #jobs: JobController;

  constructor(world: World) {
    this.world = world;
    this.#kubelet = new Kubelet(world);
    this.#jobs = new JobController(world, this.#kubelet);
    this.programs = new Programs(world, this.#kubelet);
    this.machines = new Machines(world, this.#kubelet);
    const scheduler = new Scheduler(world, this.#kubelet);
    for (const pool of ASSUMED.pools) {
      if (pool.autoscaled) this.autoscalers.set(pool, new Autoscaler(world, this.machines, scheduler, pool));
      else {
        for (let index = 0; index < pool.nodes; index++)
          this.fixedNodes.push(this.machines.add(`${pool.name}-${index}`, pool, START - 30 * DAY));
      }
    }
  }

  submit(submission: Submission): void {
    const { clock } = this.world;
    clock.at(submission.at, () => {
      const job = this.#jobs.create(submission);
      if (submission.mistake) clock.at(submission.mistake.deletedAt, () => this.#jobs.delete(job));
    });
  }

  /** Tells the components of a write that somebody else has made. */
  notice({ verb, target: { resource, name } }: Write): void {
    const job = resource === JOBS && this.world.jobs.get(name);
    const pod = resource === PODS && verb === "delete" && this.world.pods.get(name);
    const node = resource === NODES && this.world.nodes.get(name);
    if (job) this.#jobs.notice(job);
    if (pod) {
      this.world.ledger.noteIntervention(pod.job);
      this.#kubelet.terminate(pod);
    }
    if (node) this.machines.update(node);
  }
}
