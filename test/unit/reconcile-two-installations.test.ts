import { expect, test } from "vitest";
import { createEvent } from "../../events/envelope.ts";
import { Exporter } from "../../exporter/exporter.ts";
import { batchOf, handleBatch } from "../../functions/reconcile/handler.ts";
import { INCIDENTS, NODE_INCIDENTS } from "../../shared/kubernetes/objects/resource.ts";
import { policySchema } from "../../shared/policy/schema.ts";
import { Simulation } from "../../simulator/simulation.ts";
import { batchJob, Scenario } from "../../simulator/testing/index.ts";
import { WITHOUT_REQUEUE } from "../builders/stream.ts";
import { caseLines } from "../replay/rerecord.ts";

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

test.for([
  ["secret-missing", INCIDENTS],
  ["nodes/gpu-runtime-black-hole", NODE_INCIDENTS],
])("an installation publishes, once, what a process without routes only printed: %s", async ([name, resource]) => {
  const printed = [];
  const print = (event) => "job" in event.data === (resource === INCIDENTS) && printed.push(event);
  const lines = caseLines(name);
  const policy = policySchema.parse({});
  const plain = new Simulation(
    { policy, enforce: false, onEvent: print, onNodeEvent: print },
    Date.parse(lines[0].time),
  );
  plain.host.onlyPrints = true;
  for (const { time, type, object } of lines) {
    await plain.runUntil(Date.parse(time));
    if (printed.length > 0) break;
    if (type !== "BOOKMARK") plain.apply(object, type === "DELETED");
  }
  expect(printed).not.toEqual([]);

  const published = [];
  const publisher = { publish: async (events) => published.push(...events) };
  const installation = { ...plain.host.installation, cluster: "prod" };
  const host = { ...plain.host, installation, onlyPrints: false, publisher, nodePublisher: publisher };
  for (const _restart of [1, 2]) {
    // Started long before, so that it has no other reason to check the incident at once.
    const exporter = new Exporter("prod", policy, 0, true);
    for (const incident of plain.cluster.table(resource).select({}))
      exporter.observe(resource, incident, false, plain.now);
    await handleBatch(batchOf(exporter.takeDue(plain.now + 1000, 100)), host);
  }
  expect(published.map(({ id, source }) => [id, source])).toEqual(printed.map(({ id }) => [id, "/unstick/prod"]));
});

test("a process that only prints leaves alone a job that an observing installation follows", async () => {
  const scenario = new Scenario();
  const script = batchJob(scenario);
  script.pod().pullFails("manifest unknown");
  const simulation = new Simulation({ policy: policySchema.parse({}), enforce: false, onEvent() {} }, scenario.start);
  for (const { time, object, deleted } of scenario.until(20)) {
    await simulation.runUntil(time);
    if (object) simulation.apply(object, deleted);
  }
  const [before] = simulation.cluster.table(INCIDENTS).select({});
  const data = { cluster: "replay", job: before.spec.job, suspects: [], gone: [], longestRunSeconds: 0 };
  const message = createEvent("dev.unstick.job.due.v1", "id", simulation.now, data);
  await handleBatch(batchOf([message]), { ...simulation.host, onlyPrints: true });
  expect(simulation.cluster.table(INCIDENTS).select({})).toEqual([before]);
});
