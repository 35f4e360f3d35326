import { isDeepStrictEqual } from "node:util";
import pLimit from "p-limit";
import type { Output, Sample } from "../../../events/signals.ts";
import type { HangLease } from "../../../shared/incident/hang-lease.ts";
import type { ApiCluster } from "../../../shared/kubernetes/api/api-cluster.ts";
import { SECOND } from "../../../shared/runtime/duration.ts";
import { messageOf } from "../../../shared/runtime/errors.ts";
import type { Log } from "../../../shared/runtime/log.ts";
import { sleep } from "../../../shared/runtime/sleep.ts";
import { readLastLines } from "../../../shared/signals/last-lines.ts";
import type { Readings, SignalSource } from "../../../shared/signals/source.ts";
import type { Hangs, LogsWanted } from "./hangs.ts";

export interface PollerOptions {
  cluster: ApiCluster;
  source: SignalSource;
  log: Log;
  /** Absent where nothing is acted on. */
  lease?: HangLease;
  /** A recording reads logs at least this often, since it may be replayed under any policy. */
  recorder?: { logsEvery: number; onSample(sample: Sample): void; onOutput(output: Output): void };
}

const JOBS_AT_ONCE = 4;
/** A log that cannot be read is asked for again after this many polls. */
const RETRY_AFTER_POLLS = 3;

type Step = "metrics" | "logs" | "Lease";

/** Polls on the real clock for `Hangs`: the metrics of all pods, and then the logs of idle jobs. */
export class Poller {
  /** When the metrics were last read whole. */
  sampledAt: number | undefined;
  #readings: Readings = new Map();
  /** So that an error which lasts is logged once. */
  readonly #failing = new Set<Step>();
  /** By the job's UID. */
  readonly #unread = new Map<string, { at: number; error: unknown }>();
  readonly #hangs: Hangs;
  readonly #options: PollerOptions;

  constructor(hangs: Hangs, options: PollerOptions) {
    this.#hangs = hangs;
    this.#options = options;
  }

  async run(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const next = Date.now() + this.#hangs.pace.every;
      await this.poll(signal);
      await sleep(Math.max(SECOND, next - Date.now()), signal);
    }
  }

  async poll(signal: AbortSignal): Promise<void> {
    await this.#try("metrics", signal, () => this.#sample(signal));
    if (this.#failing.has("metrics")) this.#hangs.tidy(Date.now());
    await this.#try("logs", signal, () => this.#readLogs(signal));
    await this.#try("Lease", signal, async () =>
      this.#options.lease?.save(this.#hangs.toConfirm(Date.now()), Date.now()),
    );
  }

  async #sample(signal: AbortSignal): Promise<void> {
    // Date the sample by the request, since the response may be slow.
    const askedAt = Date.now();
    const { window, readings } = await this.#options.source.read(this.#hangs.pace.window, signal);
    const ours = new Map(
      [...this.#hangs.runningPods()].flatMap((key) => {
        const reading = readings.get(key);
        return reading ? [[key, reading] as const] : [];
      }),
    );
    const changed: Sample["changed"] = {};
    for (const key of this.#readings.keys()) if (!ours.has(key)) changed[key] = null;
    for (const [key, reading] of ours) if (!isDeepStrictEqual(reading, this.#readings.get(key))) changed[key] = reading;
    this.#readings = ours;
    const sample = { windowSeconds: window / SECOND, isFirst: this.sampledAt === undefined || undefined, changed };
    this.sampledAt = askedAt;
    this.#hangs.observeSample(sample, askedAt);
    this.#options.recorder?.onSample(sample);
  }

  /** One job's unreadable log holds up no other job's, and however many there are, the next sample comes in time. */
  async #readLogs(signal: AbortSignal): Promise<void> {
    const { cluster, recorder } = this.#options;
    const now = Date.now();
    const { every, window } = this.#hangs.pace;
    for (const [uid, { at }] of this.#unread) if (at + RETRY_AFTER_POLLS * every <= now) this.#unread.delete(uid);
    const wanted = this.#hangs.logsWanted(now, recorder?.logsEvery).filter(({ jobUid }) => !this.#unread.has(jobUid));
    const deadline = now + window / 2;
    const read = async ({ jobUid, namespace, pods }: LogsWanted) => {
      // The rest are first in the next poll.
      if (Date.now() > deadline || signal.aborted) return;
      try {
        const output = { jobUid, lastLines: await readLastLines(cluster, namespace, pods, signal) };
        this.#hangs.observeOutput(output, Date.now());
        recorder?.onOutput(output);
      } catch (error) {
        this.#unread.set(jobUid, { at: now, error });
      }
    };
    const limit = pLimit(JOBS_AT_ONCE);
    await Promise.all(wanted.map((job) => limit(read, job)));
    const [unread] = this.#unread.values();
    if (unread) throw unread.error;
  }

  async #try(step: Step, signal: AbortSignal, work: () => Promise<void>): Promise<void> {
    const { log } = this.#options;
    try {
      await work();
      if (this.#failing.delete(step) && step === "metrics") log.info({}, "the metrics are back");
    } catch (error) {
      if (!this.#failing.has(step) && !signal.aborted)
        log.warn({ reason: messageOf(error) }, `cannot use the ${step}, so hangs that depend on it are not acted on`);
      this.#failing.add(step);
    }
  }
}
