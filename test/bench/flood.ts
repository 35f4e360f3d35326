import { policySchema } from "../../shared/policy/schema.ts";
import { Simulation } from "../../simulator/simulation.ts";
import { BusyCluster } from "../builders/busy-cluster.ts";
import { absolute, type Figure, quantile, relative, show } from "./figure.ts";

/** One namespace submits so many jobs within a minute, each with a typo of its own. */
function addFlood(cluster: BusyCluster, size: number, from: number) {
  for (let index = 0; index < size; index++) cluster.typo(from + (60 * index) / size, "flood");
  return cluster;
}

const flooded = (size: number) => addFlood(new BusyCluster(1), size, 1);

function queued(size: number) {
  const cluster = new BusyCluster(1);
  for (let index = 0; index < size; index++) {
    const at = 1 + (60 * index) / size;
    cluster.submit(at, undefined, { namespace: `team-${index % 10}` }).pod.unschedulable(at);
  }
  return cluster;
}

/** As the flood comes in, falls due and waits for its turns. */
const TIMES = [30, 150, 400, 700, 1100];

/** Each typo is in a namespace of its own. With a seed, sound jobs come too. */
async function delaysBeside(size: number, times: number[], seed?: number) {
  const cluster = new BusyCluster(seed ?? 1);
  if (seed) cluster.soundJobs(cluster.arrivals(60, 3600), 5);
  for (const after of times) cluster.typo(1800 + after, `other-${after}`);
  addFlood(cluster, size, 1800);
  return (await cluster.outcome(3600)).delays.slice(0, times.length);
}

export async function flood() {
  async function slowest(what: string, runs: [times: number[], seed?: number][]) {
    const [beside, without] = [[], []];
    for (const run of runs) {
      beside.push(...(await delaysBeside(500, ...run)));
      without.push(...(await delaysBeside(0, ...run)));
    }
    return {
      ...absolute(`${what}: slowest, with a median of ${show(quantile(beside, 0.5), "s")}`, Math.max(...beside), "s"),
      reference: `with no flood: ${show(Math.max(...without), "s")}`,
    };
  }
  return [
    await slowest(
      "another namespace's typo beside a flood of 500",
      TIMES.map((time) => [[time]]),
    ),
    await slowest("five namespaces' typos beside it, where no job starts", [[TIMES]]),
    await slowest(
      "the same among sound jobs",
      [1, 2, 3].map((seed) => [TIMES, seed]),
    ),
  ];
}

/** Replays half an hour. `onTraffic` is given what the function reads and writes. Resolves to seconds of CPU. */
async function replay(cluster: BusyCluster, onTraffic?: (body: unknown) => void) {
  const moments = cluster.until(1800);
  const simulation = new Simulation({ policy: policySchema.parse({}), enforce: true, onEvent() {} }, cluster.start);
  if (onTraffic) {
    const { get, list, write } = simulation.host.cluster;
    const seen = (body) => {
      onTraffic(body);
      return body;
    };
    Object.assign(simulation.host.cluster, {
      get: (target) => get(target).then(seen),
      list: (resource, query, parse) => list(resource, query, (object) => parse(seen(object))),
      write: (request) => write(seen(request)).then(seen),
    });
  }
  const before = process.cpuUsage();
  for (const { time, object, deleted } of moments) {
    await simulation.runUntil(time);
    if (object) simulation.apply(object, deleted);
  }
  const { user, system } = process.cpuUsage(before);
  return (user + system) / 1e6;
}

async function megabytes(cluster: BusyCluster) {
  let bytes = 0;
  await replay(cluster, (body) => (bytes += JSON.stringify(body ?? null).length));
  return bytes / 1e6;
}

export async function growth() {
  const figures: Figure[] = [];
  for (const [what, build] of Object.entries({ "waiting jobs": queued, "jobs of a flood": flooded })) {
    const [few, many] = [build(200), build(2000)];
    const [fewBytes, manyBytes] = [await megabytes(few), await megabytes(many)];
    const [fewCpu, manyCpu] = [await replay(few), await replay(many)];
    figures.push(
      relative(`read and written for 2,000 ${what}`, manyBytes, "MB", ["200", fewBytes], { atMost: 12 }),
      relative("CPU for them", manyCpu, "s", ["200", fewCpu]),
    );
  }
  return figures;
}
