import type { SourcedResponse } from "../../policy/settings.ts";
import type { Action, CauseClass } from "../causes.ts";
import type { Facts } from "../facts.ts";
import type { Track } from "../memory.ts";
import type { Peers } from "../peers.ts";
import type { Symptom } from "../symptom.ts";

// Each stage adds its own answer to the one before, and can change none of it.

/** A symptom, how long it has lasted, and how the other pods of its role fare. */
export interface Problem {
  symptom: Symptom;
  track: Track;
  peers: Peers;
}

export interface Blamed extends Problem {
  class: CauseClass;
  /** What the policy says for this cause and class. */
  response: SourcedResponse;
  /** When the grace began. */
  since: number;
  reasons: Reason[];
}

export interface Chosen extends Blamed {
  action: Action;
}

export interface Timed extends Chosen {
  grace: number;
  /** Infinite for a problem that is only reported. */
  dueAt: number;
}

export interface Plan extends Timed {
  /** The longest first. */
  blockers: Blocker[];
}

/** How one rule shaped a plan. `why` is for people: code branches on `rule`. */
export interface Reason {
  rule: string;
  type: "reclassify" | "action" | "grace" | "notBefore";
  why: string;
  until?: number;
  isEvidence: boolean;
}

export interface Blocker {
  rule: string;
  why: string;
  /** Infinite if the end is not known. Absent for a doubt: the problem may be over, so unstick checks again soon. */
  until?: number;
}

export interface Rule<Subject, Answer = unknown, Context = Facts> {
  name: string;
  /** For the table in the docs. */
  summary: string;
  /** Its `why` is published with the verdict. */
  isEvidence?: true;
  /** Undefined where the rule does not apply. `all` are all the problems of the job. */
  check(subject: Subject, context: Context, all: Subject[]): ({ why: string } & Answer) | undefined;
}

/** The answers of the rules that apply, each under its rule's name. */
export function answersOf<Subject, Answer, Context>(
  rules: Rule<Subject, Answer, Context>[],
  subject: Subject,
  context: Context,
  all: Subject[],
) {
  return rules.flatMap(({ name, isEvidence = false, check }) => {
    const answer = check(subject, context, all);
    return answer ? [{ ...answer, rule: name, isEvidence }] : [];
  });
}
