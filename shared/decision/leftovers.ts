import { factsOf } from "../classifier/classify.ts";
import { confirmedStall } from "../classifier/detectors/progress.ts";
import { type Finding, plainFinding } from "../classifier/finding.ts";
import { NO_PEERS } from "../classifier/peers.ts";
import { plansFor } from "../classifier/plan/plan.ts";
import { aboutJob } from "../classifier/symptom.ts";
import { track } from "../classifier/tracks.ts";
import { isOpen, type Status } from "../incident/schema.ts";
import { transition } from "../incident/transition.ts";
import type { JobTree } from "../kinds/job-tree.ts";
import { gpusHeldBy, isLive } from "../kubernetes/objects/pod-facts.ts";
import { HOUR } from "../runtime/duration.ts";
import type { Decision } from "./decision.ts";
import { followPlan } from "./follow-plan.ts";
import { decideInactive, endProblem } from "./inactive.ts";
import type { JobInputs, Needs } from "./inputs.ts";

const cause = "PodsOutliveJob" as const;

/** A job that has succeeded is over, unless some of its pods go on running. */
export function decideSucceeded(before: Status, inputs: JobInputs): Decision | Needs {
  const { message, snapshot, now } = inputs;
  const known = before.finding?.cause === cause && isOpen(before.state) ? before.finding.since : undefined;
  const told =
    message.stalledSince && confirmedStall(snapshot) ? Math.min(now, Date.parse(message.stalledSince)) : undefined;
  const since = known ?? told;
  if (since === undefined || !snapshot.pods.some(isLive)) return decideInactive(before, "succeeded", inputs);
  const status = transition(known ? before : endProblem(before, "succeeded", inputs), { is: "problemSeen" }, now);
  const finding = leftoversOf(snapshot, "succeeded", since);
  return decideLeftovers({ ...status, finding, subject: undefined }, finding, inputs);
}

export function leftoversOf({ pods }: JobTree, how: "succeeded" | "failed", since: number): Finding {
  const live = pods.filter(isLive);
  const culprits = live.slice(0, 10).map(({ meta, node }) => ({ name: meta.name, node }));
  const finding = plainFinding(cause, `the job has ${how}, and ${live.length} of its pods still run`, since);
  return { ...finding, pods: culprits, affectedPods: live.length, gpus: gpusHeldBy(live), rule: "progress" };
}

/** The pods that an ended job left running are a problem like any other, whose action is `free`. */
export function decideLeftovers(status: Status, finding: Finding, inputs: JobInputs): Decision | Needs {
  const { snapshot, policy, now } = inputs;
  const { reportAfter } = policy.settings.respondTo(cause);
  const reportAt = finding.since + reportAfter;
  // The grace runs by unstick's own clock, since a message may hasten a report and never an action.
  const reportedAt = status.history.findLast((entry) => entry.what === "reported" && entry.cause === cause)?.at ?? now;
  const facts = factsOf(snapshot, status.memory, policy.settings, now);
  const symptom = { ...aboutJob("progress", snapshot.job.meta.uid), cause, detail: finding.message };
  const times = { since: reportedAt - reportAfter, confirmedAt: reportedAt };
  const [plan] = plansFor([{ symptom, track: { ...track(symptom, facts), ...times }, peers: NO_PEERS }], facts);
  if (now < reportAt || !plan) return { status, nextCheckAt: reportAt };
  return followPlan(
    status,
    { finding, plan, plans: [plan], facts, reportAt, nextCheckAt: now + HOUR, renewsWarning: true },
    inputs,
  );
}
