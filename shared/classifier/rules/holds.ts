import { LONGEST_BACK_OFF } from "../back-off.ts";
import type { JobFacts } from "../restraints.ts";
import type { Rule } from "./rule.ts";

const NEVER = Number.POSITIVE_INFINITY;

export const paused: Rule<JobFacts> = {
  name: "paused",
  summary: "`unstick pause` stops every action.",
  apply: (_, { restraints }) =>
    restraints.paused ? { type: "notBefore", at: NEVER, why: "unstick is paused" } : undefined,
};

export const noLease: Rule<JobFacts> = {
  name: "noLease",
  summary: "Without the right to read its Lease, which holds the pause and the budget, unstick only reports.",
  apply: (_, { controlIsUnreadable }) =>
    controlIsUnreadable ? { type: "notBefore", at: NEVER, why: "unstick may not read its Lease" } : undefined,
};

export const outage: Rule<JobFacts> = {
  name: "outage",
  summary: "The problem is part of [an outage](crowd.md#outages). It reports and waits, for up to `outage.maxHold`.",
  apply: (_, { restraints }) =>
    restraints.outageSince === undefined
      ? undefined
      : { type: "notBefore", at: NEVER, why: "many jobs have this problem at once, which looks like an outage" },
};

export const firstOfMany: Rule<JobFacts> = {
  name: "firstOfMany",
  summary:
    "Its like succeeded steadily until its problem began, and none has since. It waits for one, up to 8 minutes, or an hour if several images that used to be pulled now fail.",
  apply: ({ action }, { awaitsContrast }) =>
    action === "fail" && awaitsContrast
      ? { type: "veto", why: "nothing like it has succeeded since, so an outage may be beginning" }
      : undefined,
};

export const hold: Rule<JobFacts> = {
  name: "hold",
  summary: "The job has the annotation `unstick.dev/hold`.",
  apply: ({ at }, { hold, restraints, now }) =>
    hold && {
      type: "notBefore",
      at: Math.max(at, restraints.hold?.seenAt ?? now) + hold.ms,
      why: `its owner holds it for ${hold.value}`,
    },
};

export const afterOutage: Rule<JobFacts> = {
  name: "afterOutage",
  summary:
    "After an outage the grace starts again. It lasts as long as the kubelet may have backed off, up to 6 minutes.",
  apply: ({ grace, since }, { restraints: { outageLiftedAt } }) =>
    outageLiftedAt
      ? {
          type: "notBefore",
          at: outageLiftedAt + Math.max(grace, Math.min(LONGEST_BACK_OFF, outageLiftedAt - since)),
          why: "its grace began again after an outage",
        }
      : undefined,
};

export const reconfirm: Rule<JobFacts> = {
  name: "reconfirm",
  summary: "After a resume or a switch to `enforce`, the problem must last another grace, up to 6 minutes.",
  apply: ({ grace }, { restraints: { confirmFrom } }) =>
    confirmFrom
      ? {
          type: "notBefore",
          at: confirmFrom + Math.min(grace, LONGEST_BACK_OFF),
          why: "the problem is being confirmed again",
        }
      : undefined,
};
