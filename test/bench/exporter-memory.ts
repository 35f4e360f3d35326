import { absolute, relative } from "./figure.ts";
import { NODE_COUNT } from "./gpu-node.ts";
import { ACTIVE_JOB, BARE, churn, IN_JOBS, IN_SERVICES, RUNNING_POD } from "./objects.ts";
import { CLI, launch, reference } from "./processes.ts";
import { startStandIn } from "./stand-in.ts";

const PODS = 150_000;
const SIZE = 10;

/** Lists a full cluster, and then, if asked, replaces every job of it in four quarters. */
async function exporter(size: number, churns: boolean, shape = IN_JOBS) {
  const jobs = PODS / size;
  const standIn = await startStandIn({ jobs, size, nodes: NODE_COUNT, shape });
  const client = launch([CLI, "exporter", `--queue-url=${standIn.url}/queue`], standIn.env);
  await standIn.watched();
  const quarters: number[] = [];
  for (let quarter = 0; churns && quarter < 4; quarter++) {
    let highest = 0;
    const sampler = setInterval(() => (highest = Math.max(highest, client.rss())), 100);
    await standIn.play(churn(jobs * (1 + quarter / 4), jobs * (1 + (quarter + 1) / 4), jobs, size, shape));
    clearInterval(sampler);
    quarters.push(highest);
  }
  const peak = client.peakRss();
  await client.stop();
  standIn.stop();
  return { peak, quarters };
}

/** It cannot list so many: one unpaged answer is longer than a string can be. So they come through its watch. */
async function baseline() {
  const standIn = await startStandIn();
  const client = launch(["--max-old-space-size=8000", await reference("baseline")], standIn.env);
  const steps = Array.from({ length: PODS }, (_, pod) => ({ stage: RUNNING_POD, job: Math.floor(pod / SIZE), pod }));
  await standIn.play([...Array.from({ length: PODS / SIZE }, (_, job) => ({ stage: ACTIVE_JOB, job })), ...steps]);
  const peak = client.peakRss();
  await client.stop();
  standIn.stop();
  return peak;
}

export async function exporterMemory() {
  const { peak, quarters } = await exporter(SIZE, true);
  const [first, , , last] = quarters;
  return [
    absolute("exporter's peak RSS, 150,000 pods in jobs of 10 on 5,000 nodes", peak, "MiB", { atMost: 275 }),
    relative("the same", peak, "MiB", ["baseline", await baseline()], { atMost: 1 / 5 }),
    relative("peak RSS in the last quarter of the churn", last, "MiB", ["first quarter", first], { atMost: 1.1 }),
    absolute("peak RSS, 150,000 jobs of one pod", (await exporter(1, false)).peak, "MiB"),
  ];
}

export async function podsMemory() {
  const { peak, quarters } = await exporter(SIZE, true, BARE);
  const [first, , , last] = quarters;
  return [
    absolute("exporter's peak RSS, 150,000 bare pods on 5,000 nodes", peak, "MiB"),
    relative("peak RSS in the last quarter of the churn", last, "MiB", ["first quarter", first]),
    absolute("peak RSS, 150,000 pods of services", (await exporter(SIZE, false, IN_SERVICES)).peak, "MiB"),
  ];
}
