import * as z from "zod";
import type { JobRef } from "../../events/envelope.ts";
import type { JobStuckEvent, Problem, PublishedEvent } from "../../events/published.ts";
import { isPod } from "../../shared/kinds/inferred.ts";
import type { Declarations } from "../../shared/kinds/registry.ts";
import { type Pod, parsePod } from "../../shared/kubernetes/objects/pod.ts";
import { INCIDENTS, PODS, type Write } from "../../shared/kubernetes/objects/resource.ts";
import { formatDuration } from "../../shared/runtime/duration.ts";
import { counted } from "../output/text.ts";
import { Hindsight } from "./hindsight.ts";

/** `ended` means that something other than unstick ended the job. */
export type EntryType = "stuck" | "replaced" | "failed" | "ended" | "recovered";

/** One published event, in words. */
export interface TimelineEntry {
  at: number;
  what: EntryType;
  text: string;
  problem: Problem;
  failedBy?: "unstick" | "owner";
  /** What was announced with a report. */
  plan?: { verb: "failed" | "replaced"; at: number };
}

export interface JobTimeline {
  job: JobRef;
  entries: TimelineEntry[];
  /** When the recording shows that a job which the replay failed got going after all. */
  recoveredAt?: number;
  heldForOutage?: boolean;
}

/** No event says which rule held an action back, so that is read from the incident. */
const rulesSchema = z.object({
  spec: z.object({ job: z.object({ uid: z.string() }) }),
  status: z.object({ effects: z.array(z.object({ rule: z.string() })) }),
});

const OUTCOMES = { suspended: "it was suspended", deleted: "it was deleted", ignored: "it opted out" };

/** Builds each stuck job's timeline from the events and writes of a simulation. */
export class Timeline {
  readonly #jobTimelines = new Map<string, JobTimeline>();
  /** A job's pods are deleted, or a bare pod is patched, just before its failure is published. */
  #written: { at: number; pods: { pod: Pod; deleted: boolean }[] } = { at: 0, pods: [] };
  readonly hindsight: Hindsight;

  constructor(policy: Declarations) {
    this.hindsight = new Hindsight(policy);
  }

  /** In the order of their first events. */
  get jobTimelines(): JobTimeline[] {
    return [...this.#jobTimelines.values()];
  }

  readonly onWrite = ({ verb, target }: Write, now: number, result: unknown): void => {
    if (target.resource === INCIDENTS) this.#noteRules(result);
    if (target.resource !== PODS) return;
    if (this.#written.at !== now) this.#written = { at: now, pods: [] };
    this.#written.pods.push({ pod: parsePod(result), deleted: verb === "delete" });
  };

  readonly onEvent = (event: PublishedEvent): void => {
    const { job } = event.data;
    const jobTimeline = this.#jobTimelines.get(job.uid) ?? { job, entries: [] };
    this.#jobTimelines.set(job.uid, jobTimeline);
    const at = Date.parse(event.time);
    const written = this.#written.at === at ? this.#written.pods.splice(0) : [];
    if (event.type === "dev.unstick.job.failed.v1" && event.data.failedBy === "unstick") {
      const pods = written.map(({ pod }) => pod);
      this.hindsight.follow(event.data, pods, (time) => {
        jobTimeline.recoveredAt ??= time;
      });
    }
    const freed = written.filter(({ deleted }) => deleted).length;
    jobTimeline.entries.push({ at, problem: event.data, ...describe(event, freed, jobTimeline.entries.at(-1)) });
  };

  #noteRules(incident: unknown): void {
    const { spec, status } = rulesSchema.safeParse(incident).data ?? {};
    const jobTimeline = spec && this.#jobTimelines.get(spec.job.uid);
    if (jobTimeline && status?.effects.some(({ rule }) => rule === "outage")) jobTimeline.heldForOutage = true;
  }
}

function describe(
  event: PublishedEvent,
  freed: number,
  last: TimelineEntry | undefined,
): Omit<TimelineEntry, "at" | "problem"> {
  const at = Date.parse(event.time);
  const { job, cause, message, since, pods, gpus, evidence } = event.data;
  const after = `${formatDuration(at - Date.parse(since))} after the first sign`;
  const why = last?.problem.cause === cause ? [] : [`${cause}: ${message}`];
  switch (event.type) {
    case "dev.unstick.job.stuck.v1": {
      const { wouldHave } = event.data;
      if (wouldHave)
        return {
          what: "stuck",
          text: `only observed, or it would ${wouldHave === "fail" ? "be failed" : "lose a pod"} now`,
        };
      const plan = planOf(event);
      // The evidence is printed with the action. If none is planned, the evidence says why.
      return { what: "stuck", text: [`${cause}: ${message}`, ...(plan ? [] : evidence)].join("; "), plan };
    }
    case "dev.unstick.pod.replaced.v1":
      return { what: "replaced", text: [`only pod ${pods[0]?.name}, ${after}`, ...why, ...evidence].join("; ") };
    case "dev.unstick.job.failed.v1": {
      const { failedBy, reason } = event.data;
      if (failedBy === "owner") {
        const known = cause === "OwnerFailed" ? [] : why;
        const how = isPod(job) ? "it failed" : "its own controller failed it";
        return { what: "ended", failedBy, text: [`${how} with ${reason}`, ...known].join("; ") };
      }
      // A bare pod is ended, not deleted.
      const ended = isPod(job) ? 1 : freed;
      const gains =
        ended > 0 ? [`${counted(ended, "pod")}${gpus > 0 ? ` and ${counted(gpus, "GPU")}` : ""} freed`] : [];
      return { what: "failed", failedBy, text: [after, ...why, ...evidence, ...gains].join("; ") };
    }
    case "dev.unstick.job.recovered.v1": {
      const { outcome } = event.data;
      if (outcome !== "running" && outcome !== "succeeded") return { what: "ended", text: OUTCOMES[outcome] };
      const left = (last?.plan?.at ?? at) - at;
      const spare = left > 0 ? `, with ${formatDuration(left)} of its grace left` : "";
      return { what: "recovered", text: `${outcome}${last?.what === "stuck" ? ", untouched" : ""}${spare}` };
    }
  }
}

function planOf({ data: { plan } }: JobStuckEvent): TimelineEntry["plan"] {
  return plan && { verb: plan.action === "fail" ? "failed" : "replaced", at: Date.parse(plan.at) };
}

export const isAction = ({ what }: TimelineEntry) => what === "failed" || what === "replaced";

/** The most severe action taken on a job, or else its last state. */
export function outcomeOf({ entries }: JobTimeline): EntryType {
  return (entries.find(({ what }) => what === "failed") ?? entries.find(isAction) ?? entries.at(-1))?.what ?? "stuck";
}

/** Volcano's kind is also Job. */
export const kindNameOf = ({ apiVersion, kind }: JobRef) =>
  apiVersion.startsWith("batch.volcano.sh/") ? `Volcano ${kind}` : kind;
