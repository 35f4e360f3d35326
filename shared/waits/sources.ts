// The objects that the links read. No schema here has a field for a command, an environment or a credential.

import * as z from "zod";
import { assignmentsSchema, WORKLOADS, WORKLOADS_V1BETA1 } from "../kubernetes/objects/kueue-workload.ts";
import { count, flag, metadataSchema, text } from "../kubernetes/objects/meta.ts";
import { podSpecSchema } from "../kubernetes/objects/placement.ts";
import { quantitiesSchema } from "../kubernetes/objects/quantity.ts";
import type { Resource } from "../kubernetes/objects/resource.ts";
import type { Source } from "./link.ts";

function source<T>(
  [newest, ...older]: [string, ...string[]],
  names: Omit<Resource, "apiVersion">,
  schema: z.ZodType<T>,
): Source<T> {
  return {
    versions: [{ apiVersion: newest, ...names }, ...older.map((apiVersion) => ({ apiVersion, ...names }))],
    schema,
  };
}

const metadata = metadataSchema;
const condition = z.object({ type: text, status: text, reason: text, message: text });
const conditions = z.array(condition).nullish();
const quantity = z.union([z.string(), z.number()]).nullish();

export type ObjectOf<S> = S extends Source<infer T> ? T : never;

const KUEUE: [string, string] = ["kueue.x-k8s.io/v1beta2", "kueue.x-k8s.io/v1beta1"];

const podSet = z.object({ count, template: z.object({ spec: podSpecSchema }).nullish().catch(undefined) });

/** With all that `kueueWorkloadSchema` has, since a recording keeps no more than this. */
const workloadSchema = z.object({
  metadata,
  spec: z.object({ queueName: text, active: flag, podSets: z.array(podSet).nullish() }),
  status: z
    .object({
      conditions: z.array(condition.extend({ lastTransitionTime: text })).nullish(),
      admission: z.object({ clusterQueue: text, podSetAssignments: assignmentsSchema }).nullish(),
      admissionChecks: z.array(z.object({ name: text, state: text, message: text })).nullish(),
      requeueState: z.object({ requeueAt: text }).nullish(),
      resourceRequests: z.array(z.object({ resources: quantitiesSchema })).nullish(),
      clusterName: text,
    })
    .nullish(),
});

export const workloads: Source<z.infer<typeof workloadSchema>> = {
  versions: [WORKLOADS, WORKLOADS_V1BETA1],
  schema: workloadSchema,
};

export const localQueues = source(
  KUEUE,
  { kind: "LocalQueue", plural: "localqueues" },
  z.object({ metadata, spec: z.object({ clusterQueue: text }), status: z.object({ conditions }).nullish() }),
);

const flavorsSchema = z
  .array(
    z.object({
      name: z.string(),
      resources: z.array(z.object({ name: z.string(), nominalQuota: quantity, total: quantity })),
    }),
  )
  .nullish();

export const clusterQueues = source(
  KUEUE,
  { kind: "ClusterQueue", plural: "clusterqueues", clusterScoped: true },
  z.object({
    metadata,
    spec: z.object({
      queueingStrategy: text,
      // v1beta2 renamed `cohort`.
      cohort: text,
      cohortName: text,
      resourceGroups: z.array(z.object({ flavors: flavorsSchema })).nullish(),
    }),
    status: z
      .object({ conditions, flavorsReservation: flavorsSchema, pendingWorkloads: count, reservingWorkloads: count })
      .nullish(),
  }),
);

const podGroupSchema = z.object({
  metadata,
  spec: z.object({ queue: text, minMember: count, minResources: quantitiesSchema }).nullish(),
  status: z.object({ phase: text, conditions }).nullish(),
});
const POD_GROUP = { kind: "PodGroup", plural: "podgroups" };

export const volcanoPodGroups = source(["scheduling.volcano.sh/v1beta1"], POD_GROUP, podGroupSchema);
export const coschedulerPodGroups = source(["scheduling.x-k8s.io/v1alpha1"], POD_GROUP, podGroupSchema);

export const volcanoQueues = source(
  ["scheduling.volcano.sh/v1beta1"],
  { kind: "Queue", plural: "queues", clusterScoped: true },
  z.object({
    metadata,
    spec: z.object({ capability: quantitiesSchema }).nullish(),
    status: z.object({ state: text, allocated: quantitiesSchema }).nullish(),
  }),
);

export const volumeClaims = source(
  ["v1"],
  { kind: "PersistentVolumeClaim", plural: "persistentvolumeclaims" },
  z.object({
    metadata,
    spec: z.object({ storageClassName: text, volumeName: text }).nullish(),
    status: z.object({ phase: text }).nullish(),
  }),
);

const deviceRequest = z.object({ deviceClassName: text, count, selectors: z.array(z.object({})).nullish() });

const DRA: [string, ...string[]] = ["resource.k8s.io/v1", "resource.k8s.io/v1beta2", "resource.k8s.io/v1beta1"];

export const resourceClaims = source(
  DRA,
  { kind: "ResourceClaim", plural: "resourceclaims" },
  z.object({
    metadata,
    spec: z.object({
      devices: z
        .object({
          // v1beta1 has no `exactly`: its fields stand in the request itself.
          requests: z
            .array(
              deviceRequest.extend({
                exactly: deviceRequest.nullish(),
                firstAvailable: z.array(deviceRequest).nullish(),
              }),
            )
            .nullish(),
        })
        .nullish(),
    }),
    status: z.object({ allocation: z.object({}).nullish() }).nullish(),
  }),
);

export const nodeClaims = source(
  ["karpenter.sh/v1"],
  { kind: "NodeClaim", plural: "nodeclaims", clusterScoped: true },
  z.object({ metadata, status: z.object({ conditions }).nullish() }),
);

/** Those that belong to one job, or to one of its pods. A recording keeps them. */
export const JOB_SOURCES: Source[] = [workloads, volcanoPodGroups, coschedulerPodGroups, volumeClaims, resourceClaims];

export const SOURCES: Source[] = [...JOB_SOURCES, localQueues, clusterQueues, volcanoQueues, nodeClaims];

const BY_TYPE = new Map(
  SOURCES.flatMap((source) =>
    source.versions.map((resource) => [`${resource.apiVersion} ${resource.kind}`, { source, resource }] as const),
  ),
);

export const sourceOf = ({ apiVersion, kind }: Pick<Resource, "apiVersion" | "kind">) =>
  BY_TYPE.get(`${apiVersion} ${kind}`);
