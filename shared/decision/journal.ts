// What a decision writes down in the incident: its history, what has been said already, and the events to publish.

import type { Problem, PublishedEvent } from "../../events/published.ts";
import { type Finding, isRetryable } from "../classifier/finding.ts";
import { incidentName } from "../incident/incident.ts";
import type { EntryType, Status } from "../incident/schema.ts";
import { clip, nameProgram } from "../kubernetes/objects/privacy.ts";
import { isoOf } from "../runtime/instant.ts";
import type { Inputs, JobInputs } from "./inputs.ts";

const MAX_HISTORY = 24;

export function record(status: Status, what: EntryType, { cause, program }: Finding, note: string): Status {
  const history = [
    ...status.history,
    { at: status.checkedAt, what, cause, note: clip(nameProgram(note, program), 240) },
  ];
  // Keep the first entries as well as the latest.
  return { ...status, history: history.length > MAX_HISTORY ? history.toSpliced(4, 1) : history };
}

/** Each key is said once in an episode. */
export const wasSaid = ({ said }: Status, key: string) => said.includes(key);

export const markSaid = (status: Status, key: string): Status =>
  wasSaid(status, key) ? status : { ...status, said: [...status.said.slice(-40), key] };

/** The same for the same fact, however often a retry arrives at it. */
export const idOf = (fact: string, { episode }: Status, { incident }: Inputs) =>
  `${incident.job.uid}.${episode}.${fact}`;

export const publish = (status: Status, event: PublishedEvent): Status =>
  status.outbox.some(({ id }) => id === event.id) ? status : { ...status, outbox: [...status.outbox, event] };

/** What every event about a job carries. */
export function eventData(finding: Finding, status: Status, inputs: Inputs | JobInputs): Problem {
  const { installation } = inputs;
  const { job } = inputs.incident;
  const publishesErrors = "policy" in inputs && inputs.policy.settings.publishErrors;
  const { rule: _rule, setting: _setting, program: _program, since, ...told } = finding;
  const { labels, mode, run, wrapper } = status;
  return {
    ...{ cluster: installation.cluster, job, labels, incident: incidentName(job), mode },
    ...told,
    since: isoOf(since),
    retryable: isRetryable(finding),
    repeats: run?.repeats || undefined,
    wrapper: wrapper?.name,
    crash: finding.crash && { ...finding.crash, error: publishesErrors ? status.crash?.error : undefined },
    engine: finding.engine && { ...finding.engine, repeats: run?.followsTask || undefined },
  };
}
