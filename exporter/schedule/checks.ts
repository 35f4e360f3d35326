import * as z from "zod";
import type { ChangeEvent } from "../../events/change.ts";
import { type JobRef, jobRefSchema } from "../../events/envelope.ts";
import { type SharedProblem, sharedProblemOf } from "../../shared/incident/related.ts";
import { isOpen } from "../../shared/incident/schema.ts";
import { parseMeta } from "../../shared/kubernetes/objects/meta.ts";
import { MINUTE, SECOND } from "../../shared/runtime/duration.ts";
import { instant } from "../../shared/runtime/instant.ts";
import type { ClusterStatistics } from "../observe/outages/cluster-statistics.ts";
import type { OwnerIndex } from "../watch/owner-index.ts";
import { BudgetQueues } from "./budget-queues.ts";
import { DelayQueue } from "./delay-queue.ts";
import type { Messages } from "./messages.ts";

/** The exporter reads only these fields of an incident, so that it works with a function of a later release. */
const incidentSchema = z.object({
  spec: z.object({ job: jobRefSchema }),
  status: z.object({
    state: z.string(),
    mode: z.string().catch(""),
    checkedAt: instant,
    nextCheckAt: instant,
    plan: z.object({ at: instant.optional(), dueAt: instant.optional() }).optional(),
    wouldHave: z.object({ cause: z.string() }).optional().catch(undefined),
    effects: z.array(z.object({ rule: z.string(), until: instant.optional() })).catch([]),
    restraints: z.object({ outageSince: instant.optional() }).catch({}),
    finding: z
      .object({
        cause: z.string(),
        class: z.string().catch(""),
        gpus: z.number(),
        pods: z.array(z.object({ node: z.string().optional() })).catch([]),
      })
      .optional(),
  }),
});

export interface Check {
  job: JobRef;
  state: string;
  nextCheckAt: number;
  cause: string | undefined;
  gpus: number;
  /** Those of its culprits. */
  nodes: (string | undefined)[];
  problem: SharedProblem | undefined;
  /** When it would be acted on, but for the budget. */
  dueAt: number | undefined;
  /** When it is to be acted on. In observe mode, only until that has been reported. */
  plannedAt: number | undefined;
  /** Its last message said that others were ahead of it. */
  wasBehind: boolean;
  enforced: boolean;
  inOutage: boolean;
  /** One of `HOLDS`, or "budget". */
  heldBy: string | undefined;
  /** It shows no error, and nothing is planned for it. */
  merelyWaits: boolean;
  /** It was last checked before this exporter started, and has had no message since. */
  needsRecheck: boolean;
  sentAt: number;
  tick: number;
}

/** The rules that keep an action back for a reason outside the job's problem. */
const HOLDS = ["paused", "noLease", "outage", "hold"];

function holdOn({ plan, effects, checkedAt }: z.infer<typeof incidentSchema>["status"]): string | undefined {
  if (!plan) return undefined;
  const effect = effects.find(({ rule, until }) => HOLDS.includes(rule) && (until === undefined || until > checkedAt));
  return effect?.rule ?? (plan.dueAt !== undefined && (plan.at ?? 0) > plan.dueAt ? "budget" : undefined);
}

/** A lost message only delays a verdict, by this much. */
export const RESEND_AFTER = 2 * MINUTE;

/** An incident that sleeps in a queue is checked once more after a message, in case that was lost. */
const FOLLOW_UP = 5 * MINUTE;

/** If the function's clock is behind ours, it answers a due check with the same time again. */
const LEAST_GAP = 250;

/** The only timer: asks for a check when an incident's nextCheckAt comes, and again for as long as it stays due. */
export class Checks {
  /** By the UID of the job. */
  readonly all = new Map<string, Check>();
  readonly #delayed = new DelayQueue<Check>();
  readonly #owners: OwnerIndex;
  readonly #messages: Messages;
  readonly #statistics: ClusterStatistics;
  readonly #lines = new BudgetQueues();
  readonly #startedAt: number;

  constructor(owners: OwnerIndex, messages: Messages, statistics: ClusterStatistics, startedAt: number) {
    this.#statistics = statistics;
    this.#owners = owners;
    this.#messages = messages;
    this.#startedAt = startedAt;
  }

  isOpen(jobUid: string): boolean {
    return isOpen(this.all.get(jobUid)?.state ?? "");
  }

