import { afterAll } from "vitest";
import { WORKLOADS } from "../../../shared/kubernetes/objects/kueue-workload.ts";
import { apply, hasKueue, kubectl } from "./admin.ts";

const { apiVersion } = WORKLOADS;

/** What Kueue insists on, in each kind's spec. */
export const KUEUE_SPECS = { rayjob: { shutdownAfterJobFinishes: true } };

export const holds = (workload, type) =>
  workload?.status?.conditions?.some((condition) => condition.type === type && condition.status === "True");

/** Queues for the jobs of a `liveSuite`. A queue is removed once the namespace's deletion has emptied it. */
export function kueueOf({ namespace, list }) {
  afterAll(async () => {
    const ours = `--selector=test.unstick.dev/of=${namespace}`;
    if (hasKueue) await kubectl("delete", "clusterqueues,resourceflavors", ours, "--wait=false");
  });
  return {
    /** A queue with room for this much CPU. Resolves to the labels that put a job in it. */
    async queue(name, nominalQuota) {
      const metadata = { name: `${namespace}-${name}`, labels: { "test.unstick.dev/of": namespace } };
      // Operators add containers with requests of their own.
      const resources = [
        { name: "cpu", nominalQuota },
        { name: "memory", nominalQuota: "10Gi" },
      ];
      const resourceGroups = [{ coveredResources: ["cpu", "memory"], flavors: [{ name: metadata.name, resources }] }];
      await apply(
        { apiVersion, kind: "ResourceFlavor", metadata },
        { apiVersion, kind: "ClusterQueue", metadata, spec: { namespaceSelector: {}, resourceGroups } },
        { apiVersion, kind: "LocalQueue", metadata: { namespace, name }, spec: { clusterQueue: metadata.name } },
      );
      return { "kueue.x-k8s.io/queue-name": name };
    },

    async workloadOf(job) {
      const { uid } = (await job.get()).metadata;
      return (await list(WORKLOADS)).find(({ metadata }) =>
        metadata.ownerReferences.some((owner) => owner.uid === uid),
      );
    },
  };
}
