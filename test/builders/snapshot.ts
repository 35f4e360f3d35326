// Objects as the classifier sees them, for tests that call it directly. Times are seconds from START.

import { batchJob } from "../../shared/kinds/batch-job.ts";
import { parseWholePod } from "../../shared/kubernetes/objects/placement.ts";

const START = Date.parse("2026-06-01T08:00:00Z");
export const at = (seconds) => START + seconds * 1000;
export const stamp = (seconds) => new Date(at(seconds)).toISOString();

export const waiting = (reason, message = "") => ({ state: { waiting: { reason, message } } });
export const running = (since = 0) => ({ state: { running: { startedAt: stamp(since) } } });
export const exited = (exitCode, from = 0, until = 1, reason = "Error") => ({
  state: { terminated: { exitCode, reason, startedAt: stamp(from), finishedAt: stamp(until) } },
});
export const crashed = (restartCount, now = waiting("CrashLoopBackOff")) => ({
  ...now,
  restartCount,
  lastState: exited(1).state,
});

/** A pod with one container in the given status. Its UID is its name, and it has a node to itself. */
export function pod(name, container, { metadata = {}, spec = {}, status = {} } = {}) {
  return parseWholePod({
    metadata: { name, uid: name, namespace: "team", resourceVersion: "1", creationTimestamp: stamp(0), ...metadata },
    spec: {
      nodeName: `node-${name}`,
      restartPolicy: "OnFailure",
      containers: [{ name: "main", image: "trainer:1" }],
      ...spec,
    },
    status: {
      phase: container.state.running || container.lastState ? "Running" : "Pending",
      containerStatuses: [{ name: "main", ...container }],
      ...status,
    },
  });
}

export const event = (reason, seconds, message = "") => ({
  reason,
  message,
  warning: reason.startsWith("Failed"),
  firstAt: at(seconds),
  lastAt: at(seconds),
});

/** A batch Job that needs all of its pods. `events` are by pod. Each pod's have been read, unless they are null. */
export function snapshot({ pods, annotations = {}, spec = {}, events = {}, nodes = {} }) {
  const job = batchJob.parse({
    metadata: { name: "train", namespace: "team", uid: "job", annotations },
    spec: { parallelism: pods.length, completions: pods.length, backoffLimit: 100, ...spec },
  });
  const read = events ? pods.map(({ meta }) => [meta.uid, events[meta.uid] ?? []]) : [];
  const workload = { job, parents: [], parts: [], pods, child: undefined };
  return { ...workload, events: new Map(read), nodes: new Map(Object.entries(nodes)) };
}
