import * as z from "zod";
import { type Incident, incidentName } from "../../shared/incident/incident.ts";
import { statusSchema } from "../../shared/incident/schema.ts";
import { readSignature } from "../../shared/kinds/signature.ts";
import { isoOf } from "../../shared/runtime/instant.ts";
import type { Assessment } from "../../simulator/scan/assess.ts";
import { nodeData } from "../nodes/node-data.ts";
import { findingData, problemData } from "../scan/problem-data.ts";
import { crashData, crashOf } from "./crash.ts";
import type { Explanation } from "./explanation.ts";
import { heldBy, statusNow } from "./held-by.ts";
import { nextSteps } from "./next-steps.ts";

/** An explanation in `-o json` and `-o yaml`. With or without an incident, it has `job`, `deleted` and `state`. */
export function explanationData(explanation: Explanation, now: number, clusterFlags: string): object {
  const base =
    explanation.is === "recorded"
      ? incidentData({ ...explanation.incident, status: statusNow(explanation) }, explanation.deleted)
      : assessmentData(explanation.assessment, explanation.deleted ?? false);
  const { via, waits = [], waitReason, needs, paused } = explanation;
  const hold = heldBy(explanation, now);
  const notices = (explanation.is === "judged" && explanation.notices) || [];
  return {
    ...base,
    crash: crashData(crashOf(explanation)),
    via,
    waitsFor: waits.length > 0 ? waits.map(({ what, detail }) => ({ what, detail })) : undefined,
    waitReason: waitReason?.reason || waitReason?.remedy || waitReason?.evidence[0] ? waitReason : undefined,
    needs,
    heldBy: hold && { ...hold, until: hold.until && isoOf(hold.until) },
    paused,
    events:
      notices.length > 0 ? notices.map(({ at, reason, message }) => ({ at: isoOf(at), reason, message })) : undefined,
    next: nextSteps(explanation, now, clusterFlags),
    suspectNodes: explanation.suspectNodes?.length ? explanation.suspectNodes.map(nodeData) : undefined,
    otherIncidents: explanation.others.map(({ job }) => incidentName(job)),
    unseen: explanation.unseen,
  };
}

/** Without the function's own bookkeeping. */
function incidentData({ job, status }: Incident, deleted: boolean) {
  const { state, mode, plan, wouldHave, failedBy, outcome, ...rest } = z.encode(statusSchema, status);
  const { firstSeenAt, checkedAt, closedAt, gpuSeconds, history, output, effects } = rest;
  const times = { firstSeenAt, checkedAt, closedAt };
  const lifecycle = {
    plan,
    wouldHave,
    requeue: rest.requeue,
    failedBy,
    outcome,
    ...times,
    gpuSeconds,
    history,
    output,
    effects,
  };
  const finding = status.finding && findingData(status.finding);
  return { job, deleted, state, ...finding, incident: incidentName(job), mode, ...lifecycle };
}

const STATES = {
  active: "Active",
  failed: "Failed",
  succeeded: "Succeeded",
  suspended: "Suspended",
  ending: "Ended",
  elsewhere: "Ignored",
} satisfies Record<Assessment["state"]["is"], string>;

function assessmentData({ job, state, optedOut, problem }: Assessment, deleted: boolean) {
  const base = { job, deleted, state: state.is === "active" && optedOut ? "Ignored" : STATES[state.is] };
  if (state.is !== "failed") return { ...base, ...(problem && problemData(problem)) };
  const signed = readSignature(state.message);
  return { ...base, cause: signed?.cause, message: state.message, failedBy: signed ? "unstick" : "owner" };
}
