import { autoscalerWord } from "../../classifier/nodes/autoscalers.ts";
import { scrub } from "../../kubernetes/objects/privacy.ts";
import { type Answer, ASK_ADMIN, kubectl, type Link, remedyFor, UNSCHEDULED } from "../link.ts";
import type { Reader } from "../reader.ts";
import { nodeClaims } from "../sources.ts";

const REMEDIES: [RegExp, string][] = [
  [
    /in backoff|scale.?up failed|failed adding|offering|insufficient ?(instance)?capacity|out of resources|stockout/i,
    "The cloud has not supplied a node. Allow more instance types or zones, or ask a cluster administrator to check the cloud's quota and capacity.",
  ],
  [
    /max node group size|max total nodes|max cluster|limits? (for nodepool|have been exhausted)|exceeded quota/i,
    "The autoscaler is at its limit. Wait for other jobs to end, or ask a cluster administrator to raise the limit that it names.",
  ],
  [
    /triggered scale-up|should schedule on/i,
    `A node is on its way. If none joins within minutes, ask a cluster administrator why new nodes do not become ready.`,
  ],
];

/** cluster-autoscaler and Karpenter speak through Events on the pod. Karpenter's NodeClaim says why its node is late. */
export const autoscaler: Link = {
  causes: UNSCHEDULED,
  async follow({ tree, pod, message }, reader) {
    // The exporter watches these Events, so a long queue costs no list of them.
    const word = tree.autoscaler ?? autoscalerWord(tree.events?.get(pod?.meta.uid ?? "") ?? []);
    if (!word) return undefined;
    const says = scrub(word.message);
    const claimName = /nodeclaim\/([\w.-]+)/.exec(word.message)?.[1];
    return (
      (claimName && (await followNodeClaim(claimName, reader))) || {
        reason: message.includes(says) ? undefined : `the autoscaler says: ${says}`,
        remedy: remedyFor(REMEDIES, word.message),
      }
    );
  },
};

async function followNodeClaim(name: string, reader: Reader): Promise<Answer | undefined> {
  const conditions = (await reader.get(nodeClaims, name))?.status?.conditions ?? [];
  const [stopped] = ["Launched", "Registered", "Initialized"].flatMap((step) =>
    conditions.filter(({ type, status }) => type === step && status !== "True"),
  );
  return (
    stopped && {
      reason: `Karpenter's NodeClaim ${name} is not ${stopped.type}: ${scrub(stopped.message || (stopped.reason ?? ""))}`,
      remedy: `${ASK_ADMIN} to look at the new node. The job needs no change. See: ${kubectl("describe", "nodeclaims.karpenter.sh", name)}`,
    }
  );
}
