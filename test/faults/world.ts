import { stampOf } from "../../shared/kubernetes/objects/meta.ts";
import { isQuarantined, parseNode } from "../../shared/kubernetes/objects/node.ts";
import { INCIDENTS, NODE_INCIDENTS, NODES, PODS } from "../../shared/kubernetes/objects/resource.ts";
import { policySchema } from "../../shared/policy/schema.ts";
import { HOUR, MINUTE, SECOND } from "../../shared/runtime/duration.ts";
import { MemoryCluster } from "../../simulator/memory-cluster.ts";
import { isSuspended, ModelJob } from "./controllers.ts";
import { Feed } from "./feed.ts";
import { UnreliableQueue } from "./queue.ts";
import { START, Timeline } from "./timeline.ts";

/** Faults strike for this long. What follows is calm, and long enough for everything to settle. */
export const STORM = 15 * MINUTE;
const CALM = HOUR;

/** A check that is on its way may not notice a shorter pause of the API server. */
const SHORTEST_PAUSE = 45 * SECOND;

/** So that every scenario's actions fall within the storm. */
const POLICY = { classes: { node: { grace: "1m" } }, patience: "5m", requeue: { enabled: false } };

function actionOnJob(write, before, after) {
  if (write.body.status?.conditions) return "fail";
  return isSuspended(after) && !isSuspended(before) ? "requeue" : undefined;
}

const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);

/** A scenario's jobs, the real exporter and the real handler, under one schedule of faults. */
export class World {
  /** Every point that a handler has passed. */
  steps = [];
  struck = new Set();
  /** Writes to jobs and pods. */
  actions = [];
  /** The nodes that were tainted after each write to one. */
  taints = [];
  published = [];
  /** Every event that an incident ever held. */
  owed = new Set();
  largestIncident = 0;
  /** Jobs whose incident ever counted more retries than there had been. */
  overcounted = new Set();
  #feeds = new Set();
  #outages = new Map();

  /** `rates` has the chance of each fault at each opportunity. The others each name one step of one handler. */
  constructor(scenario, { seed, rates = {}, stopAt = -1, overtakeAt = -1 }) {
    const policy = policySchema.parse({ ...POLICY, ...scenario.policy });
    Object.assign(this, { scenario, rates, stopAt, overtakeAt, timeline: new Timeline(seed) });
    this.installation = { cluster: "simulated", policy, enforce: true, quarantineNodes: true, home: "default" };
    this.cluster = new MemoryCluster((resource, object, deleted) => {
      for (const feed of this.#feeds) feed.notify(resource, object, deleted);
      this.#jobOf(object)?.changed();
    });
    this.jobs = scenario.jobs.map((plan) => new ModelJob(plan, this));
    for (const name of scenario.nodes ?? []) {
      const status = { allocatable: { cpu: "8" }, conditions: [{ type: "Ready", status: "True" }] };
      this.cluster.put(NODES, { apiVersion: "v1", kind: "Node", metadata: { name, uid: name }, status });
    }
    this.queue = new UnreliableQueue(this);
  }

  async run() {
    const { timeline } = this;
    for (const fault of ["queueOutage", "publisherOutage", "apiPause"]) {
      const from = START + 1 + timeline.upTo(STORM / 2);
      const until = from + Math.max(SHORTEST_PAUSE, timeline.upTo(STORM / 2));
      if (timeline.chance(this.rates[fault])) this.#outages.set(fault, [from, until]);
    }
    const pause = this.scenario.apiPause?.map((time) => START + time);
    if (pause) this.#outages.set("apiPause", pause);
    this.#startExporter();
    if (this.strikes("secondExporter")) this.#startExporter();
    for (const job of this.jobs) this.writeAfter(job.plan.submittedAt ?? 0, () => job.submit());
    await timeline.runFor(STORM + CALM);
    // A node that is blamed again and again is tainted for longer each time.
    for (let more = 0; more < 6 && this.tainted().length > 0; more++) await timeline.runFor(CALM);
    return this;
  }

  strikes(fault) {
    const struck = this.timeline.now < START + STORM && this.timeline.chance(this.rates[fault]);
    if (struck) this.struck.add(fault);
    return struck;
  }

  isDown(fault, at = this.timeline.now) {
    const [from, until] = this.#outages.get(fault) ?? [];
    const down = at >= from && at < until;
    if (down) this.struck.add(fault);
    return down;
  }

  /** For whatever needs the API server. If that is paused by then, it waits for its return, and up to `lag` longer. */
  writeAfter(ms: number, happen: () => void, lag = 0) {
    const { timeline } = this;
    const at = timeline.now + Math.max(0, Math.ceil(ms));
    const delay = this.isDown("apiPause", at) ? this.#outages.get("apiPause")[1] - at + timeline.upTo(lag) : 0;
    timeline.after(at + delay - timeline.now, happen);
  }

  tainted() {
    const nodes = this.cluster.table(NODES).select({}).map(parseNode);
    return nodes.filter(isQuarantined).map(({ name }) => name);
  }

  /** Other clients write, so that versions that were read earlier are out of date. */
  touch() {
    this.timeline.pick(this.jobs).touch();
    for (const node of this.cluster.table(NODES).select({})) this.cluster.put(NODES, node);
  }

  publish(events) {
    if (this.isDown("publisherOutage")) throw new Error("the topic is away");
    this.published.push(...JSON.parse(JSON.stringify(events)));
  }

  async write(write) {
    const { resource, namespace, name } = write.target;
    const before = this.cluster.table(resource).get(namespace, name);
    const job = before && this.#jobOf(before);
    const hasFailed = job?.object()?.status.conditions.length !== 0;
    const after = await this.cluster.write(resource === PODS ? this.#gracefully(write) : write);
    if (job) {
      const what = resource !== PODS ? actionOnJob(write, before, after) : hasFailed ? "free" : "replace";
      if (what) this.actions.push({ job, what, uid: before.metadata.uid, at: this.timeline.now });
    } else if (resource === NODES) this.taints.push(this.tainted());
    else if (resource === NODE_INCIDENTS) for (const { id } of after.status.outbox) this.owed.add(id);
    else if (resource === INCIDENTS) {
      this.largestIncident = Math.max(this.largestIncident, Buffer.byteLength(JSON.stringify(after)));
      for (const { id } of after.status.outbox) this.owed.add(id);
      const counted = sum(after.status.memory.tallies.map(({ restarts, lost }) => restarts + Number(lost)));
      const about = this.#jobOf({ metadata: after.spec.job });
      if (about && counted > sum([...about.retries.values()])) this.overcounted.add(about);
    }
    return after;
  }

  /** A deleted pod stays until its controller lets it go. */
  #gracefully({ target, uid, version }) {
    const metadata = { uid, resourceVersion: version, deletionTimestamp: stampOf(this.timeline.now) };
    return { verb: "patch", target, body: { metadata } };
  }

  #jobOf({ metadata }) {
    return this.jobs.find(({ ref }) => ref.uid === (metadata.labels?.owner ?? metadata.uid));
  }

  #startExporter() {
    const { timeline } = this;
    const feed = new Feed(this);
    this.#feeds.add(feed);
    timeline.after(timeline.upTo(STORM / 3), () => {
      if (!this.strikes("restartExporter")) return;
      feed.stopped = true;
      this.#feeds.delete(feed);
      this.writeAfter(timeline.upTo(2 * MINUTE), () => this.#startExporter());
    });
  }
}
