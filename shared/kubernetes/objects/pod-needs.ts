import * as z from "zod";
import { count, text } from "./meta.ts";
import type { RawPod } from "./pod-schema.ts";

const present = z.object({}).nullish();

/** Of a volume, only its type and its claim or driver are read: no server, path or option. */
const volumeSchema = z.object({
  name: z.string(),
  persistentVolumeClaim: z.object({ claimName: text }).nullish(),
  ephemeral: present,
  csi: z.object({ driver: text }).nullish(),
  nfs: present,
  iscsi: present,
  cephfs: present,
  flexVolume: present,
});

/** The fields of a pod's spec that say what else it waits for. */
export const needsFields = {
  schedulerName: text,
  volumes: z.array(volumeSchema).nullish(),
  securityContext: z.object({ fsGroup: count, fsGroupChangePolicy: text }).nullish(),
};

export const DEFAULT_SCHEDULER = "default-scheduler";

export interface Volume {
  name: string;
  type: string;
  claim?: string | undefined;
}

export interface PodNeeds {
  scheduler: string;
  /** Those that come from outside the node, and so can be slow. */
  volumes: Volume[];
  /** The kubelet changes the owner of every file in its volumes before it starts the pod. */
  changesOwnership: boolean;
  /** The name of each ResourceClaim. Undefined for one that has not been made from its template yet. */
  deviceClaims: (string | undefined)[];
}

export function needsOf({
  metadata,
  spec,
  status,
}: RawPod & { spec: z.infer<z.ZodObject<typeof needsFields>> }): PodNeeds {
  const { fsGroup, fsGroupChangePolicy } = spec.securityContext ?? {};
  const made = (claim: string) => status?.resourceClaimStatuses?.find(({ name }) => name === claim)?.resourceClaimName;
  return {
    scheduler: spec.schedulerName || DEFAULT_SCHEDULER,
    volumes: spec.volumes?.flatMap((volume) => volumeOf(volume, metadata.name)) ?? [],
    changesOwnership: typeof fsGroup === "number" && fsGroupChangePolicy !== "OnRootMismatch",
    deviceClaims:
      spec.resourceClaims?.map(({ name, resourceClaimName }) => resourceClaimName ?? made(name) ?? undefined) ?? [],
  };
}

function volumeOf({ name, ...sources }: z.infer<typeof volumeSchema>, podName: string): Volume[] {
  const [type] = Object.entries(sources).find(([, source]) => source) ?? [];
  const claim = sources.ephemeral ? `${podName}-${name}` : sources.persistentVolumeClaim?.claimName;
  return type ? [{ name, type: sources.csi?.driver ?? type, claim: claim ?? undefined }] : [];
}
