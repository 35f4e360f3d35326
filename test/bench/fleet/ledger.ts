import { HOUR } from "../../../shared/runtime/duration.ts";
import type { Clock } from "./clock.ts";
import { type Fault, gpusHeld, type Job, type Pod, type Setback } from "./state.ts";

/** Where the GPU-hours that pods held went. Each is `kept`, `starting` or `lost`. */
export class Ledger {
  /** Work that a checkpoint or the job's end made safe. */
  kept = 0;
  /** An ordinary start, before anything went wrong. */
  starting = 0;
  readonly lost = new Map<Setback, number>();
  readonly faults: Fault[] = [];
  readonly #clock: Clock;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Call this before a job's GPUs, its setback or whether it works changes. */
  settle(job: Job): void {
    const idle = job.workingSince === undefined ? this.#clock.now - job.accountedUntil : 0;
    job.accountedUntil = this.#clock.now;
    if (job.setback) this.#lose(job.setback, gpusHeld(job) * idle);
    else this.starting += (gpusHeld(job) * idle) / HOUR;
  }

  setBack({ job, bound }: Pod, setback: Setback): void {
    if (job.outcome) return;
    this.settle(job);
    job.setback = setback;
    if (setback === "bad node") bound?.node.fault?.harmed.add(job);
  }

  /** unstick has suspended or failed the job, or deleted one of its pods. */
  noteIntervention(job: Job): void {
    if (job.workingSince !== undefined && !job.outcome) job.setback = "stopped by unstick while at work";
  }

  /** Books a stretch of work that has just ended, by how much of it was saved. */
  book(job: Job, saved: number, unsaved: number): void {
    const gpus = job.spec.pods * job.spec.gpus;
    this.kept += (gpus * saved) / HOUR;
    // Only its owner, who knows of a bug, stops a job that has had no setback.
    if (unsaved > 0) this.#lose(job.setback ?? "bug", gpus * unsaved);
  }

  #lose(setback: Setback, gpuMs: number): void {
    this.lost.set(setback, (this.lost.get(setback) ?? 0) + gpuMs / HOUR);
  }
}
