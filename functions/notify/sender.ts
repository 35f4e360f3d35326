import { HOUR, MINUTE } from "../../shared/runtime/duration.ts";
import type { Log } from "../../shared/runtime/log.ts";
import { backOff, sleep } from "../../shared/runtime/sleep.ts";
import { post } from "./post.ts";
import type { Delivery } from "./target.ts";

/** One absurd Retry-After must not silence a route for good. */
const LONGEST_RETRY_AFTER = HOUR;
const WARN_EVERY = 5 * MINUTE;

export interface Failure {
  reason: string;
  /** The endpoint rejected the request. Trying again would not help. */
  refused: boolean;
}

/** Makes one route's deliveries, one at a time, with retries. */
export class Sender {
  readonly #route: string;
  readonly #log: Log;
  readonly #stop: AbortSignal;
  /** Retry-After applies to the endpoint, so it also delays the deliveries that follow. */
  #notBefore = 0;
  /** Unlike a Retry-After, the gap between two requests is always waited out. */
  #gapEndsAt = 0;
  #warnedAt = 0;

  constructor(route: string, log: Log, stop: AbortSignal) {
    this.#route = route;
    this.#log = log;
    this.#stop = stop;
  }

  get notBefore(): number {
    return this.#notBefore;
  }

  /** Resolves to the last failure, or to undefined once delivered. A late delivery still gets one try. */
  async deliver(delivery: Delivery, retryUntil: number): Promise<Failure | undefined> {
    const { request, gapMs = 0 } = delivery;
    if (!request) return undefined;
    let reason = "held back by an earlier Retry-After";
    let nextTry = this.#notBefore;
    for (let failures = 0; ; failures++) {
      const wait = nextTry - Date.now();
      if (wait > 0 && nextTry > retryUntil) return { reason, refused: false };
      const pause = Math.max(wait, this.#gapEndsAt - Date.now());
      if (pause > 0) await sleep(pause, this.#stop);
      if (this.#stop.aborted) return { reason: failures > 0 ? reason : "stopped before the first try", refused: false };

      const answer = await post(request(), this.#stop);
      this.#gapEndsAt = Date.now() + gapMs;
      if (answer.kind === "accepted") return undefined;
      if (answer.kind === "refused") return { reason: answer.reason, refused: true };
      reason = answer.reason;
      if (Date.now() - this.#warnedAt > WARN_EVERY) {
        this.#warnedAt = Date.now();
        this.#log.warn({ route: this.#route, reason }, "delivery failed");
      }
      this.#notBefore = Date.now() + Math.min(answer.retryAfterMs, LONGEST_RETRY_AFTER);
      nextTry = Math.max(this.#notBefore, Date.now() + backOff(failures));
    }
  }
}
