import { setTimeout as sleep } from "node:timers/promises";
import { EVENTS, INCIDENTS, NODES, PODS } from "../../shared/kubernetes/objects/resource.ts";
import { MINUTE } from "../../shared/runtime/duration.ts";
import { nodeObject } from "../builders/fleet.ts";
import { inParallel, isFailed, JOBS, onControlPlane } from "./control-plane.ts";
import { absolute, relative } from "./figure.ts";
import { until } from "./processes.ts";

const COUNT = 2000;
const POLICY = {
  classes: { missing: { action: "fail", grace: "20s" } },
  causes: { Unschedulable: { reportAfter: "0s" }, NeverFits: { reportAfter: "0s" } },
};
/** The exporter asks for one more check of each job, five minutes after its last message. */
const SETTLING = 5.5 * MINUTE;
const WINDOW = 2 * MINUTE;

/** A Job whose pod the scheduler has turned down, with the Event that says so. */
async function enqueue(plane, namespace: string, name: string, gpus: number) {
  const { pods } = await plane.submit(namespace, name, 1, { "nvidia.com/gpu": `${gpus}` });
  const message = "0/1 nodes are available: 1 Insufficient nvidia.com/gpu.";
  const at = new Date().toISOString();
  const refusal = { type: "PodScheduled", status: "False", reason: "Unschedulable", message, lastTransitionTime: at };
  const { metadata } = await plane.setStatus(PODS, pods[0], { conditions: [refusal] });
  const involvedObject = { apiVersion: "v1", kind: "Pod", namespace, name: metadata.name, uid: metadata.uid };
  const event = { involvedObject, type: "Warning", reason: "FailedScheduling", message, lastTimestamp: at };
  const target = { resource: EVENTS, namespace, name };
  await plane.api.write({ verb: "create", target, body: { metadata: { name }, ...event } });
}

async function eventsReadFromEtcd({ cluster }) {
  const metrics = await cluster.kubectl("get", "--raw=/metrics");
  const [, count] = metrics.match(/^apiserver_storage_list_fetched_objects_total\{.*resource="events"\} (\S+)/m);
  return Number(count);
}

/** Starts unstick afresh, breaks a job, and resolves to the seconds until that is failed. */
async function brokenAfterRestart(plane, namespace: string, name: string, failed: Set<string>) {
  await plane.uninstall();
  await plane.install(namespace, POLICY);
  const { pods } = await plane.submit(namespace, name);
  await plane.stick(pods[0]);
  const start = performance.now();
  await until(() => failed.has(name));
  return (performance.now() - start) / 1000;
}

/** Half of the jobs wait for the one node's GPUs, and half ask for more than it has. */
export const queue = () =>
  onControlPlane(async (plane, namespace) => {
    const { metadata, status } = nodeObject("gpu");
    const node = { metadata: { name: metadata.name }, status };
    await plane.api.write({ verb: "create", target: { resource: NODES, name: metadata.name }, body: node });
    const [failed, reported] = [new Set<string>(), new Map()];
    await plane.watch(JOBS, namespace, (job) => isFailed(job) && failed.add(job.metadata.name));
    await plane.watch(INCIDENTS, namespace, ({ spec, status: { state, outbox, finding } }) => {
      if (state === "Stuck" && outbox.length === 0 && finding.class === "waiting")
        reported.set(spec.job.name, finding.cause);
    });
    const alone = await brokenAfterRestart(plane, namespace, "alone", failed);
    await plane.uninstall();

    await inParallel([...Array(COUNT).keys()], (index) =>
      enqueue(plane, namespace, `job-${index}`, index % 2 ? 1 : 16),
    );
    const eventsBefore = await eventsReadFromEtcd(plane);
    const requests = await plane.install(namespace, POLICY);
    await until(() => reported.size === COUNT);
    const untilReported = (await requests()).length;
    await sleep(SETTLING);
    const untilSettled = (await requests()).length;
    await sleep(WINDOW);
    const all = await requests();
    const events = (await eventsReadFromEtcd(plane)) - eventsBefore;
    const behind = await brokenAfterRestart(plane, namespace, "behind", failed);

    // An access review is a question, and stores nothing.
    const writes = all.slice(untilReported).filter(({ verb, uri }) => !/get|list/.test(verb) && !/reviews/.test(uri));
    const anHour = ((all.length - untilSettled) * 60 * MINUTE) / WINDOW / COUNT;
    return [
      absolute(
        "of 2,000 waiting jobs, fit no node",
        [...reported.values()].filter((is) => is === "NeverFits").length,
        "",
      ),
      absolute("requests for each, until it sleeps", untilSettled / COUNT, ""),
      absolute("requests for each in an hour after that", anHour, "", { atMost: 2 }),
      absolute("writes after all were reported", writes.length, "", { atMost: 0 }),
      absolute("Events read from etcd for each", events / COUNT, "", { atMost: 10 }),
      relative("a broken job behind them, after a restart", behind, "s", ["alone", alone]),
    ];
  });
