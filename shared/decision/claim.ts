import { createEvent } from "../../events/envelope.ts";
import type { Finding } from "../classifier/finding.ts";
import type { Status } from "../incident/schema.ts";
import type { Pod } from "../kubernetes/objects/pod.ts";
import { MINUTE } from "../runtime/duration.ts";
import type { Inputs, JobInputs } from "./inputs.ts";
import { eventData, publish, record } from "./journal.ts";

/** A check that was frozen, or has crawled, for this long writes nothing more. */
export const CHECK_TIMEOUT = 2 * MINUTE;

/** After this long, the check that began an action has ended, and its request cannot still be under way. */
export const CLAIM_TIMEOUT = CHECK_TIMEOUT + MINUTE;

/** The note that a pod is about to be deleted, by which the deletion is counted and published exactly once. */
export function claimOn(pod: Pod, finding: Finding, status: Status, inputs: JobInputs): Status["claim"] {
  const { snapshot, now } = inputs;
  const { name, uid, version } = pod.meta;
  const { replica } = snapshot.job.kind.replicaOf(pod);
  const replacements = status.memory.replacements.filter((earlier) => earlier.replica === replica).length + 1;
  const data = { ...eventData(finding, status, inputs), replacements };
  const event = createEvent("dev.unstick.pod.replaced.v1", `${uid}.replaced`, now, data);
  return { replacement: { uid, name, replica, node: pod.node, at: now }, version, event };
}

/** Learns from the job's pods what became of a claim: the deletion happened, can no longer happen, or still may. */
export function settleClaim(status: Status, pods: Pod[], { now }: Inputs): Status {
  if (!status.claim) return status;
  const { replacement, version, event } = status.claim;
  const meta = pods.find((pod) => pod.meta.uid === replacement.uid)?.meta;
  if (meta?.version === version && now - replacement.at < CLAIM_TIMEOUT) return status;
  if (meta && (meta.deletedAt === undefined || meta.version === version)) return { ...status, claim: undefined };
  const memory = { ...status.memory, replacements: [...status.memory.replacements, replacement] };
  const counted = publish({ ...status, claim: undefined, memory }, event);
  const note = `pod ${replacement.name} on node ${replacement.node ?? "none"}`;
  return status.finding ? record(counted, "replaced", status.finding, note) : counted;
}
