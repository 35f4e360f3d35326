import * as z from "zod";
import { type JobRef, jobRefSchema } from "../../events/envelope.ts";
import { type SharedProblem, sharedProblemOf } from "../../shared/classifier/outages/shared-problem.ts";
import { printedTimesSchema } from "../../shared/incident/printed.ts";
import { isOpen } from "../../shared/incident/schema.ts";
import { instant } from "../../shared/runtime/instant.ts";

/** The exporter reads only these fields of an incident, so that it works with a function of a later release. */
const incidentSchema = z.object({
  spec: z.object({ job: jobRefSchema }),
  status: z.object({
    state: z.string(),
    mode: z.string().catch(""),
    checkedAt: instant,
    nextCheckAt: instant,
    plan: z
      .object({
        at: instant.optional(),
        dueAt: instant.optional(),
        blockers: z.array(z.object({ rule: z.string() })).catch([]),
      })
      .optional(),
    wouldHave: z.object({ cause: z.string() }).optional().catch(undefined),
    requeue: z
      .object({ gpus: z.number().catch(0), resumedAt: instant.optional() })
      .optional()
      .catch(undefined),
    subject: z.string().optional(),
    scope: z.string().optional(),
    failedBy: z.string().optional(),
    closedAt: instant.optional(),
    printed: printedTimesSchema,
    restraints: z.object({ outageSince: instant.optional() }).catch({}),
    crash: z.object({ kind: z.string(), node: z.string().optional() }).optional().catch(undefined),
    finding: z
      .object({
        cause: z.string(),
        class: z.string().catch(""),
        since: instant.catch(0),
        gpus: z.number(),
        pods: z.array(z.object({ node: z.string().optional() })).catch([]),
      })
      .optional(),
  }),
});

/** What the exporter keeps of a JobIncident. */
export interface WatchedIncident {
  job: JobRef;
  state: string;
  checkedAt: number;
  nextCheckAt: number;
  /** The times of the events that a process without routes only printed. */
  printed: { time: string }[];
  cause: string | undefined;
  gpus: number;
  /** The nodes of the affected pods. */
  nodes: (string | undefined)[];
  problem: SharedProblem | undefined;
  /** What the logs say of the job's crash. */
  crash: { kind: string; node?: string } | undefined;
  /** When the action would be due if there were no budget. */
  dueAt: number | undefined;
  /** When the action is planned. In observe mode, set only until the action has been reported. */
  plannedAt: number | undefined;
  enforced: boolean;
  inOutage: boolean;
  /** The job has been requeued, and no attempt has run since. */
  isRetrying: boolean;
  /** The GPUs that the job has given back, while it is suspended. */
  freedGpus: number;
  /** One of `HOLDS`. */
  heldBy: string | undefined;
  /** The job shows no error, and no action is planned. */
  onlyWaits: boolean;
  /** The job was last checked before this exporter started, and no message about it has been sent since. */
  needsRecheck: boolean;
  tick: number;
}

/** The blockers that have a reason outside the job's problem. */
const HOLDS = ["paused", "noLease", "outage", "hold", "budget"];

/** The JobIncidents in the cluster, by the UID of the job. */
export class Incidents extends Map<string, WatchedIncident> {
  isOpen(jobUid: string): boolean {
    return isOpen(this.get(jobUid)?.state ?? "");
  }

  /** Reads an incident without storing it. `startedAt` is when this exporter started. */
  parse(object: unknown, tick: number, startedAt: number): WatchedIncident {
    const { spec, status } = incidentSchema.parse(object);
    const { state, mode, nextCheckAt, checkedAt, finding, plan, wouldHave, restraints, requeue } = status;
    const open = isOpen(state);
    return {
      job: spec.job,
      state,
      checkedAt,
      nextCheckAt,
      printed: status.printed,
      cause: finding?.cause,
      gpus: finding?.gpus ?? 0,
      nodes: open ? (finding?.pods.map(({ node }) => node) ?? []) : [],
      crash: status.crash,
      problem: sharedProblemOf(spec.job.namespace, status, open),
      dueAt: open ? plan?.dueAt : undefined,
      plannedAt: open && (mode === "enforce" || wouldHave?.cause !== finding?.cause) ? plan?.at : undefined,
      enforced: mode === "enforce",
      inOutage: restraints.outageSince !== undefined,
      isRetrying: open && requeue !== undefined,
      freedGpus: open && requeue && requeue.resumedAt === undefined ? requeue.gpus : 0,
      heldBy: HOLDS.find((name) => plan?.blockers.some(({ rule }) => rule === name)),
      onlyWaits: open && !plan && finding?.class === "waiting",
      needsRecheck: (this.get(spec.job.uid)?.needsRecheck ?? true) && open && checkedAt < startedAt,
      tick,
    };
  }
}
