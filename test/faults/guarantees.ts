import { INCIDENTS, NODE_INCIDENTS } from "../../shared/kubernetes/objects/resource.ts";
import { REQUEUED } from "../../shared/requeue/mark.ts";
import { isSuspended } from "./controllers.ts";
import { TIME_OUT } from "./invocation.ts";
import { START } from "./timeline.ts";

/** The guarantees that a finished run has broken, in words. */
export function broken(world): string[] {
  return [...world.jobs.flatMap((job) => [...ofJob(job, world)]), ...ofWorld(world), ...ofNodes(world)];
}

function* ofJob(job, { actions, published, overcounted }) {
  const { ref, plan } = job;
  const { fails: [failedBy, cause] = [], grace = 0, by, submittedAt = 0, deletedAfter } = plan;
  const did = (what) => actions.filter((action) => action.job === job && action.what === what);
  const told = (type) => {
    const events = published.filter((event) => event.data.job?.uid === ref.uid && event.type.includes(type));
    return [...new Map(events.map((event) => [event.id, event])).values()];
  };
  function* expect(what, actual, expected) {
    if (`${actual}` !== `${expected}`) yield `${ref.kind} ${ref.name}: ${what}: [${actual}], not [${expected}]`;
  }

  const { replaced: least = 0, inVain = 0 } = plan;
  const replaced = Math.max(least, Math.min(least + inVain, did("replace").length));
  yield* expect("times failed by unstick", did("fail").length, failedBy === "unstick" ? 1 : 0);
  yield* expect("pods replaced", did("replace").length, replaced);
  if (failedBy !== "unstick") yield* expect("pods freed", did("free").length, 0);
  else yield* expect("pods left", job.pods().length, 0);
  if (actions.some((action) => action.job === job && action.at < START + submittedAt + grace))
    yield `${ref.name}: acted on within its grace`;
  if (did("fail").some(({ at }) => at > START + by)) yield `${ref.name}: failed too late`;
  if (overcounted.has(job)) yield `${ref.name}: retries counted twice`;

  const failures = told("job.failed").map(({ data }) => `${data.failedBy} ${data.cause}`);
  yield* expect("failures published", failures, failedBy ? [`${failedBy} ${cause}`] : []);
  const replacements = did("replace").map(({ uid }) => `${uid}.replaced`);
  const announced = told("pod.replaced").map(({ id }) => id);
  yield* expect("replacements published", announced.sort(), replacements.sort());

  const { requeued = [0, 0] } = plan;
  const requeues = did("requeue").length;
  if (requeues < requeued[0] || requeues > requeued[1]) yield `${ref.name}: requeued ${requeues} times`;
  yield* expect("requeues published", told("job.stuck").filter(({ data }) => data.requeued).length, requeues);
  const object = job.object();
  if (object && (isSuspended(object) || REQUEUED in (object.metadata.annotations ?? {})))
    yield `${ref.name}: left suspended, or marked`;
  if (job.resumedTooSoon) yield `${ref.name}: resumed before its pods had stopped`;
  if (requeues > 0 && !failedBy) yield* expect("retries spent", object.status.failed, 0);

  // A replacement may end one spell of trouble. Otherwise a job has one at most, and a doomed job's does not end well.
  const outcome = deletedAfter ? "deleted" : "running";
  const recoveries = told("job.recovered").filter(({ data }) => data.outcome === outcome).length;
  const spells = told("job.stuck").filter(({ data }) => !data.requeued).length;
  if (spells === 0 && (failedBy === "unstick" || replaced > 0)) yield `${ref.name}: acted on and never reported stuck`;
  if (spells > replaced + 1) yield `${ref.name}: reported stuck under ${spells} ids`;
  if (recoveries > (failedBy ? replaced : spells)) yield `${ref.name}: said to be running again ${recoveries} times`;
  if (!failedBy) yield* expect("recoveries published", recoveries, spells);
}

function* ofWorld({ actions, published, owed, cluster, installation, largestIncident }) {
  const bodies = new Map();
  for (const event of published) {
    const body = JSON.stringify(event, (_, value) => (value?.constructor === Object ? sorted(value) : value));
    if ((bodies.get(event.id) ?? body) !== body) yield `two different events have the id ${event.id}`;
    bodies.set(event.id, body);
  }
  for (const id of owed) if (!bodies.has(id)) yield `${id} was never published`;

  for (const { metadata, status } of cluster.table(INCIDENTS).select({})) {
    const unsettled = ["Suspect", "Stuck"].includes(status.state) || status.claim || status.outbox.length > 0;
    if (unsettled) yield `the incident ${metadata.name} has not settled`;
  }
  if (largestIncident > 64_000) yield `an incident took ${largestIncident} bytes`;

  // A place in the budget dates from the start of the look that acts.
  const { jobs, window } = installation.policy.budget;
  const spent = actions.filter(({ what }) => what !== "free");
  for (const { at, job } of spent) {
    const within = spent.filter((other) => other.at >= at && other.at < at + window - TIME_OUT);
    const acted = [...new Set(within.map((other) => other.job))];
    if (acted.length > jobs) yield `more than ${jobs} jobs were acted on in one window`;
    if (acted.filter(({ ref }) => ref.namespace === job.ref.namespace).length > Math.ceil(0.8 * jobs))
      yield "one namespace spent more than four fifths of the budget";
  }
}

function* ofNodes(world) {
  const { scenario, taints, published, cluster } = world;
  const { brokenNodes = [] } = scenario;
  const told = (type) => published.filter((event) => event.type.includes(type)).map(({ data }) => data.node.name);
  for (const [what, names] of Object.entries({
    tainted: taints.flat(),
    "published as suspect": told("node.suspect"),
    "published as cleared": told("node.cleared"),
  })) {
    const distinct = [...new Set(names)].sort();
    if (`${distinct}` !== `${brokenNodes}`) yield `nodes ${what}: [${distinct}], not [${brokenNodes}]`;
  }
  // No scenario has twenty nodes.
  if (taints.some((names) => names.length > 1)) yield "two nodes were tainted at once";
  for (const name of world.tainted()) yield `the taint of ${name} never ended`;
  for (const { metadata, status } of cluster.table(NODE_INCIDENTS).select({}))
    if (status.state === "Suspect" || status.outbox.length > 0) yield `the incident ${metadata.name} has not settled`;
}

const sorted = (object) => Object.fromEntries(Object.entries(object).sort(([a], [b]) => (a < b ? -1 : 1)));
