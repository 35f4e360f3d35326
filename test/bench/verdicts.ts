import { setTimeout as sleep } from "node:timers/promises";
import { INCIDENTS } from "../../shared/kubernetes/objects/resource.ts";
import { inParallel, isFailed, JOBS, onControlPlane } from "./control-plane.ts";
import { absolute, quantile } from "./figure.ts";
import { until } from "./processes.ts";

/** The worker looks at its CRD, rights and namespace on a timer, whatever the jobs do. */
const checksInstallation = ({ resource }) => [undefined, "selfsubjectaccessreviews", "namespaces"].includes(resource);

/** From the time in an incident's plan to the watch notification of the job's new status. */
export const latency = () =>
  onControlPlane(async (plane, namespace) => {
    const jobs = await inParallel([...Array(200).keys()], (index) => plane.submit(namespace, `job-${index}`));
    const requests = await plane.install(namespace, {
      classes: { missing: { action: "fail", grace: "8s" } },
      budget: { jobs: 1000 },
    });

    const healthy = await inParallel([...Array(100).keys()], (index) => plane.submit(namespace, `ok-${index}`, 4));
    await inParallel(
      healthy.flatMap(({ pods }) => pods),
      plane.run,
    );
    await sleep(20_000);
    const whileHealthy = await requests();
    const checks = whileHealthy.filter(checksInstallation).length;

    const [due, written] = [new Map(), new Map()];
    await plane.watch(INCIDENTS, namespace, ({ spec: { job }, status: { plan } }) => {
      if (plan?.at && !due.has(job.name)) due.set(job.name, Date.parse(plan.at));
    });
    await plane.watch(JOBS, namespace, (job) => {
      if (isFailed(job) && !written.has(job.metadata.name)) written.set(job.metadata.name, Date.now());
    });
    for (const { pods } of jobs) await Promise.all([plane.stick(pods[0]), sleep(330)]);
    await until(() => written.size === jobs.length);
    const delays = [...written].map(([name, at]) => at - due.get(name));
    return [
      absolute("API requests by the function as 100 healthy jobs start", whileHealthy.length - checks, "", {
        atMost: 0,
      }),
      absolute("meanwhile, by the worker to check its installation", checks, ""),
      absolute("from a due deadline to the status, median of 200", quantile(delays, 0.5), "ms"),
      absolute("the same, p99", quantile(delays, 0.99), "ms", { atMost: 1000 }),
    ];
  });

/** With the default graces, and no requeue before the failure. */
export const largeJob = () =>
  onControlPlane(async (plane, namespace) => {
    const { pods } = await plane.submit(namespace, "large", 5000);
    const requests = await plane.install(namespace, { requeue: { enabled: false } });
    let largest = 0;
    let state = "";
    await plane.watch(INCIDENTS, namespace, (incident) => {
      const { status } = incident;
      largest = Math.max(largest, Buffer.byteLength(JSON.stringify(incident)));
      state = status.outbox.length === 0 ? status.state : "";
    });
    await inParallel(pods, plane.stick);
    await until(() => state === "Failed");

    const all = await requests();
    const untilVerdict = all.slice(
      0,
      all.findIndex(({ verb, resource }) => verb === "patch" && resource === "jobs"),
    );
    const listings = untilVerdict.filter(
      ({ verb, resource, uri }) => verb === "list" && resource === "pods" && !uri.includes("continue="),
    );
    const events = await plane.aws.drain(plane.aws.subscriber.url);
    return [
      absolute("listings of 5,000 bad pods until the verdict", listings.length, "", { atMost: 10 }),
      absolute("largest incident", largest / 1000, "KB", { atMost: 64 }),
      absolute("largest event", Math.max(...events.map(({ Body }) => Body.length)) / 1000, "KB", { atMost: 64 }),
    ];
  });
