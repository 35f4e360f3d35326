import { expect, it } from "vitest";
import { Exporter } from "../../exporter/exporter.ts";
import { kindOf } from "../../shared/kinds/registry.ts";
import { EVENTS, INCIDENTS, PODS } from "../../shared/kubernetes/objects/resource.ts";
import { policySchema } from "../../shared/policy/schema.ts";
import { DAY, MINUTE } from "../../shared/runtime/duration.ts";
import { isoOf } from "../../shared/runtime/instant.ts";
import { objectsOf } from "../harness/manifests.ts";

const START = Date.parse("2026-06-01T08:00:00Z");
const ref = (name, apiVersion = "batch/v1", kind = "Job") => ({ apiVersion, kind, namespace: "team", name, uid: name });

const jobSet = objectsOf("jobset", "team", "train", { image: "x" }).at(-1);
jobSet.metadata.uid = "train";
const cronJob = (annotations) => ({
  apiVersion: "batch/v1",
  kind: "CronJob",
  metadata: { namespace: "team", name: "train", uid: "train", annotations },
  spec: {},
});
const failedIncident = (job, minutesAgo) => ({
  metadata: { namespace: "team", name: job.name, uid: "incident" },
  spec: { job },
  status: { state: "Failed", checkedAt: isoOf(START - minutesAgo * MINUTE), nextCheckAt: isoOf(START + DAY) },
});

function isReported({ objects = [], incidents = [], policy = {}, reason = "BackoffLimitExceeded", minutesAgo = 10 }) {
  const exporter = new Exporter("test", policySchema.parse(policy), START);
  for (const object of objects) exporter.observe(kindOf(object).resource, object, false, START);
  for (const incident of incidents) exporter.observe(INCIDENTS, incident, false, START);
  exporter.beginList(PODS, undefined)(START);
  const metadata = { namespace: "team", name: "event", uid: "event" };
  const lastTimestamp = isoOf(START - minutesAgo * MINUTE);
  const event = { metadata, involvedObject: ref("train-worker-0"), type: "Warning", reason, lastTimestamp };
  exporter.observe(EVENTS, event, false, START);
  return exporter.takeDue(START + MINUTE, 100).some(({ data }) => data.failure?.reason === reason);
}

it.for([
  ["it stood alone", {}],
  ["it was a run of a CronJob", { objects: [cronJob({})] }],
  ["unstick last checked a job before it failed", { incidents: [failedIncident(ref("other"), 11)] }],
])("a deleted Job's failure is reported from its Event if %s", ([, situation]) => {
  expect(isReported(situation)).toBe(true);
});

it.for([
  ["the Event is no failure", { reason: "FailedCreate" }],
  ["it was published before", { incidents: [failedIncident(ref("train-worker-0"), 10)] }],
  ["it was a part of a JobSet", { objects: [jobSet] }],
  ["it was a part of a deleted JobSet", { incidents: [failedIncident(ref("train", jobSet.apiVersion, "JobSet"), 10)] }],
  ["its CronJob has opted out", { objects: [cronJob({ "unstick.dev/mode": "off" })] }],
  ["the policy turns its namespace off", { policy: { overrides: [{ match: { namespaces: ["team"] }, mode: "off" }] } }],
  ["the previous process was still running", { incidents: [failedIncident(ref("other"), 1)] }],
  ["this process was already watching", { minutesAgo: -0.5 }],
])("it is not if %s", ([, situation]) => {
  expect(isReported(situation)).toBe(false);
});
