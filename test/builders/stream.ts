import { setPaused } from "../../shared/incident/control-lease.ts";
import { INCIDENTS } from "../../shared/kubernetes/objects/resource.ts";
import { policySchema } from "../../shared/policy/schema.ts";
import { Simulation } from "../../simulator/simulation.ts";
import { Scenario } from "../../simulator/testing/index.ts";

export { every, stamp } from "../../simulator/testing/scenario.ts";

/** Published events, flattened, with times in seconds from `start`. */
export function digestOf(published, start) {
  const events = published.map(({ type, time, data }) => ({
    what: data.requeued ? "requeued" : type.split(".").at(-2),
    at: Math.round((Date.parse(time) - start) / 1000),
    ...data,
  }));
  const isAction = ({ what, failedBy }) => what === "replaced" || what === "requeued" || failedBy === "unstick";
  return { events, actions: events.filter(isAction) };
}

/** A job is then failed when it would first be requeued. A test of graces and brakes has one action to look for. */
export const WITHOUT_REQUEUE = { requeue: { enabled: false } };

/** A scenario that also shows what `unstick/testing` keeps to itself: the incidents, and every write in full. */
export class Stream extends Scenario {
  #steps = [];

  /** Something that no watch would show, such as a pause. `step` is given the simulation. */
  meanwhile(at, step) {
    this.#steps.push({ time: this.start + at * 1000, step });
    return this;
  }

  pause(at, paused = true) {
    return this.meanwhile(at, ({ cluster, host, now }) => setPaused(cluster, host.installation.home, paused, now));
  }

  /** A test of requeues passes `requeues: true`. */
  async play({ until = 2700, policy = {}, enforce = true, quarantineNodes = false, requeues = false } = {}) {
    const [published, ofNodes, writes] = [[], [], []];
    const moments = [...this.#steps, ...this.until(until)].sort((a, b) => a.time - b.time);
    const options = {
      policy: policySchema.parse({ ...(!requeues && WITHOUT_REQUEUE), ...policy }),
      enforce,
      quarantineNodes,
      onEvent: (event) => published.push(event),
      onNodeEvent: (event) => ofNodes.push(event),
      onWrite: (write, time) => writes.push({ ...write, at: Math.round((time - this.start) / 1000) }),
    };
    const simulation = new Simulation(options, moments[0].time);
    for (const { time, step, object, deleted, signal, crash } of moments) {
      if (!simulation.skipTo(time)) await simulation.runUntil(time);
      if (step) await step(simulation);
      else if (crash) simulation.cluster.crashes.set(crash.run, crash);
      else if (signal) simulation.applySignal(signal);
      else if (object) simulation.apply(object, deleted);
    }
    return {
      ...digestOf(published, this.start),
      nodeEvents: digestOf(ofNodes, this.start).events,
      writes,
      /** The Kubernetes Events that were put on jobs. */
      notices: writes.filter(({ target }) => target.resource.kind === "Event").map(({ at, body }) => ({ at, ...body })),
      incidents: simulation.cluster.table(INCIDENTS).select({}),
    };
  }
}
