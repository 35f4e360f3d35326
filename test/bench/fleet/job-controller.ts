import { stampOf } from "../../../shared/kubernetes/objects/meta.ts";
import { MINUTE, SECOND } from "../../../shared/runtime/duration.ts";
import type { JobStatus } from "./api.ts";
import { ASSUMED } from "./assumptions.ts";
import { Timer } from "./clock.ts";
import { Dice } from "./dice.ts";
import type { Kubelet } from "./kubelet.ts";
import { condition, endOf } from "./objects.ts";
import type { Job, Pod } from "./state.ts";
import type { Submission } from "./workload.ts";
import type { World } from "./world.ts";

const backOff = (failures: number) => Math.min(10 * MINUTE, 10 * SECOND * 2 ** (failures - 1));
const activePods = (job: Job) => [...job.pods].filter(({ deletedAt }) => !deletedAt);
const has = ({ conditions }: JobStatus, type: string) =>
  conditions.some((other) => other.type === type && other.status === "True");

/** Kubernetes 1.34's controller of Indexed Jobs. */
export class JobController {
  readonly #world: World;
  readonly #kubelet: Kubelet;

  constructor(world: World, kubelet: Kubelet) {
    this.#world = world;
    this.#kubelet = kubelet;
    world.on("containerRestarted", ({ job }) => this.notice(job));
    world.on("podEnded", (pod) => this.#count(pod));
  }

  create(spec: Submission): Job {
    const { clock, seed, jobs, api } = this.#world;
    const job: Job = {
      spec,
      dice: new Dice(seed, spec.name),
      pods: new Set(),
      podsMade: 0,
      sync: new Timer(clock),
      failed: 0,
      succeeded: 0,
      backOffUntil: 0,
      run: new Timer(clock),
      saved: 0,
      accountedUntil: clock.now,
    };
    jobs.set(spec.name, job);
    api.createJob(job);
    this.notice(job);
    return job;
  }

  delete(job: Job): void {
    job.outcome ??= "deleted";
    job.sync.clear();
    this.#world.api.removeJob(job);
    this.#deletePods(job);
  }

  /** The controller gathers a second's changes to a job and its pods. */
  notice(job: Job): void {
    job.sync.setIfIdle(SECOND, () => this.#sync(job));
  }

  #count(pod: Pod): void {
    const { job } = pod;
    if (endOf(pod.container)?.exitCode === 0) job.succeeded++;
    else if (pod.counts && !(pod.disruption && job.spec.ignoresDisruptions))
      job.backOffUntil = this.#world.clock.now + backOff(++job.failed);
    this.notice(job);
  }

  #sync(job: Job): void {
    const { api, clock, ledger } = this.#world;
    const stored = api.readJob(job);
    if (!stored || has(stored.status, "Failed") || has(stored.status, "Complete")) return;
    const { suspend, avoids, status } = stored;
    const set = (type: string, value: string, reason: string, message: string) => {
      const others = status.conditions.filter((other) => other.type !== type);
      status.conditions = [...others, condition(type, value, clock.now, reason, message)];
    };

    if (suspend || has(status, "FailureTarget")) ledger.noteIntervention(job);
    if (has(status, "FailureTarget")) job.outcome ??= "failed by unstick";
    else if (this.#isPastBackoffLimit(job)) {
      job.outcome = "failed";
      set("FailureTarget", "True", "BackoffLimitExceeded", "Job has reached the specified backoff limit");
    } else if (job.succeeded === job.spec.pods) {
      job.outcome = "completed";
      set("SuccessCriteriaMet", "True", "CompletionsReached", "Reached expected number of succeeded pods");
    } else if (suspend && !has(status, "Suspended")) set("Suspended", "True", "JobSuspended", "Job suspended");
    else if (!suspend && (has(status, "Suspended") || !status.startTime)) {
      if (has(status, "Suspended")) set("Suspended", "False", "JobResumed", "Job resumed");
      status.startTime = stampOf(clock.now);
    }

    if (job.outcome || suspend) this.#deletePods(job);
    else this.#createPods(job, avoids);

    const target = status.conditions.find(({ type }) => type === "FailureTarget" || type === "SuccessCriteriaMet");
    if (target && job.pods.size === 0) {
      const type = job.outcome === "completed" ? "Complete" : "Failed";
      status.conditions.push({ ...target, type, lastTransitionTime: stampOf(clock.now) });
      clock.after(ASSUMED.finishedJobsStay, () => this.delete(job));
    }
    const active = activePods(job).length;
    const { failed, succeeded } = job;
    api.putJobStatus(job, { ...status, active, terminating: job.pods.size - active, failed, succeeded });
  }

  #isPastBackoffLimit(job: Job): boolean {
    const { backoffLimit } = job.spec;
    const restarts = activePods(job).reduce((sum, pod) => sum + pod.restarts, 0);
    return job.failed > backoffLimit || restarts >= Math.max(1, backoffLimit);
  }

  /** The controller removes its finalizer first, so these pods are not counted as failures. */
  #deletePods(job: Job): void {
    for (const pod of activePods(job)) {
      pod.counts = false;
      this.#kubelet.terminate(pod);
    }
  }

  #createPods(job: Job, avoids: string[]): void {
    const { clock } = this.#world;
    const present = [...job.pods].filter(({ counts }) => counts || job.spec.ignoresDisruptions);
    const missing = [...Array(job.spec.pods).keys()].filter((index) => !present.some((pod) => pod.index === index));
    if (missing.length === 0) return;
    if (clock.now < job.backOffUntil) clock.at(job.backOffUntil, () => this.notice(job));
    else for (const index of missing) this.#createPod(job, index, avoids);
  }

  #createPod(job: Job, index: number, avoids: string[]): void {
    const { api, clock, pods } = this.#world;
    const pod: Pod = {
      name: `${job.spec.name}-${index}-p${job.podsMade++}`,
      job,
      index,
      createdAt: clock.now,
      avoids,
      next: new Timer(clock),
      container: { is: "waiting", reason: "ContainerCreating" },
      restarts: 0,
      backOffs: 0,
      healthy: false,
      counts: true,
      events: new Map(),
      eventsRestAt: 0,
    };
    job.pods.add(pod);
    pods.set(pod.name, pod);
    api.createPod(pod);
    this.#world.emit("podCreated", pod);
  }
}
