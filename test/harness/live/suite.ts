import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, vi } from "vitest";
import { isStale } from "../../../shared/kubernetes/api/cluster.ts";
import { INCIDENTS, PODS } from "../../../shared/kubernetes/objects/resource.ts";
import type { PolicyInput } from "../../../shared/policy/schema.ts";
import { hasFailed, JOB_LABEL, manifestOf, objectsOf, type Shape } from "../manifests.ts";
import { complaintsOf, eventsOf, installIncidentCrd, QUICK_POLICY, suiteFiles } from "../product.ts";
import { createAccount } from "../rbac.ts";
import { startUnstick, type Unstick } from "../unstick.ts";
import { api, apply, createNamespace, kubeconfigFor, kubectl } from "./admin.ts";
import { IMAGES } from "./settings.ts";

/** Long enough for an operator to have answered a change, if it is going to. */
export const settle = () => sleep(8000);

export const until = (probe) => vi.waitUntil(probe, { timeout: 300_000, interval: 1000 });

const isUp = ({ metadata, status }) =>
  !metadata.deletionTimestamp && status.containerStatuses?.every(({ state }) => state.running) === true;

export function patchPod({ metadata: { namespace, name } }, body: object) {
  const patching = api.write({ verb: "patch", target: { resource: PODS, namespace, name }, body });
  return patching.catch((error) => (isStale(error) ? undefined : Promise.reject(error)));
}

/** Lets pods through their gate, and gives the spoilt one these annotations. */
export function admit(pods, spoilt?, annotations?) {
  const admitting = pods
    .filter(({ spec }) => spec.schedulingGates)
    .map((pod) => {
      const { uid, resourceVersion } = pod.metadata;
      const metadata = { resourceVersion, ...(uid === spoilt?.metadata.uid && { annotations }) };
      return patchPod(pod, { metadata, spec: { schedulingGates: null } });
    });
  return Promise.all(admitting);
}

export const uidsOf = (pods) => pods.map(({ metadata }) => metadata.uid);

export function deletePod({ metadata: { namespace, name, uid } }, graceSeconds?: number) {
  return api.write({ verb: "delete", target: { resource: PODS, namespace, name }, uid, graceSeconds });
}

/** A namespace for one file's tests, where `unstick run --enforce` has the rights that it declares and no others. */
export function liveSuite(changes: PolicyInput = {}) {
  const namespace = `unstick-live-${randomBytes(3).toString("hex")}`;
  const policy = { ...QUICK_POLICY, ...changes };
  const file = suiteFiles();
  const kubeconfigWith = ({ token }) => file("kubeconfig", kubeconfigFor(token));
  const processes: Unstick[] = [];
  let kubeconfig: string;

  async function start() {
    const scope = ["--namespaces", namespace, "--home-namespace", namespace];
    const flags = ["--enforce", "--kubeconfig", kubeconfig, "--policy", file("policy.json", policy), ...scope];
    processes.push(startUnstick(["run", ...flags]));
    await processes.at(-1)?.waitForLog(/"watching"/);
  }

  beforeAll(async () => {
    await installIncidentCrd({ apply, kubectl });
    await createNamespace(namespace);
    const needed = { watch: true, mode: "enforce" as const, allowSpecEdits: policy.allowSpecEdits };
    ({ kubeconfig } = await createAccount({ apply, kubectl, kubeconfigWith }, namespace, "unstick", needed));
    await start();
  });

  afterAll(async () => {
    await processes.at(-1)?.stop();
    await kubectl("delete", "clusterroles,clusterrolebindings", `--selector=test.unstick.dev/of=${namespace}`);
    await kubectl("delete", "namespace", namespace, "--wait=false");
    expect(processes.flatMap(complaintsOf)).toEqual([]);
  });

  const list = (resource, labels = []) => api.list(resource, { namespace, labels }, (object) => object);

  // An event may be published twice, under one id.
  const published = () => [...new Map(processes.flatMap(eventsOf).map((event) => [event.id, event])).values()];

  function jobAt(id: string, name: string, workers = 1) {
    const { resource, pods: size } = manifestOf(id);
    const target = { resource, namespace, name };
    const get = () => api.get(target);
    const pods = () => list(PODS, [`${JOB_LABEL}=${name}`]);
    const livePods = async () => (await pods()).filter(({ status }) => !/Succeeded|Failed/.test(status.phase));
    const events = (type = "") =>
      published().filter((event) => event.data.job.name === name && event.type.includes(type));
    async function mustBeAlive() {
      const job = await get();
      if (hasFailed(job)) throw new Error(`${name} has failed: ${JSON.stringify(job.status)}`);
    }
    return {
      get,
      pods,
      livePods,
      events,
      /** Failures and replacements. */
      actions: () => events().filter(({ type }) => /failed|replaced/.test(type)),
      patch: (body: object) => api.write({ verb: "patch", target, body }),
      remove: async () => api.write({ verb: "delete", target, uid: (await get()).metadata.uid }),
      incident: async () => (await list(INCIDENTS)).find(({ spec }) => spec.job.name === name)?.status,

      /** Resolves to a live pod that passes the test. */
      pod: (test) => until(async () => (await livePods()).find(test)),

      /** Resolves to its pods once all of them run. `tend` is called with its pods at each look. */
      running: (tend = (_pods) => {}) =>
        until(async () => {
          const live = await livePods();
          await tend(live);
          await mustBeAlive();
          return live.length === size(workers) && live.every(isUp) && live;
        }),

      /** Resolves once unstick has published its failure, its status says so, and no pod of it is left alive. */
      async failed() {
        const { data } = await until(() => events("job.failed")[0]);
        await until(async () => hasFailed(await get()) && (await livePods()).length === 0);
        await settle();
        const job = await get();
        expect({ failed: hasFailed(job), pods: await livePods() }).toEqual({ failed: true, pods: [] });
        return { data, job };
      },
    };
  }

  return {
    namespace,
    list,
    jobAt,
    async submit(id: string, name: string, shape: Partial<Shape> = {}) {
      await apply(...objectsOf(id, namespace, name, { image: IMAGES.ok, ...shape }));
      return jobAt(id, name, shape.workers);
    },
    stop: async () => void (await processes.at(-1)?.stop()),
    async restart() {
      await processes.at(-1)?.stop();
      await start();
    },
  };
}
