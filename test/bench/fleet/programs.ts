import { SECOND } from "../../../shared/runtime/duration.ts";
import { ASSUMED } from "./assumptions.ts";
import { BUGS, ENDINGS, NODE_CRASHES } from "./endings.ts";
import type { Kubelet } from "./kubelet.ts";
import type { Ending, Job, Pod, Setback } from "./state.ts";
import { isBug } from "./workload.ts";
import type { World } from "./world.ts";

const healthyPods = (job: Job) => [...job.pods].filter(({ healthy }) => healthy);

/** What runs in the containers. A job works only while all its ranks do, and starts again from its last checkpoint. */
export class Programs {
  readonly #world: World;
  readonly #kubelet: Kubelet;

  constructor(world: World, kubelet: Kubelet) {
    this.#world = world;
    this.#kubelet = kubelet;
    world.on("containerStarted", (pod) => this.#join(pod));
    world.on("containerStopped", ({ job }) => this.#interrupt(job));
  }

  crash(pod: Pod, ending: Ending, setback: Setback): void {
    this.#world.ledger.setBack(pod, setback);
    this.#kubelet.exit(pod, ending);
  }

  #join(pod: Pod): void {
    const { job } = pod;
    const { late, pods, elastic } = job.spec;
    const fault = pod.bound?.node.fault;
    if (fault) {
      this.#world.ledger.setBack(pod, "bad node");
      pod.next.set(ASSUMED.crashesAfter, () => this.crash(pod, NODE_CRASHES[fault.symptom], "bad node"));
    } else if (late?.is === "dataset" && this.#world.clock.now < late.until) {
      pod.next.set(ASSUMED.crashesAfter, () => this.crash(pod, ENDINGS.noDataset, "late image, Secret or data"));
    } else {
      pod.healthy = true;
      if (healthyPods(job).length === pods) this.#work(job);
      else if (!elastic) pod.next.set(ASSUMED.rendezvousTimeout, () => this.#kubelet.exit(pod, ENDINGS.noRendezvous));
    }
  }

  #work(job: Job): void {
    this.#world.ledger.settle(job);
    job.workingSince = this.#world.clock.now;
    for (const pod of healthyPods(job)) pod.next.clear();
    job.run.set(job.spec.work - job.saved, () => this.#finish(job));
  }

  #finish(job: Job): void {
    const { mistake, work } = job.spec;
    const pods = healthyPods(job);
    if (isBug(mistake?.is)) {
      for (const pod of pods) if ((mistake.rank ?? pod.index) === pod.index) this.crash(pod, BUGS[mistake.is], "bug");
      return;
    }
    this.#stopWork(job, work, work);
    for (const pod of pods) this.#kubelet.exit(pod, ENDINGS.completed);
  }

  #interrupt(job: Job): void {
    if (job.workingSince === undefined) return;
    const reached = job.saved + this.#world.clock.now - job.workingSince;
    this.#stopWork(job, reached, reached - (reached % ASSUMED.checkpointEvery));
    if (job.spec.elastic) return;
    for (const peer of healthyPods(job)) {
      peer.healthy = false;
      peer.next.set(SECOND + job.dice.time(ASSUMED.peerNoticesAfter), () => this.#kubelet.exit(peer, ENDINGS.lostPeer));
    }
  }

  #stopWork(job: Job, reached: number, saved: number): void {
    const { ledger } = this.#world;
    ledger.settle(job);
    ledger.book(job, saved - job.saved, reached - saved);
    job.saved = saved;
    job.workingSince = undefined;
    job.run.clear();
  }
}
