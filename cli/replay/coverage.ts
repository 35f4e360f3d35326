import type { Declarations } from "../../shared/kinds/registry.ts";
import { stampOf } from "../../shared/kubernetes/objects/meta.ts";
import { formatDuration } from "../../shared/runtime/duration.ts";
import type { Notification } from "../../simulator/recordings/records.ts";
import { counted, grouped } from "../output/text.ts";
import { JobCount } from "./job-count.ts";
import { type JobTimeline, type Outcome, outcomeOf } from "./timeline.ts";

const OUTCOMES: [Outcome, string][] = [
  ["failed", "failed by unstick"],
  ["saved", "saved by a requeue"],
  ["requeued", "still requeued"],
  ["replaced", "had a pod replaced"],
  ["recovered", "recovered"],
  ["stuck", "still stuck"],
  ["ended", "ended otherwise"],
];

/** What the input covers. */
export class Coverage {
  from = Number.POSITIVE_INFINITY;
  until = Number.NEGATIVE_INFINITY;
  readonly jobs: JobCount;
  /** Whether the input has metrics, which hang detection needs. */
  hasSignals = false;

  constructor(policy: Declarations) {
    this.jobs = new JobCount(policy);
  }

  async *follow(batches: AsyncIterable<Notification[]>): AsyncGenerator<Notification[]> {
    for await (const batch of batches) {
      for (const { time, object, deleted, signal } of batch) {
        if (time < this.from) this.from = time;
        if (time > this.until) this.until = time;
        if (signal) this.hasSignals = true;
        if (object) this.jobs.add(object, deleted);
      }
      yield batch;
    }
  }

  /** The time of day, and the date too where the input spans several. */
  readonly clock = (time: number): string => {
    const day = (of: number) => stampOf(of).slice(0, 10);
    const dated = day(this.from) !== day(this.until) || day(time) !== day(this.from);
    return stampOf(time)
      .slice(dated ? 5 : 11, 19)
      .replace("T", " ");
  };

  get heading(): string {
    const start = stampOf(this.from).slice(0, 16).replace("T", " ");
    return `What enforce mode would have done in the ${formatDuration(this.until - this.from)} from ${start} UTC`;
  }

  tally(jobTimelines: JobTimeline[]): string {
    const outcomes = jobTimelines.map(outcomeOf);
    const counts = OUTCOMES.map(([outcome, text]) => ({
      text,
      count: outcomes.filter((other) => other === outcome).length,
    }));
    const parts = [...counts, { text: "left alone", count: this.jobs.total - jobTimelines.length }]
      .filter(({ count }) => count > 0)
      .map(({ count, text }) => `${grouped(count)} ${text}`);
    return `${counted(Math.max(this.jobs.total, jobTimelines.length), "job")}${parts.length > 0 ? ": " : ""}${parts.join(", ")}.`;
  }
}
