import { expect, test } from "vitest";
import { createEvent } from "../../events/envelope.ts";
import { batchOf, handleBatch } from "../../functions/reconcile/handler.ts";
import { policySchema } from "../../shared/policy/schema.ts";
import { Simulation } from "../../simulator/simulation.ts";
import { batchJob, Scenario } from "../../simulator/testing/index.ts";
import { WITHOUT_REQUEUE } from "../builders/stream.ts";

test("an observer beside an enforcing installation does not put its verdict off", async () => {
  const scenario = new Scenario();
  const script = batchJob(scenario);
  script.pod().pullFails("manifest unknown");
  const { apiVersion, kind, metadata } = script.object;
  const job = { apiVersion, kind, namespace: metadata.namespace, name: metadata.name, uid: metadata.uid };
  const data = { cluster: "replay", job, suspects: [], gone: [], longestRunSeconds: 0 };

  const events = [];
  const options = {
    policy: policySchema.parse(WITHOUT_REQUEUE),
    enforce: true,
    onEvent: (event) => events.push(event),
  };
  const simulation = new Simulation(options, scenario.start);
  const observer = { ...simulation.host, installation: { ...simulation.host.installation, enforce: false } };
  for (const { time, object, deleted } of scenario.until(200)) {
    await simulation.runUntil(time);
    if (object) simulation.apply(object, deleted);
    await handleBatch(batchOf([createEvent("dev.unstick.pod.changed.v1", "id", time, data)]), observer);
  }
  expect(events.at(-1)).toMatchObject({ type: "dev.unstick.job.failed.v1", data: { failedBy: "unstick" } });
});
