import type { Outcome } from "../../events/published.ts";
import type { Finding } from "../classifier/finding.ts";
import { NO_MEMORY, NOTHING_BANKED } from "../classifier/memory.ts";
import { closeOverstays } from "./overstays.ts";
import { isOpen, type Status } from "./schema.ts";

/** What can happen to a job, as far as its incident's state goes. docs/development/design.md draws the diagram. */
export type Transition =
  | { is: "problemSeen" }
  | { is: "reported" }
  | { is: "problemOver"; outcome: Outcome }
  | { is: "failed"; by: "unstick" | "owner"; finding: Finding }
  | { is: "runAgain" };

export function initialStatus(now: number): Status {
  const times = { firstSeenAt: now, checkedAt: now, nextCheckAt: now };
  const empty = { history: [], labels: {}, said: [], restraints: {}, outbox: [] };
  return { state: "Counting", mode: "observe", gpuSeconds: 0, episode: 0, memory: NO_MEMORY, ...times, ...empty };
}

export const hasRecovered = (outcome: Outcome) => outcome === "running" || outcome === "succeeded";

/** The only code that sets an incident's state. A transition that does not leave the present state changes nothing. */
export function transition(status: Status, change: Transition, now: number): Status {
  const { state, memory, episode } = status;
  switch (change.is) {
    case "problemSeen":
      if (isOpen(state) || state === "Failed") return status;
      return { ...status, state: "Suspect", closedAt: undefined, outcome: undefined };
    case "reported":
      return state === "Suspect" ? { ...status, state: "Stuck" } : status;
    case "problemOver": {
      if (!isOpen(state)) return status;
      const recovered = hasRecovered(change.outcome);
      // A problem that passed before it was reported must not erase the record of an earlier episode.
      const wasEverReported = state === "Stuck" || status.history.some(({ what }) => what !== "seen");
      return {
        ...status,
        state: wasEverReported ? (recovered ? "Recovered" : "Ended") : "Counting",
        episode: state === "Stuck" ? episode + 1 : episode,
        finding: status.reported ?? status.finding,
        reported: undefined,
        overstays: closeOverstays(status.overstays, recovered, now),
        outcome: change.outcome,
        closedAt: now,
        requeue: change.outcome === "running" ? status.requeue : undefined,
        plan: undefined,
        effects: undefined,
        said: [],
        restraints: {},
      };
    }
    case "failed":
      return {
        ...status,
        state: "Failed",
        failedBy: change.by,
        requeue: undefined,
        finding: change.finding,
        memory: { ...memory, tracks: [] },
        closedAt: now,
        plan: undefined,
        outcome: undefined,
        restraints: {},
      };
    case "runAgain":
      if (state !== "Failed") return status;
      return {
        ...status,
        state: "Ended",
        failedBy: undefined,
        episode: episode + 1,
        memory: { ...memory, tracks: [], tallies: [], folded: undefined, ...NOTHING_BANKED },
        plan: undefined,
        said: [],
        restraints: {},
      };
  }
}
