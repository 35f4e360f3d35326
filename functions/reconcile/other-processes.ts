// Somebody may try `unstick run` against a cluster that has an installation. The two then share the incidents.

import { HEARTBEAT } from "../../shared/decision/active.ts";
import type { Inputs, JobInputs } from "../../shared/decision/inputs.ts";
import type { Incident } from "../../shared/incident/incident.ts";
import { recentlyPrinted, republished } from "../../shared/incident/printed.ts";
import { isOpen } from "../../shared/incident/schema.ts";
import { publishedLabels } from "../../shared/policy/settings.ts";
import { MINUTE } from "../../shared/runtime/duration.ts";
import type { Host } from "./context.ts";

/**
 * An observer gives way to a process that enforces, which would otherwise confirm the problem again and again, and never
 * act. An observer that only prints also gives way to one with subscribers, who expect the verdicts of their own policy.
 */
export function isAnothersToCheck({ status }: Incident, { installation, onlyPrints, now }: Host): boolean {
  const isOutranked = status.mode === "enforce" || (onlyPrints === true && status.hasSubscribers === true);
  const otherIsDueBy = Math.max(status.checkedAt + HEARTBEAT, isOpen(status.state) ? status.nextCheckAt : 0) + MINUTE;
  return !installation.enforce && isOutranked && now() < otherIsDueBy;
}

/** For a host with subscribers, moves the events that another process only printed into the outbox. */
export function takeOverPrinted(inputs: Inputs | JobInputs, { onlyPrints }: Host): Inputs | JobInputs {
  const { incident, installation, message, now } = inputs;
  const { status } = incident;
  if (onlyPrints) return { ...inputs, incident: { ...incident, status: { ...status, hasSubscribers: false } } };

  const job = "snapshot" in inputs ? inputs : undefined;
  const mode = job?.policy.mode ?? status.mode;
  const labels = job
    ? publishedLabels(installation.policy, [job.snapshot.job, ...job.snapshot.parents])
    : (message.failure?.labels ?? status.labels);
  // The other process saves its events in the outbox before it prints them.
  const [theirs, ours] = status.hasSubscribers === false ? [status.outbox, []] : [[], status.outbox];
  const taken = [...recentlyPrinted(status.printed, now), ...theirs].flatMap((event) =>
    mode === "off" ? [] : republished(event, { cluster: installation.cluster, mode, labels }),
  );
  const own = { ...status, outbox: [...taken, ...ours], printed: undefined, hasSubscribers: true };
  return { ...inputs, incident: { ...incident, status: own } };
}
