import type { SourcedResponse } from "../../policy/settings.ts";
import type { Action, CauseClass } from "../causes.ts";
import type { Facts } from "../facts.ts";
import type { Track } from "../memory.ts";
import type { Peers } from "../peers.ts";
import type { Symptom } from "../symptom.ts";

/** What a rule does to a candidate. `why` is for people: code branches on the rule's name. */
export type Effect = { why: string } & (
  | { type: "reclassify"; class: CauseClass }
  /** Another action than the policy's. */
  | { type: "action"; action: Action }
  /** The problem must last at least this long. */
  | { type: "grace"; grace: number }
  /** Infinite if nobody can tell yet. */
  | { type: "notBefore"; at: number }
  /** The problem may be over at this moment. A veto is asked about again soon. */
  | { type: "veto" }
);

/** One symptom, with what the rules so far would do about it. */
export interface Candidate {
  symptom: Symptom;
  track: Track;
  peers: Peers;
  class: CauseClass;
  /** What the policy says for its cause and class. */
  response: SourcedResponse;
  action: Action;
  /** When its grace began. */
  since: number;
  grace: number;
  /** When it may be acted on. */
  at: number;
  effects: (Effect & { rule: string; isEvidence: boolean })[];
}

export interface Rule<Input = Facts> {
  name: string;
  /** For the docs. */
  summary: string;
  /** Its `why` is published with the verdict. */
  isEvidence?: true;
  /** Not called for a candidate that is only reported. `all` are the job's candidates. */
  apply(candidate: Candidate, facts: Input, all: Candidate[]): Effect | undefined;
}
