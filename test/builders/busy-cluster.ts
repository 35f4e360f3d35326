import fc from "fast-check";
import { backOff } from "../../simulator/testing/pod-script.ts";
import { Fleet } from "./fleet.ts";
import { notFound, pullFailsThenWorks, pullsThenRuns } from "./kubelet.ts";

const NODES = 40;
const NAMESPACES = 10;

/** The same numbers between 0 and 1 for the same seed. */
function randomFrom(seed: number) {
  const steps = 2 ** 20;
  const numbers = fc.sample(fc.noBias(fc.integer({ min: 1, max: steps - 1 })), { seed, numRuns: 10_000 });
  return () => numbers.pop() / steps;
}

/** Teams that submit jobs at random. Times are in seconds. */
export class BusyCluster extends Fleet {
  /** When each job with a typo was submitted, by its name. */
  typos = new Map<string, number>();
  #random;

  constructor(seed: number) {
    super(NODES);
    this.#random = randomFrom(seed);
  }

  #pick = (count: number) => Math.floor(this.#random() * count);

  *arrivals(meanGap: number, until: number) {
    const gap = () => -Math.log(this.#random()) * meanGap;
    for (let at = 1 + gap(); at < until; at += gap()) yield Math.round(at);
  }

  /** Its kubelet tries for a quarter of an hour, and the pod then stays as it is. */
  typo(at: number, namespace = `team-${this.#pick(NAMESPACES)}`) {
    const image = `registry.example.com/${namespace}/train:typo-${this.typos.size}`;
    const { job, pod } = this.submit(at, `n${this.#pick(NODES)}`, { namespace, image });
    pod.pullFails(notFound(image), { from: at + 3, until: at + 900 });
    this.typos.set(job.object.metadata.name, at);
  }

  /** Sound jobs that share so many images. In an outage, only one whose node has its image already can start. */
  soundJobs(times: Iterable<number>, images: number, outage = { from: 0, until: 0, error: notFound }) {
    const pulled = new Set();
    for (const at of times) {
      const [node, namespace] = [`n${this.#pick(NODES)}`, `team-${this.#pick(NAMESPACES)}`];
      const image = `registry.example.com/shared/train:v${this.#pick(images)}`;
      const { pod } = this.submit(at, node, { namespace, image });
      if (pulled.has(node + image)) pod.waits(at + 1).runs(at + 3);
      else if (at >= outage.from && at < outage.until) {
        let tries = 0;
        for (let next = at + 3; next < outage.until; next += backOff(tries++) + 2);
        pullFailsThenWorks(pod.waits(at + 1), outage.error(image), tries, { from: at + 3 });
      } else {
        pullsThenRuns(pod.waits(at + 1), at + 2, at + 5 + this.#pick(40));
        pulled.add(node + image);
      }
    }
  }

  /** How long each typo kept its pods, how many other jobs were acted on, and how many of those were failed. */
  async outcome(until: number, policy = {}) {
    const { actions } = await this.play({ until, policy });
    const firstActionAt = new Map(actions.toReversed().map(({ job, at }) => [job.name, at]));
    return {
      delays: [...this.typos].map(([name, at]) => (firstActionAt.get(name) ?? Number.POSITIVE_INFINITY) - at),
      harmed: [...firstActionAt.keys()].filter((name) => !this.typos.has(name)).length,
      lost: actions.filter(({ job, what }) => what === "failed" && !this.typos.has(job.name)).length,
    };
  }
}
