import type { Timeline } from "../../../shared/classifier/outages/evidence.ts";
import { SECOND } from "../../../shared/runtime/duration.ts";

const STEP = 10 * SECOND;
const stepOf = (time: number) => Math.ceil(time / STEP);

const KEYS_KEPT = 10_000;

/**
 * Counts keys by the time at which each was first added, to the next 10 seconds. Only the latest keys are remembered, so
 * one that comes again after many thousands of others counts twice.
 */
export class Tally implements Timeline {
  #steps = new Map<string, number>();
  #olderSteps = new Map<string, number>();
  readonly #counts = new Map<number, number>();

  get isEmpty(): boolean {
    return this.#counts.size === 0;
  }

  add(key: string, at: number): void {
    if (this.#steps.has(key) || this.#olderSteps.has(key)) return;
    if (this.#steps.size >= KEYS_KEPT) [this.#olderSteps, this.#steps] = [this.#steps, new Map()];
    const step = stepOf(at);
    this.#steps.set(key, step);
    this.#counts.set(step, (this.#counts.get(step) ?? 0) + 1);
  }

  remove(key: string): void {
    const step = this.#steps.get(key) ?? this.#olderSteps.get(key);
    if (step === undefined) return;
    this.#steps.delete(key);
    this.#olderSteps.delete(key);
    const left = (this.#counts.get(step) ?? 0) - 1;
    if (left > 0) this.#counts.set(step, left);
    else this.#counts.delete(step);
  }

  forgetBefore(time: number): void {
    const first = stepOf(time);
    for (const steps of [this.#steps, this.#olderSteps])
      for (const [key, step] of steps) if (step < first) steps.delete(key);
    for (const step of this.#counts.keys()) if (step < first) this.#counts.delete(step);
  }

  between(from: number, to: number): number {
    return this.#within(from, to).reduce((sum, [, count]) => sum + count, 0);
  }

  moments(from: number, to: number): number[] {
    return this.#within(from, to).map(([step]) => step * STEP);
  }

  #within(from: number, to: number): [step: number, count: number][] {
    const found: [number, number][] = [];
    for (let step = stepOf(from) + 1; step <= stepOf(to); step++) {
      const count = this.#counts.get(step);
      if (count) found.push([step, count]);
    }
    return found;
  }
}
