import * as z from "zod";
import type { Node } from "../../kubernetes/objects/node.ts";
import type { JobAnnotations } from "../../policy/annotations.ts";
import { MINUTE, SECOND } from "../../runtime/duration.ts";
import { instant } from "../../runtime/instant.ts";

/** What has blocked actions on the job. It lives in the job's incident. */
export const blockerHistorySchema = z.object({
  hold: z.object({ value: z.string(), seenAt: instant }).optional(),
  outageSince: instant.optional(),
  outageLiftedAt: instant.optional(),
  /** Until when the job waits for a similar one to start. */
  firstOfManyUntil: instant.optional(),
  paused: z.boolean().optional(),
  /** When unstick became able to act again: after observing, or a pause. */
  confirmFrom: instant.optional(),
  /** The last moment at which the job's statuses may have been out of date. */
  outOfTouchAt: instant.optional(),
  /** A heartbeat of the culprit's node that was overdue, by the node's clock and by ours. */
  lateHeartbeat: z.object({ node: z.string(), renewedAt: instant, seenAt: instant }).optional(),
});
export type BlockerHistory = z.infer<typeof blockerHistorySchema>;

/** Longer than a queue takes to deliver, or a kubelet to miss two heartbeats. */
export const RECENT = 30 * SECOND;

/** What has been read of the cluster for a job that has a plan. */
export interface ClusterFacts {
  hold: JobAnnotations["hold"];
  maxHold: number | undefined;
  patience: number;
  /** The job has been requeued before, or its own controller is about to fail it. */
  cannotWait: boolean;
  paused: boolean;
  /** Without the Lease, neither a pause nor the budget can be known. */
  controlIsUnreadable: boolean;
  resumedAt: number | undefined;
  /** When the outage began that this job is part of. */
  outageSince: number | undefined;
  similarJobsStart: boolean;
  maxOutageHold: number;
  /** Set while the job may be the first victim of an outage. */
  firstOfManyUntil: number | undefined;
  messageIsOld: boolean;
  hangIsUnconfirmed: boolean;
  /** The culprit's node, once the plan is due. */
  kubelet: { name: string; node: Node | undefined; renewedAt: number | undefined } | undefined;
}

/** What the cluster's blockers work from. */
export interface Conditions extends ClusterFacts {
  history: BlockerHistory;
  nodeIsSilent: boolean;
  now: number;
}

/** Adds this check to the history. `since` is when the job's problem began. */
export function conditionsOf(earlier: BlockerHistory, facts: ClusterFacts, since: number, now: number): Conditions {
  const { hold, paused, resumedAt = 0, maxOutageHold } = facts;
  const outageSince = facts.outageSince && Math.min(facts.outageSince, earlier.outageSince ?? now);
  const inOutage = outageSince !== undefined && now < outageSince + maxOutageHold;
  const { silent, backAt, lateHeartbeat } = trackKubelet(earlier, facts.kubelet, since, now);
  const history: BlockerHistory = {
    hold: hold && { value: hold.value, seenAt: earlier.hold?.value === hold.value ? earlier.hold.seenAt : now },
    outageSince: inOutage ? outageSince : undefined,
    outageLiftedAt: !inOutage && earlier.outageSince !== undefined ? now : earlier.outageLiftedAt,
    firstOfManyUntil: facts.firstOfManyUntil,
    paused: paused || undefined,
    confirmFrom:
      Math.max(earlier.confirmFrom ?? 0, Math.min(now, resumedAt), earlier.paused && !paused ? now : 0) || undefined,
    outOfTouchAt: Math.max(earlier.outOfTouchAt ?? 0, Math.min(now, backAt)) || undefined,
    lateHeartbeat,
  };
  return { ...facts, history, nodeIsSilent: silent, now };
}

function trackKubelet({ lateHeartbeat }: BlockerHistory, kubelet: ClusterFacts["kubelet"], since: number, now: number) {
  if (!kubelet || kubelet.node?.silent) return { silent: kubelet !== undefined, backAt: 0, lateHeartbeat };
  const { name, node, renewedAt } = kubelet;
  const backAt = node?.readyChangedAt && node.readyChangedAt > since ? node.readyChangedAt : 0;
  const late = lateHeartbeat?.node === name ? lateHeartbeat : undefined;
  if (renewedAt === undefined || now - renewedAt <= RECENT) return { silent: false, backAt: late ? now : backAt };
  if (late?.renewedAt === renewedAt) return { silent: true, backAt, lateHeartbeat };
  // On a node whose clock is behind, every heartbeat looks late. Those keep pace with our own clock.
  if (late && renewedAt - late.renewedAt >= now - late.seenAt - RECENT) {
    // A clock that is only a little behind cannot be told from a node that comes and goes.
    return {
      silent: false,
      backAt: now - renewedAt < 3 * MINUTE ? Math.max(backAt, late.seenAt) : backAt,
      lateHeartbeat,
    };
  }
  return { silent: true, backAt, lateHeartbeat: { node: name, renewedAt, seenAt: now } };
}
