import { latest } from "../../classifier/events.ts";
import { scrub } from "../../kubernetes/objects/privacy.ts";
import { ASK_ADMIN, kubectl, type Link, UNSCHEDULED } from "../link.ts";
import { type ObjectOf, resourceClaims } from "../sources.ts";
import { MAX_CLAIMS } from "./volume-claim.ts";

/** Dynamic Resource Allocation. The scheduler says "cannot allocate all claims", and not what the claims ask for. */
export const deviceClaim: Link = {
  causes: UNSCHEDULED,
  async follow({ pod }, reader) {
    const names = pod?.needs?.deviceClaims ?? [];
    // No claim is allocated while something else keeps the pod off every node.
    if (!pod || names.length === 0 || !/claim|device ?class|^$/i.test(pod.unschedulable ?? "")) return undefined;
    const events = await reader.eventsOf(pod.meta.uid);
    const failure = latest(events, ({ reason }) => reason === "FailedResourceClaimCreation");
    if (failure && names.includes(undefined))
      return {
        reason: `its ResourceClaim cannot be made: ${scrub(failure.message)}`,
        remedy: `Create the ResourceClaimTemplate in namespace ${reader.namespace}, or correct its name in the job.`,
      };
    for (const name of names.slice(0, MAX_CLAIMS)) {
      const claim = name && (await reader.get(resourceClaims, name));
      if (claim && !claim.status?.allocation)
        return {
          reason: `ResourceClaim ${name} is not allocated, and asks for ${scrub(describeRequests(claim))}`,
          remedy: `Wait for such devices to come free. If there are none, correct the claim, or ask a cluster administrator about the DRA driver. List them with: ${kubectl("get", "deviceclasses,resourceslices")}`,
        };
    }
    return undefined;
  },
};

function describeRequests({ spec }: ObjectOf<typeof resourceClaims>): string {
  const requests = (spec.devices?.requests ?? []).map((request) =>
    (request.firstAvailable ?? [request.exactly ?? request])
      .map(({ count, deviceClassName, selectors }) => {
        return `${count ?? 1} of device class ${deviceClassName}${selectors?.length ? " matching its selector" : ""}`;
      })
      .join(" or "),
  );
  return requests.join(", and ");
}

/** The claim is allocated, and the driver on the node cannot prepare the device. */
export const deviceDriver: Link = {
  causes: ["ContainerCreateFailed"],
  follow: ({ pod, message }) =>
    /prepare dynamic resources/.test(message)
      ? {
          remedy: `${ASK_ADMIN} to read the log of the DRA driver on node ${pod?.node}. A new pod may get another device.`,
        }
      : undefined,
};
