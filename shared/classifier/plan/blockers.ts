import { MINUTE } from "../../runtime/duration.ts";
import { LONGEST_BACK_OFF } from "../back-off.ts";
import { ACTIONS, type Action } from "../causes.ts";
import type { Conditions } from "./conditions.ts";
import { answersOf, type Plan, type Rule } from "./rule.ts";

export interface BlockerRule<Context = Conditions> extends Rule<Plan, { until?: number }, Context> {
  blocks: Action[];
}

export const EVERY_ACTION = ACTIONS.filter((action) => action !== "report");

const NO_END = Number.POSITIVE_INFINITY;

/** What forbids the action now? Any blocker does. One that ends before the action is due changes nothing, and is left out. */
export function withBlockers<Context>(plan: Plan, rules: BlockerRule<Context>[], context: Context, all = [plan]): Plan {
  const applicable = rules.filter(({ blocks }) => blocks.includes(plan.action));
  const found = answersOf(applicable, plan, context, all).filter(({ until = NO_END }) => until > plan.dueAt);
  const blockers = [...plan.blockers, ...found.map(({ rule, why, until }) => ({ rule, why, until }))];
  return { ...plan, blockers: blockers.sort(({ until: a = 0 }, { until: b = 0 }) => (a === b ? 0 : b - a)) };
}

export const PAUSED = { rule: "paused", why: "unstick is paused" };

const paused: BlockerRule = {
  name: PAUSED.rule,
  summary: "`unstick pause` stops every action.",
  blocks: EVERY_ACTION,
  check: (_, { history }) => (history.paused ? { until: NO_END, why: PAUSED.why } : undefined),
};

const noLease: BlockerRule = {
  name: "noLease",
  summary: "unstick may not read its Lease, which holds the pause and the budget. So it only reports.",
  blocks: EVERY_ACTION,
  check: (_, { controlIsUnreadable }) =>
    controlIsUnreadable ? { until: NO_END, why: "unstick may not read its Lease" } : undefined,
};

const hold: BlockerRule = {
  name: "hold",
  summary:
    "The job's owner has postponed the action with the annotation `unstick.dev/hold`, for at most `maxHold` in all.",
  blocks: EVERY_ACTION,
  check: ({ dueAt }, { hold, maxHold = NO_END, history, now }) =>
    hold && {
      until: Math.min(Math.max(dueAt, history.hold?.seenAt ?? now) + hold.ms, dueAt + maxHold),
      why: `the job's owner holds it for ${hold.value}`,
    },
};

export const outage: BlockerRule = {
  name: "outage",
  summary:
    "The problem is part of [an outage](../concepts/decisions.md#outages). unstick fails no job and replaces no pod, for up to `outage.maxHold`. A requeue waits only for `patience`, while no other job could use the GPUs either. If the job's other pods and other jobs work on other nodes, it is moved as usual.",
  blocks: EVERY_ACTION,
  check({ action, class: causeClass, peers }, { history: { outageSince }, patience, cannotWait, similarJobsStart }) {
    const canMove = causeClass === "node" && peers.started > 0 && similarJobsStart && action !== "fail";
    if (outageSince === undefined || canMove || (action === "requeue" && cannotWait)) return undefined;
    const until = action === "requeue" ? outageSince + patience : NO_END;
    return { until, why: "many jobs have this problem at once, which looks like an outage" };
  },
};

const afterOutage: BlockerRule = {
  name: "afterOutage",
  summary:
    "An outage has ended, so the grace starts again. It also covers the kubelet's back-off, which can be up to 6 minutes.",
  blocks: EVERY_ACTION,
  check: ({ grace, since }, { history: { outageLiftedAt } }) =>
    outageLiftedAt
      ? {
          until: outageLiftedAt + Math.max(grace, Math.min(LONGEST_BACK_OFF, outageLiftedAt - since)),
          why: "the grace began again after an outage",
        }
      : undefined,
};

const firstOfMany: BlockerRule = {
  name: "firstOfMany",
  summary:
    "Similar jobs stopped starting at the same time, or the image has run before. unstick waits up to 8 minutes to rule out an outage.",
  blocks: ["fail"],
  check: (_, { firstOfManyUntil }) =>
    firstOfManyUntil ? { why: "no similar job has started since, so an outage may be beginning" } : undefined,
};

export const RECONFIRMING = {
  rule: "reconfirm",
  why: "unstick could not act until now, and confirms the problem again",
};

const reconfirm: BlockerRule = {
  name: RECONFIRMING.rule,
  summary: "After `unstick resume` or a switch to `enforce`, the problem must last another grace, up to 6 minutes.",
  blocks: EVERY_ACTION,
  check: ({ grace }, { history: { confirmFrom } }) =>
    confirmFrom ? { until: confirmFrom + Math.min(grace, LONGEST_BACK_OFF), why: RECONFIRMING.why } : undefined,
};

/** However short the grace: a kubelet drops a dead connection within 45 s, and writes statuses again every 10 s. */
const KUBELET_CATCH_UP = MINUTE;

const staleStatus: BlockerRule = {
  name: "staleStatus",
  summary:
    "The API server or the pod's node was out of reach, so the pod's status [may be out of date](../concepts/safety.md#it-acts-only-on-fresh-facts). The problem must last another grace, of 1 to 6 minutes.",
  blocks: EVERY_ACTION,
  check: ({ grace }, { history: { outOfTouchAt } }) =>
    outOfTouchAt
      ? {
          until: outOfTouchAt + Math.max(KUBELET_CATCH_UP, Math.min(grace, LONGEST_BACK_OFF)),
          why: "the pod's status may be out of date, so unstick confirms the problem again",
        }
      : undefined,
};

const oldMessage: BlockerRule = {
  name: "oldMessage",
  summary:
    "The exporter's message is too old to show that the API server has been reachable. unstick waits for the next.",
  blocks: EVERY_ACTION,
  check: (_, { messageIsOld }) => (messageIsOld ? { why: "the exporter has not been heard from lately" } : undefined),
};

const silentNode: BlockerRule = {
  name: "silentNode",
  summary: "The pod's node has stopped reporting, so the pod may be running after all.",
  blocks: EVERY_ACTION,
  check: (_, { nodeIsSilent }) => (nodeIsSilent ? { why: "the pod's node has stopped reporting" } : undefined),
};

export const unconfirmedHang: BlockerRule = {
  name: "unconfirmedHang",
  summary: "The exporter has not confirmed, from fresh and complete metrics and logs, that the job still hangs.",
  blocks: EVERY_ACTION,
  check: (_, { hangIsUnconfirmed }) =>
    hangIsUnconfirmed ? { why: "no fresh metrics and logs confirm the hang" } : undefined,
};

/** The blockers that depend on more than the job's own objects. */
export const CLUSTER_BLOCKERS = [
  paused,
  noLease,
  hold,
  outage,
  afterOutage,
  firstOfMany,
  reconfirm,
  staleStatus,
  oldMessage,
  silentNode,
  unconfirmedHang,
];