  observe(object: unknown, deleted: boolean, tick: number, now: number): void {
    const { spec, status } = incidentSchema.parse(object);
    const earlier = this.all.get(spec.job.uid);
    const { state, mode, nextCheckAt, checkedAt, finding, plan, wouldHave, restraints } = status;
    const problem = deleted ? undefined : sharedProblemOf(parseMeta(object));
    const dueAt = isOpen(state) && !deleted ? plan?.dueAt : undefined;
    if (earlier) this.forget(earlier, dueAt === undefined ? now : undefined);
    if (earlier?.problem && isOpen(earlier.state) && !problem && state !== "Failed")
      this.#statistics.recovered(earlier.problem);
    if (problem) this.#statistics.failed(problem);
    if (deleted) return;
    if (dueAt !== undefined) this.#lines.join(spec.job.namespace, { uid: spec.job.uid, dueAt });
    const sentAt = earlier?.sentAt ?? 0;
    const nodes = isOpen(state) ? (finding?.pods.map(({ node }) => node) ?? []) : [];
    const check = {
      job: spec.job,
      state,
      nextCheckAt,
      cause: finding?.cause,
      gpus: finding?.gpus ?? 0,
      nodes,
      problem,
      dueAt,
      plannedAt: isOpen(state) && (mode === "enforce" || wouldHave?.cause !== finding?.cause) ? plan?.at : undefined,
      wasBehind: earlier?.wasBehind ?? false,
      enforced: mode === "enforce",
      inOutage: restraints.outageSince !== undefined,
      heldBy: holdOn(status),
      merelyWaits: isOpen(state) && !plan && finding?.class === "waiting",
      needsRecheck: (earlier?.needsRecheck ?? true) && isOpen(state) && checkedAt < this.#startedAt,
      sentAt,
      tick,
    };
    this.all.set(spec.job.uid, check);
    // Anything may have happened to a suspect job while no exporter ran.
    this.#delayed.set(
      check,
      !earlier && check.needsRecheck ? this.#startedAt : Math.max(nextCheckAt, sentAt + LEAST_GAP),
    );
    // Those ahead of it may have left while it was being checked.
    if (check.wasBehind && dueAt !== undefined && this.#lines.firstIn(spec.job.namespace) === spec.job.uid)
      this.#delayed.setIfSooner(check, Math.max(now, dueAt));
  }

  /** When to send a message that says only that a job waits. */
  inSlowLane(jobUid: string, now: number): number {
    const check = this.all.get(jobUid);
    const isKnown = check?.merelyWaits && check.needsRecheck;
    return this.#messages.inSlowLane(jobUid, now, isKnown ? "knownToWait" : "waiting");
  }

  nodeChanged(name: string, now: number): void {
    for (const check of this.all.values())
      if (check.nodes.includes(name)) this.#delayed.setIfSooner(check, now + SECOND);
  }

  /** A node that is new, or offers something new, may take a pod that fitted none. */
  capacityChanged(now: number): void {
    for (const check of this.all.values())
      if (check.cause === "NeverFits" && isOpen(check.state))
        this.#delayed.setIfSooner(check, Math.max(now + SECOND, check.sentAt + FOLLOW_UP));
  }

  /** Adds to a message what only the exporter knows of the other jobs. */
  complete({ type, data }: ChangeEvent, now: number): void {
    const check = this.all.get(data.job.uid);
    if (!check || !isOpen(check.state)) return;
    const { job, problem, dueAt } = check;
    data.contrast = problem && this.#statistics.contrastFor(problem, now);
    data.line = dueAt === undefined ? undefined : this.#lines.placeOf(job.namespace, { uid: job.uid, dueAt }, now);
    check.needsRecheck = false;
    check.wasBehind = Boolean(data.line?.ahead);
    if (type !== "dev.unstick.job.due.v1") this.#delayed.setIfSooner(check, now + FOLLOW_UP);
  }

  /** `leftAt` is given if the job has left its line for good, so that the next may have its turn. */
  forget(check: Check, leftAt: number | undefined): void {
    const { job, dueAt } = check;
    this.all.delete(job.uid);
    this.#delayed.cancel(check);
    const next =
      dueAt === undefined ? undefined : this.all.get(this.#lines.leave(job.namespace, { uid: job.uid, dueAt }) ?? "");
    if (next?.dueAt !== undefined && leftAt !== undefined)
      this.#delayed.setIfSooner(next, Math.max(leftAt, next.dueAt));
  }

  nextAt(): number {
    return this.#delayed.nextAt();
  }

  fire(now: number): void {
    for (const check of this.#delayed.takeDue(now)) {
      check.sentAt = now;
      const { job, nextCheckAt, merelyWaits } = check;
      const at = merelyWaits ? this.inSlowLane(job.uid, now) : now;
      this.#messages.checkDue(job, this.#owners.entries.get(job.uid), `${nextCheckAt}`, at);
      this.#delayed.set(check, Math.max(nextCheckAt, at + RESEND_AFTER));
    }
  }
}
