import { rowOfIncident } from "../../cli/report/rows.ts";
import { summarize } from "../../cli/report/summary.ts";
import { parseIncident } from "../../shared/incident/incident.ts";
import { HOUR } from "../../shared/runtime/duration.ts";
import { batchJob } from "./controllers.ts";
import { NO_DRIVER } from "./fleet.ts";
import { Stream } from "./stream.ts";

const TEAMS = [
  "vision",
  "speech",
  "llm-pretraining",
  "vision",
  "ranking",
  "robotics",
  "llm-pretraining",
  "infra",
  "bio",
];
const TROUBLES = [
  (pod, from) => pod.waits(from, "CreateContainerConfigError", 'secret "hub" not found'),
  (pod, from, until) => pod.pullFails("registry.test/train:7: not found", { from, until }),
  (pod, from) => pod.waits(from, "CreateContainerError", NO_DRIVER),
  (pod, from) => pod.waits(from, "CreateContainerConfigError", 'configmap "settings" not found'),
  (pod, from, until) => pod.pullFails("429 Too Many Requests", { from, until }),
  (pod, from) => pod.waits(from, "InvalidImageName", "invalid reference format"),
  (pod, from) => pod.unschedulable(from),
];

/** Jobs of several teams get stuck, one every `apart` seconds. Every sixth recovers, and the rest are deleted in the end. */
export function stuckJobs(count: number, apart: number) {
  const stream = new Stream();
  for (let index = 0; index < count; index++) {
    const [at, team] = [1 + index * apart, TEAMS[(index * 7) % 11]];
    const options = { name: `train-${index}`, namespace: `ml-${index % 4}`, at, labels: team && { team } };
    const job = batchJob(stream, options);
    const trouble = index % TROUBLES.length;
    const node = trouble === TROUBLES.length - 1 ? undefined : `gpu-${index ** 2 % 47}`;
    const pod = job.pod({ at, node, gpus: [1, 8, 2, 8, 4][index % 5] });
    const recovers = index % 6 === 0;
    const until = at + 200 + (recovers ? (index * 53) % 900 : (index * 7919) % (4 * apart));
    TROUBLES[trouble](pod, at + 3, until);
    if (recovers) pod.runs(until);
    else {
      stream.emit(until, job.object, true);
      pod.deleted(until);
    }
  }
  return stream;
}

/** The report on a stream that is only observed. `edit` may change each incident's JSON. */
export async function observe(stream: Stream, until: number, policy = {}, edit = (json: string) => json) {
  const { incidents } = await stream.play({ until, enforce: false, policy: { publishLabels: ["team"], ...policy } });
  const rows = incidents.flatMap((one) => rowOfIncident(parseIncident(JSON.parse(edit(JSON.stringify(one))))) ?? []);
  return summarize(
    rows,
    { from: stream.start, to: stream.start + until * 1000, namespace: undefined },
    { assumeStuck: HOUR },
  );
}
