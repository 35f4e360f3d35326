import { setTimeout as sleep } from "node:timers/promises";
import { EVENTS, INCIDENTS, PODS } from "../../shared/kubernetes/objects/resource.ts";
import { inParallel, JOBS, onControlPlane } from "./control-plane.ts";
import { absolute, relative } from "./figure.ts";

const COUNT = 1000;
/** As many jobs at a time as the worker takes by default. */
const WIDTH = 100;

async function doomedJobs(plane, namespace: string) {
  return inParallel([...Array(COUNT).keys()], async (index) => {
    const { job, pods } = await plane.submit(namespace, `job-${index}`);
    return { job, pod: await plane.stick(pods[0]) };
  });
}

/** Makes for each job the writes that unstick made for one, with the bodies that it left behind, and reads nothing. */
async function bareClient({ api }, doomed, writes, left) {
  await inParallel(
    doomed,
    async ({ job, pod }) => {
      const { namespace, name, resourceVersion } = job.metadata;
      let stored = {};
      for (const [step, { verb, resource }] of writes.entries()) {
        if (resource === "jobincidents") {
          const metadata = { name, labels: left.incident.metadata.labels, resourceVersion: stored.resourceVersion };
          const body = { ...left.incident, metadata, status: { ...left.incident.status, episode: step } };
          stored = (await api.write({ verb, target: { resource: INCIDENTS, namespace, name }, body })).metadata;
        } else if (resource === "events") {
          const metadata = { name: `${name}.${step}` };
          const body = { ...left.event, metadata, involvedObject: { ...left.event.involvedObject, namespace } };
          await api.write({ verb, target: { resource: EVENTS, namespace, ...metadata }, body });
        } else if (resource === "jobs") {
          const body = { metadata: { resourceVersion }, status: { conditions: left.job.status.conditions } };
          await api.write({ verb, target: { resource: JOBS, namespace, name }, subresource: "status", body });
        } else {
          const target = { resource: PODS, namespace, name: pod.metadata.name };
          await api.write({ verb, target, uid: pod.metadata.uid });
        }
      }
    },
    WIDTH,
  );
}

/** A sweep in one namespace, with no grace: from first sight until every job is failed, freed and published. */
const unstick = () =>
  onControlPlane(async (plane, namespace) => {
    await doomedJobs(plane, namespace);
    const policy = { classes: { missing: { action: "fail", grace: "0s" } }, budget: { jobs: "unlimited" } };
    const failures = await plane.aws.subscribe("failures", { type: ["dev.unstick.job.failed.v1"] });
    const requests = await plane.install(namespace, policy);
    const start = performance.now();
    for (const done = new Set(); done.size < COUNT; await sleep(200)) {
      for (const { Body } of await plane.aws.drain(failures.url)) done.add(JSON.parse(Body).id);
    }
    const rate = rateSince(start);
    // The last jobs have one more write to make.
    await sleep(1000);
    await plane.uninstall();

    const first = (resource) => plane.api.list(resource, { namespace, limit: 1 }, (object) => object);
    const [[incident], [event], [job]] = await Promise.all([INCIDENTS, EVENTS, JOBS].map(first));
    return { rate, requests: await requests(), left: { incident, event, job } };
  });

const rateSince = (start: number) => COUNT / ((performance.now() - start) / 1000);

export async function sweep() {
  const { rate, requests, left } = await unstick();
  const writes = writesOfOneJob(requests);
  // On an API server of its own, which is as fresh as the other was.
  const bare = await onControlPlane(async (plane, namespace) => {
    const doomed = await doomedJobs(plane, namespace);
    const start = performance.now();
    await bareClient(plane, doomed, writes, left);
    return rateSince(start);
  });
  return [
    relative("jobs failed per second, of 1,000 at once", rate, "", ["bare client", bare]),
    absolute("writes for each", writes.length, ""),
    absolute("reads for each", requests.filter(({ verb }) => /get|list/.test(verb)).length / COUNT, ""),
  ];
}

/** Rounded down, so that the bare client never does more than unstick did. */
function writesOfOneJob(requests) {
  const order = ["create jobincidents", "create events", "patch jobs", "delete pods", "update jobincidents"];
  return order.flatMap((write) => {
    const [verb, resource] = write.split(" ");
    const made = requests.filter(
      (request) => request.verb === verb && request.resource === resource && request.code < 300,
    );
    return Array(Math.floor(made.length / COUNT)).fill({ verb, resource });
  });
}
