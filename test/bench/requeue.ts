import { policySchema } from "../../shared/policy/schema.ts";
import { HOUR } from "../../shared/runtime/duration.ts";
import { Simulation } from "../../simulator/simulation.ts";
import { batchJob } from "../builders/controllers.ts";
import { UNAVAILABLE } from "../builders/kubelet.ts";
import { Stream } from "../builders/stream.ts";
import { absolute } from "./figure.ts";

/** The API requests for a Job whose registry stays away, in three hours after its wait has stopped growing. */
export async function requeue() {
  const stream = new Stream();
  batchJob(stream).pod().pullFails(UNAVAILABLE, { detailed: true });
  const moments = stream.until(5 * 3600);
  const start = moments[0].time;
  const simulation = new Simulation({ policy: policySchema.parse({}), enforce: true, onEvent() {} }, start);
  const { cluster, now } = simulation.host;
  let requests = 0;
  for (const verb of ["get", "list", "write"]) {
    const request = cluster[verb];
    cluster[verb] = (...args) => {
      if (now() >= start + 2 * HOUR) requests++;
      return request(...args);
    };
  }
  for (const { time, object, deleted } of moments) {
    await simulation.runUntil(time);
    if (object) simulation.apply(object, deleted);
  }
  await simulation.runUntil(start + 5 * HOUR);
  return [absolute("API requests an hour for a requeued job", requests / 3, "", { atMost: 60 })];
}
