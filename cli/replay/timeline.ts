import * as z from "zod";
import type { JobRef } from "../../events/envelope.ts";
import type { JobStuckEvent, Problem, PublishedEvent } from "../../events/published.ts";
import { type Crash, crashSchema } from "../../shared/crashes/crash.ts";
import { NO_TEXT } from "../../shared/crashes/recorded.ts";
import { isPod } from "../../shared/kinds/inferred.ts";
import type { Declarations } from "../../shared/kinds/registry.ts";
import { type Pod, parsePod } from "../../shared/kubernetes/objects/pod.ts";
import { INCIDENTS, PODS, type Write } from "../../shared/kubernetes/objects/resource.ts";
import { formatDuration } from "../../shared/runtime/duration.ts";
import { counted } from "../output/text.ts";
import { Hindsight } from "./hindsight.ts";

/** `ended` means that something other than unstick ended the job. */
export type EntryType = "stuck" | "replaced" | "requeued" | "failed" | "ended" | "recovered";

/** One published event, in words. */
export interface TimelineEntry {
  at: number;
  what: EntryType;
  text: string;
  problem: Problem;
  failedBy?: "unstick" | "owner";
  /** What was announced with a report. */
  plan?: { action: "fail" | "replace" | "requeue" | "free"; at: number };
  requeue?: { retryAt: number; failAt: number | undefined };
}

export interface JobTimeline {
  job: JobRef;
  entries: TimelineEntry[];
  /** When the recording shows that a job which the replay failed got going after all. */
  recoveredAt?: number;
  heldForOutage?: boolean;
  /** Only a raw watch stream has one, from its termination messages. */
  crash?: Crash;
}

/** No event says which rule held an action back, or quotes a program's error, so those are read from the incident. */
const incidentSchema = z.object({
  spec: z.object({ job: z.object({ uid: z.string() }) }),
  status: z.object({ effects: z.array(z.object({ rule: z.string() })).optional(), crash: crashSchema.optional() }),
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
    if (target.resource === INCIDENTS) this.#noteIncident(result);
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
    jobTimeline.entries.push({ at, problem: event.data, ...describe(event, freed, jobTimeline.entries) });
  };

  #noteIncident(incident: unknown): void {
    const { spec, status } = incidentSchema.safeParse(incident).data ?? {};
    const jobTimeline = spec && this.#jobTimelines.get(spec.job.uid);
    if (!jobTimeline || !status) return;
    const { effects = [], crash } = status;
    if (effects.some(({ rule }) => rule === "outage")) jobTimeline.heldForOutage = true;
    if (crash && crash.source !== "status" && crash.error !== NO_TEXT) jobTimeline.crash = crash;
  }
}

function describe(
  event: PublishedEvent,
  freed: number,
  earlier: TimelineEntry[],
): Omit<TimelineEntry, "at" | "problem"> {
  const at = Date.parse(event.time);
  const { job, cause, message, since, pods, gpus, evidence } = event.data;
  const last = earlier.at(-1);
  const requeues = earlier.filter(({ requeue }) => requeue).length;
  const after = `${formatDuration(at - Date.parse(since))} after the first sign`;
  const why = last?.problem.cause === cause ? [] : [`${cause}: ${message}`];
  switch (event.type) {
    case "dev.unstick.job.stuck.v1": {
      const { wouldHave, wouldRequeue, requeued } = event.data;
      const would = wouldRequeue ? "be requeued" : wouldHave && (wouldHave === "fail" ? "be failed" : "lose a pod");
      if (would) return { what: "stuck", text: `only observed, or it would ${would} now` };
      if (requeued) {
        const retryAt = Date.parse(requeued.retryAt);
        const wait = retryAt > at ? `suspended for ${formatDuration(retryAt - at)}` : "restarted";
        const gains = gpus > 0 ? [`${counted(gpus, "GPU")} freed`] : [];
        const requeue = { retryAt, failAt: event.data.plan && Date.parse(event.data.plan.at) };
        return { what: "requeued", requeue, text: [after, wait, ...why, ...evidence, ...gains].join("; ") };
      }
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
      return {
        what: "failed",
        failedBy,
        text: [
          after + (requeues > 0 ? ` and ${counted(requeues, "requeue")}` : ""),
          ...why,
          ...evidence,
          ...gains,
        ].join("; "),
      };
    }
    case "dev.unstick.job.recovered.v1": {
      const { outcome } = event.data;
      if (outcome !== "running" && outcome !== "succeeded") return { what: "ended", text: OUTCOMES[outcome] };
      if (last?.requeue) return { what: "recovered", text: `${outcome}, after ${counted(requeues, "requeue")}` };
      const left = (last?.plan?.at ?? at) - at;
      const spare = left > 0 ? `, with ${formatDuration(left)} of its grace left` : "";
      return { what: "recovered", text: `${outcome}${last?.what === "stuck" ? ", untouched" : ""}${spare}` };
    }
  }
}

function planOf({ data: { plan } }: JobStuckEvent): TimelineEntry["plan"] {
  if (plan?.requeueAt) return { action: "requeue", at: Date.parse(plan.requeueAt) };
  return plan && { action: plan.free ? "free" : plan.action, at: Date.parse(plan.at) };
}

export const isAction = ({ what }: TimelineEntry) => what === "failed" || what === "replaced" || what === "requeued";

/** The job's problem goes on after this entry. */
export const isOngoing = ({ what }: TimelineEntry) => what === "stuck" || what === "requeued";

/** `saved` is a job that ran after a requeue. */
export type Outcome = EntryType | "saved";

/** The most severe action taken on a job, or else its last state. A requeue counts by what became of the job. */
export function outcomeOf({ entries }: JobTimeline): Outcome {
  const had = (type: EntryType) => entries.some(({ what }) => what === type);
  const last = entries.at(-1)?.what ?? "stuck";
  if (had("failed")) return "failed";
  if (had("requeued") && last !== "replaced") return last === "recovered" ? "saved" : last;
  return had("replaced") ? "replaced" : last;
}

/** The entries to print. A job may be requeued dozens of times, so the repeats for one cause share a line. */
export function foldRequeues(entries: TimelineEntry[], clock: (time: number) => string): TimelineEntry[] {
  const isRepeat = (index: number) => {
    const [before, entry] = [entries[index - 1], entries[index]];
    return (
      before?.requeue !== undefined && entry?.requeue !== undefined && before.problem.cause === entry.problem.cause
    );
  };
  return entries.flatMap((entry, index) => {
    if (!isRepeat(index)) return entry;
    if (isRepeat(index - 1)) return [];
    const repeats = entries.slice(index, entries.findIndex((_, later) => later >= index && !isRepeat(later + 1)) + 1);
    const more =
      repeats.length > 1 ? `, as did ${repeats.length - 1} more until ${clock(repeats.at(-1)?.at ?? 0)}` : "";
    return { ...entry, text: `the retry met the same problem${more}` };
  });
}

/** Volcano's kind is also Job. */
export const kindNameOf = ({ apiVersion, kind }: JobRef) =>
  apiVersion.startsWith("batch.volcano.sh/") ? `Volcano ${kind}` : kind;
