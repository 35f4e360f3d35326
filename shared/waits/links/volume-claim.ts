import { latest } from "../../classifier/events.ts";
import { scrub } from "../../kubernetes/objects/privacy.ts";
import { type Answer, ASK_ADMIN, kubectl, type Link, remedyFor, UNSCHEDULED } from "../link.ts";
import type { Reader } from "../reader.ts";
import { type ObjectOf, volumeClaims } from "../sources.ts";

type Claim = ObjectOf<typeof volumeClaims>;

export const PROVISIONER = "volume.kubernetes.io/storage-provisioner";

/** Bounds the requests for a pod with very many volumes. */
export const MAX_CLAIMS = 5;

/** The scheduler says only that a claim is unbound. The claim's Events say why, and name its provisioner. */
export const volumeClaim: Link = {
  causes: UNSCHEDULED,
  async follow({ pod }, reader) {
    // While a volume is being provisioned for the pod's node, the scheduler says nothing.
    if (!/volume|claim|pvc|^$/i.test(pod?.unschedulable ?? "")) return undefined;
    const names = pod?.needs?.volumes.flatMap(({ claim }) => claim ?? []) ?? [];
    for (const name of names.slice(0, MAX_CLAIMS)) {
      const claim = await reader.get(volumeClaims, name);
      const answer = claim && (await describeUnbound(claim, reader));
      if (answer) return answer;
      if (claim?.status?.phase === "Pending" && /unbound immediate/.test(pod?.unschedulable ?? ""))
        return { reason: `${nameClaim(claim)} is Pending`, remedy: `See why: ${describeCommand(claim, reader)}` };
    }
    return undefined;
  },
};

const nameClaim = ({ metadata, spec }: Claim) =>
  `claim ${metadata.name}${spec?.storageClassName ? ` (storage class ${spec.storageClassName})` : ""}`;

const describeCommand = ({ metadata }: Claim, { namespace }: Reader) =>
  kubectl("describe", "pvc", metadata.name, "-n", namespace);

const RECREATE = `Create the claim again with a storageClassName from: ${kubectl("get", "storageclasses")}`;

const REMEDIES: [RegExp, string][] = [
  [/storageclass\S* "[^"]*" not found|no storage class is set/, RECREATE],
  [
    /access ?mode|volume capabilit|multi.?node/i,
    "Create the claim again with an access mode that its storage class supports.",
  ],
];

/** Undefined for a claim that is bound, that only waits for its pod to be scheduled, or of which nothing is known. */
export async function describeUnbound(claim: Claim, reader: Reader): Promise<Answer | undefined> {
  const { metadata, spec, status } = claim;
  if (status?.phase === "Lost")
    return {
      reason: `${nameClaim(claim)} has lost its volume ${spec?.volumeName}`,
      remedy: `${ASK_ADMIN} to restore the PersistentVolume, or create the claim again.`,
    };
  if (status?.phase === "Bound") return undefined;
  const events = await reader.eventsOf(metadata.uid);
  // The volume controller repeats its Normal Events every few seconds, so the provisioner's error is seldom the latest.
  const event =
    latest(events, ({ warning }) => warning) ?? latest(events, ({ reason }) => !reason.startsWith("WaitFor"));
  if (!event) return undefined;
  const provisioner = metadata.annotations?.[PROVISIONER] ?? /provisioner ['"]([^'"]+)/.exec(event.message)?.[1];
  const driver = provisioner ? `the provisioner ${scrub(provisioner, 100)}` : "the claim's provisioner";
  const otherwise =
    event.reason === "ExternalProvisioning"
      ? `${ASK_ADMIN} whether ${driver} is installed and runs: it has not answered.`
      : `${ASK_ADMIN} to look at ${driver}, and show them: ${describeCommand(claim, reader)}`;
  return {
    reason: `${nameClaim(claim)} is Pending: ${scrub(event.message)}`,
    remedy: remedyFor(REMEDIES, event.message) ?? otherwise,
  };
}
