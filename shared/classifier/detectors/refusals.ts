import type { Job } from "../../kinds/job.ts";
import type { JobTree } from "../../kinds/job-tree.ts";
import { scrub } from "../../kubernetes/objects/privacy.ts";
import { groupBy } from "../../runtime/group-by.ts";
import { latest, STALE_EVENT } from "../events.ts";
import type { Facts } from "../facts.ts";
import { diagnose, diagnoseJobEvent } from "../messages/diagnose.ts";
import { objectNamedIn, type Symptom } from "../symptom.ts";
import type { Detector } from "./detector.ts";

/** The job, or those of its parts, that have fewer pods or parts than they should. */
function shortOfPods({ job, parts, pods }: JobTree): Job[] {
  const owned = groupBy(
    pods.filter(({ phase }) => phase !== "Failed"),
    ({ meta }) => meta.owner?.uid ?? "",
  );
  return [job, ...parts].filter(({ state, meta, expectedPods, expects }) => {
    const inner = expects.parts ? parts.filter((part) => part.meta.owner?.uid === meta.uid).length : 0;
    const wanted = expects.parts?.reduce((sum, { count }) => sum + count, 0) ?? 0;
    const own = owned.get(meta.uid) ?? [];
    // Pods that have succeeded fill their places only while others still run: there may be more work to come.
    const idle = own.every(({ phase }) => phase === "Succeeded") && expectedPods > 0;
    return state.is === "active" && (idle || own.length < expectedPods || inner < wanted);
  });
}

/** The API server refuses to create a pod. Only the owner's Events show it. */
export const refusals: Detector = {
  name: "refusals",
  needs: (tree) =>
    shortOfPods(tree)
      .slice(0, MAX_OWNERS)
      .map(({ meta }) => meta.uid),
  detect,
};

const MAX_OWNERS = 3;

function detect(facts: Facts): Symptom[] {
  return shortOfPods(facts).flatMap((owner): Symptom[] => {
    const { meta, refusal } = owner;
    const about = (message: string) =>
      ({
        type: "refusal",
        key: `create/${meta.uid}`,
        detail: scrub(message),
        subject: objectNamedIn(message, meta.namespace),
      }) as const;
    if (refusal) {
      const diagnosis = diagnose(
        "create",
        { reason: "FailedCreate", message: refusal.message },
        facts.settings.patterns,
      );
      return [{ ...about(refusal.message), ...diagnosis, onset: refusal.since ?? facts.now }];
    }
    const fromEvent = lastRefusal(owner, facts);
    return fromEvent
      ? [
          {
            ...about(fromEvent.message),
            ...fromEvent.diagnosis,
            onset: fromEvent.onset,
            lastFailedAt: fromEvent.lastFailedAt,
          },
        ]
      : [];
  });
}

function lastRefusal({ meta, resumedAt = 0 }: Job, { pods, parts, events, settings, tracks, now }: Facts) {
  const own = events.get(meta.uid) ?? [];
  const refusal = latest(own, (event) => event.warning && diagnoseJobEvent(event, settings.patterns) !== undefined);
  const diagnosis = refusal && diagnoseJobEvent(refusal, settings.patterns);
  // An Event that is part of a series may not be rewritten for half an hour. Until a pod comes, the job has not recovered.
  const staleBefore = tracks.has(`create/${meta.uid}`) ? 0 : now - STALE_EVENT;
  if (!refusal || !diagnosis || refusal.lastAt < Math.max(resumedAt, staleBefore)) return undefined;
  if ([...pods, ...parts].some((made) => made.meta.owner?.uid === meta.uid && made.meta.createdAt >= refusal.lastAt))
    return undefined;
  return {
    diagnosis,
    message: refusal.message.replace(/^\(combined from similar events\): /, ""),
    onset: Math.min(...own.filter(({ reason }) => reason === refusal.reason).map(({ firstAt }) => firstAt)),
    lastFailedAt: refusal.lastAt,
  };
}
