import { backOff } from "../../simulator/testing/pod-script.ts";
import { every, stamp } from "../../simulator/testing/scenario.ts";

export { FOREVER } from "../../simulator/testing/scenario.ts";

export const quick = (count, seconds = 2) => Array(count).fill(seconds);

export const IMAGE = "registry.example.com/team/train:v1";

export const notFound = (image = IMAGE) =>
  `rpc error: code = NotFound desc = failed to pull and unpack image "${image}": failed to resolve reference "${image}": ${image}: not found`;
export const UNAVAILABLE =
  "unexpected status from HEAD request to https://registry.example.com/v2/: 503 Service Unavailable";
export const DENIED = "unexpected status from HEAD request to https://registry.example.com/v2/: 401 Unauthorized";

/** containerd's way to begin an error about a pull, and about the look-up that is its first step. */
export const unpulled = (image, why, code = "Unknown") =>
  `rpc error: code = ${code} desc = failed to pull and unpack image "${image}": ${why}`;
export const unresolved = (image, why, code) => unpulled(image, `failed to resolve reference "${image}": ${why}`, code);

export const noAddress = (sandbox = "1".repeat(64)) =>
  `Failed to create pod sandbox: rpc error: code = Unknown desc = failed to setup network for sandbox "${sandbox}": plugin type="aws-cni" name="aws-cni" failed (add): add cmd: failed to assign an IP address to container`;

/** Its pull begins at `from`, and it runs at `until`. */
export const pullsThenRuns = (pod, from, until) => pod.pulls(from, until - 1).runs(until);

/** It has a node at once, and spends all the time until it runs on one pull. */
export const pullsSlowly = (pod, until) => pullsThenRuns(pod.waits(2), 3, until);

/** Its pulls fail so many times, and the kubelet's next try works and `takes` so many seconds. */
export function pullFailsThenWorks(pod, message, failures, { from = 4, takes = 23, detailed } = {}) {
  let next = from - 1;
  for (let tries = 0; tries < failures; tries++) next += backOff(tries) + 2;
  return pullsThenRuns(pod.pullFails(message, { from, until: next, detailed }), next, next + takes);
}

/** Its tries end at these times, each after it `takes` so many seconds, and with the error that `errorOf` its turn gives. */
export function pullsFailAt(stream, pod, times, errorOf, { takes = 1, container = "main", image = IMAGE } = {}) {
  for (const [turn, at] of times.entries()) {
    stream.event(pod.object, [at - takes], "Pulling", `Pulling image "${image}"`, { type: "Normal", container });
    stream.event(pod.object, [at], "Failed", `Failed to pull image "${image}": ${errorOf(turn)}`, { container });
    pod.waits(at, "ErrImagePull", errorOf(turn), container);
    pod.waits(at + 8, "ImagePullBackOff", `Back-off pulling image "${image}"`, container);
  }
  return pod;
}

/** When the kubelet's tries at a pull fail, if each fails at once. */
export const PULL_TRIES = [4, 16, 38, 80, 162, 324, 626, 928, 1230, 1532, 1834, 2136, 2438];

/** Its container cannot be created. The kubelet says so in its status, and in an Event every `step` seconds. */
export function cannotCreate(stream, pod, reason, message, { from = 4, until = stream.seconds, step = 120 } = {}) {
  stream.event(pod.object, every(step, from, until), "Failed", `Error: ${message}`, { container: "main" });
  return pod.waits(from, reason, message);
}

/** The runtime fails to start its container so many times. */
export const cannotStart = (pod, message, times, from = 3) =>
  pod.crashes(quick(times, 0), { from, reason: "StartError", exitCode: 128, message });

/** It is deleted while it runs, and killed two seconds later. */
export function killed(stream, pod, at, disruption) {
  const { running } = pod.object.status.containerStatuses[0]?.state ?? {};
  const ran = running ? (Date.parse(stamp(at + 2)) - Date.parse(running.startedAt)) / 1000 : 0;
  if (disruption) pod.condition(at, { type: "DisruptionTarget", status: "True", reason: disruption });
  pod
    .terminating(at)
    .exits(at + 2, 137, { ran, reason: running ? "Error" : "ContainerStatusUnknown", phase: "Failed" });
  stream.emit(at + 3, pod.object, true);
}

/** It runs from `at`, and passes its readiness probe only from `readyAt`. */
export function runsUnready(pod, at, readyAt) {
  const setReady =
    (ready) =>
    ({ status }) =>
      Object.assign(status.containerStatuses[0], { ready });
  return pod.runs(at).change(at, setReady(false)).change(readyAt, setReady(true));
}

/** Its node stops reporting, and five minutes later the pod is evicted, which no kubelet is there to confirm. */
export function losesNode(stream, pod, at) {
  stream.event(pod.object, [at], "NodeNotReady", "Node is not ready");
  return pod
    .condition(6, { type: "ContainersReady", status: "True" })
    .condition(at, { type: "Ready", status: "False" })
    .condition(at + 300, { type: "DisruptionTarget", status: "True", reason: "DeletionByTaintManager" })
    .terminating(at + 300);
}
