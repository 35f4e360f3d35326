import pLimit from "p-limit";
import { ListWatch } from "../../exporter/watch/list-watch.ts";
import { ApiCluster } from "../../shared/kubernetes/api/api-cluster.ts";
import { connectByKubeconfig } from "../../shared/kubernetes/api/kubeconfig.ts";
import { PODS } from "../../shared/kubernetes/objects/resource.ts";
import { silentLog } from "../../shared/runtime/log.ts";
import { startAws } from "../harness/aws.ts";
import { startCluster } from "../harness/cluster/start.ts";
import { crdsEstablished } from "../harness/crds.ts";
import { createAccount } from "../harness/rbac.ts";
import { ACTIVE_JOB, RUNNING_POD, UNPULLED_POD } from "./objects.ts";
import { CLI, launch, scratchFile, until } from "./processes.ts";

export const JOBS = { apiVersion: "batch/v1", kind: "Job", plural: "jobs" };

const sample = (stage) => JSON.parse(stage.json({ job: 0, pod: 0, version: 0, at: new Date().toISOString() }));

export const inParallel = <T>(items: T[], work: (item: T) => Promise<unknown>, width = 16) => {
  const limit = pLimit(width);
  return Promise.all(items.map((item) => limit(work, item)));
};

/** A real API server and etcd. With no kubelet, scheduler or controllers, pods cost nothing and we write their status. */
async function startControlPlane() {
  const cluster = await startCluster({ node: false, controllerManager: false });
  const api = new ApiCluster(connectByKubeconfig({ kubeconfig: cluster.kubeconfig }));
  const aws = await startAws({ visibilitySeconds: 60 });
  const crd = launch([CLI, "crd"]);
  await crd.exited;
  await cluster.apply(crd.output.stdout);
  await crdsEstablished(cluster);
  const watching = new AbortController();
  const processes: ReturnType<typeof launch>[] = [];

  const create = (resource, namespace: string, { metadata, spec }) =>
    api.write({ verb: "create", target: { resource, namespace, name: metadata.name }, body: { metadata, spec } });

  const setStatus = (resource, { metadata: { namespace, name } }, status: object) =>
    api.write({ verb: "patch", target: { resource, namespace, name }, subresource: "status", body: { status } });

  async function start(kubeconfig: string, args: string[], ready: string) {
    const host = launch([CLI, ...args, `--kubeconfig=${kubeconfig}`], aws.env);
    processes.push(host);
    await until(() => host.output.stderr.includes(ready));
  }

  const uninstall = () => Promise.all(processes.splice(0).map((host) => host.stop()));

  return {
    uninstall,
    cluster,
    api,
    aws,
    setStatus,
    run: (pod) => setStatus(PODS, pod, sample(RUNNING_POD).status),
    stick: (pod) => setStatus(PODS, pod, sample(UNPULLED_POD).status),

    /** A Job and its pods, which are on no node, so that they go as soon as they are deleted. */
    async submit(namespace: string, name: string, size = 1, limits = {}) {
      const { template } = sample(ACTIVE_JOB).spec;
      template.spec.containers[0].resources.limits = { ...template.spec.containers[0].resources.limits, ...limits };
      const spec = { parallelism: size, completions: size, template: { spec: template.spec } };
      const created = await create(JOBS, namespace, { metadata: { name }, spec });
      const job = await setStatus(JOBS, created, { active: size, startTime: new Date().toISOString() });
      const ownerReferences = [{ apiVersion: "batch/v1", kind: "Job", name, uid: job.metadata.uid, controller: true }];
      const pods = await inParallel([...Array(size).keys()], (index) =>
        create(PODS, namespace, {
          metadata: { name: `${name}-${index}`, labels: job.spec.template.metadata.labels, ownerReferences },
          spec: template.spec,
        }),
      );
      return { job, pods };
    },

    /** An enforcing worker and its exporter, around the SQS emulator. Resolves to the worker's later requests. */
    async install(namespace: string, policy: object) {
      const worker = await createAccount(cluster, namespace, "worker", { mode: "enforce" });
      const exporter = await createAccount(cluster, namespace, "exporter", { watch: true });
      const common = [`--queue-url=${aws.queue.url}`, `--policy=${scratchFile(policy)}`];
      const acting = [
        `--topic-arn=${aws.topicArn}`,
        `--enforce-namespaces=${namespace}`,
        `--home-namespace=${namespace}`,
      ];
      await start(worker.kubeconfig, ["worker", ...common, ...acting], '"working"');
      const before = (await cluster.auditedRequests(worker.user)).length;
      await start(exporter.kubeconfig, ["exporter", ...common, `--namespaces=${namespace}`], '"watching"');
      return async () => (await cluster.auditedRequests(worker.user)).slice(before);
    },

    async watch(resource, namespace: string, onChange: (object) => void) {
      const sink = { beginList: () => () => {}, observe: (_type, object) => onChange(object) };
      const options = { cluster: api, silenceMs: 120_000, log: silentLog };
      await new ListWatch(resource, { namespace }, sink, options, watching.signal).listed;
    },

    async stop() {
      watching.abort();
      await uninstall();
      api.transport.close();
      await Promise.all([aws.stop(), cluster.stop()]);
    },
  };
}

export async function onControlPlane<T>(measure: (plane, namespace: string) => Promise<T>) {
  const plane = await startControlPlane();
  try {
    return await measure(plane, await plane.cluster.namespace("bench"));
  } finally {
    await plane.stop();
  }
}

export const isFailed = (job) => job.status.conditions?.some(({ type }) => type === "FailureTarget");
