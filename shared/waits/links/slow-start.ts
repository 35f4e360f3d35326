import { latest } from "../../classifier/events.ts";
import { hasStarted, isRunning } from "../../kubernetes/objects/pod-facts.ts";
import type { Volume } from "../../kubernetes/objects/pod-needs.ts";
import { scrub } from "../../kubernetes/objects/privacy.ts";
import { ASK_ADMIN, kubectl, type Link } from "../link.ts";
import type { Reader } from "../reader.ts";
import { volumeClaims } from "../sources.ts";
import { MAX_CLAIMS, PROVISIONER } from "./volume-claim.ts";

/** A pod that has a node and shows no error. The kubelet mounts volumes, makes the sandbox, pulls, and then starts. */
export const slowStart: Link = {
  causes: ["SlowStart"],
  async follow({ pod }, reader) {
    if (!pod) return undefined;
    const { name, uid } = pod.meta;
    const running = pod.containers.filter(isRunning);
    const busy = running.find(({ role }) => role === "init") ?? running.find(({ probing }) => probing);
    if (busy)
      return {
        remedy: `See what the container waits for: ${kubectl("logs", name, "-c", busy.name, "-n", reader.namespace)}`,
      };

    const events = await reader.eventsOf(uid);
    const pull = latest(events, ({ reason }) => reason === "Pulling" || reason === "Pulled");
    if (pull?.reason === "Pulling")
      return {
        remedy: `The kubelet is still pulling, and by default pulls one image at a time. Wait, or use a smaller image. If the pull never ends, ask a cluster administrator to check the route from node ${pod.node} to the registry.`,
      };

    const askAboutNode = `${ASK_ADMIN} to read the kubelet's log on node ${pod.node}`;
    const isPastMounts = pull !== undefined || pod.sandboxReadyAt !== undefined || pod.containers.some(hasStarted);
    const volumes = isPastMounts ? [] : (pod.needs?.volumes ?? []);
    if (volumes.length === 0) return { remedy: `${askAboutNode}: the kubelet or its container runtime has stalled.` };
    const names = await Promise.all(volumes.slice(0, MAX_CLAIMS).map((volume) => nameVolume(volume, reader)));
    const ownership = pod.needs?.changesOwnership
      ? "The pod's fsGroup makes the kubelet change the owner of every file first: set fsGroupChangePolicy: OnRootMismatch. If the volumes hold few files, check"
      : "A mount that hangs makes no Event. Check";
    return {
      reason: `the kubelet has not got past mounting the pod's volumes: ${scrub(names.join(", "))}`,
      remedy: `${ownership} that their storage can be reached. ${askAboutNode}, and that of the storage driver.`,
    };
  },
};

async function nameVolume({ name, type, claim }: Volume, reader: Reader): Promise<string> {
  if (!claim) return `${name} (${type})`;
  const object = await reader.get(volumeClaims, claim);
  const storage = object?.metadata.annotations?.[PROVISIONER] ?? object?.spec?.storageClassName;
  return `claim ${claim}${storage ? ` (${storage})` : ""}`;
}
