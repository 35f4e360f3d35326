import type { Sample } from "../../events/signals.ts";
import { InputError } from "../../shared/files/input-error.ts";
import { SECOND } from "../../shared/runtime/duration.ts";
import type { Notification } from "./records.ts";

/** Nearly two years at the default pace. */
const MAX_SAMPLES = 1_000_000;
/** The recorder takes a sample every ten seconds at most. After its clock is set back, many share one time. */
const FASTEST = { every: SECOND, burst: 1000 };
/** Over three times the pods of the largest cluster that Kubernetes supports. */
const MAX_PODS = 500_000;

/** Replay checks every running pod at each sample of the metrics, so a short line can cost far more than its length. */
export class SampleLimits {
  readonly #pods = new Set<string>();
  #count = 0;
  #burst = 0;
  #lastAt = 0;

  /** Throws a UserError at the first sample that is over a limit. */
  check({ isFirst, changed }: Sample, { time, source, line }: Notification): void {
    const remedy = "Check that `unstick record` wrote this file, or split it.";
    const overLimit = (limit: string) =>
      new InputError(`the metrics are over the limit of ${limit}`, remedy).in(source, line);
    this.#burst = Math.max(0, this.#burst - Math.max(0, time - this.#lastAt) / FASTEST.every) + 1;
    this.#lastAt = Math.max(this.#lastAt, time);
    if (this.#burst > FASTEST.burst) throw overLimit("one sample a second");
    if (++this.#count > MAX_SAMPLES) throw overLimit(`${MAX_SAMPLES} samples`);
    if (isFirst) this.#pods.clear();
    for (const [pod, reading] of Object.entries(changed)) this.#pods[reading ? "add" : "delete"](pod);
    if (this.#pods.size > MAX_PODS) throw overLimit(`${MAX_PODS} measured pods`);
  }
}
