import { cpus, totalmem } from "node:os";
import { parseArgs } from "node:util";
import * as z from "zod";
import { cost } from "./cost.ts";
import { outage, typos } from "./crowd.ts";
import { exporterCpu, podsCpu } from "./exporter-cpu.ts";
import { exporterMemory, podsMemory } from "./exporter-memory.ts";
import { fleet } from "./fleet/fleet.ts";
import { flood, growth } from "./flood.ts";
import { hangs } from "./hangs.ts";
import { queue } from "./queue.ts";
import { replay } from "./replay.ts";
import { requeue } from "./requeue.ts";
import { commandStartUp, lambdaStartUp } from "./start-up.ts";
import { sweep } from "./sweep.ts";
import { largeJob, latency } from "./verdicts.ts";

process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = "true";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { days: { type: "string" }, seed: { type: "string" } },
});
const whole = z.coerce.number().int().positive();
const scenario = z.object({ days: whole.max(220).optional(), seed: whole.optional() }).safeParse(values);
if (!scenario.success) {
  console.error(z.prettifyError(scenario.error));
  process.exit(2);
}

const BENCHMARKS = {
  cpu: exporterCpu,
  memory: exporterMemory,
  "pods-cpu": podsCpu,
  "pods-memory": podsMemory,
  latency,
  large: largeJob,
  sweep,
  typos,
  outage,
  flood,
  growth,
  queue,
  requeue,
  hangs,
  lambda: lambdaStartUp,
  replay,
  cli: commandStartUp,
  cost,
  fleet: () => fleet(scenario.data),
};

const names = positionals.length > 0 ? positionals : Object.keys(BENCHMARKS);
const unknown = names.find((name) => !(name in BENCHMARKS));
if (unknown) {
  console.error(`There is no benchmark "${unknown}". Choose from: ${Object.keys(BENCHMARKS).join(", ")}.`);
  process.exit(2);
}

const memory = Math.round(totalmem() / 2 ** 30);
console.log(`${cpus().length} cores of ${cpus()[0].model}, ${memory} GiB, Node ${process.version}\n`);
console.log("| Benchmark | What | Measured | Reference | Target |\n|---|---|---|---|---|");
for (const name of names) {
  for (const { what, measured, reference = "", target = "", met } of await BENCHMARKS[name]()) {
    console.log(`| ${name} | ${what} | ${measured} | ${reference} | ${target}${met === false ? ", MISSED" : ""} |`);
    if (met === false) process.exitCode = 1;
  }
}
