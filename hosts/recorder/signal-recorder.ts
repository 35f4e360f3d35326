import { OUTPUT, type RecordingContent, SAMPLED } from "../../events/recording.ts";
import { Exporter } from "../../exporter/exporter.ts";
import { Poller, type PollerOptions } from "../../exporter/observe/hangs/poller.ts";
import type { Sink } from "../../exporter/watch/list-watch.ts";
import { paceOf } from "../../shared/classifier/hangs/times.ts";
import { EVENTS, NODES, type Resource } from "../../shared/kubernetes/objects/resource.ts";
import type { Policy } from "../../shared/policy/schema.ts";

/** A replay can act only just after it has seen the logs, so it is this many polls late at most. */
const LOGS_EVERY_ROUNDS = 3;

/** Records metrics and the times of log lines. A private exporter, which sends nothing, tracks which pods are running or idle. */
export class SignalRecorder {
  readonly #exporter: Exporter;
  readonly #poller: Poller | undefined;

  constructor(
    policy: Policy,
    options: Pick<PollerOptions, "cluster" | "source" | "log">,
    write: (content: RecordingContent) => void,
  ) {
    const exporter = new Exporter("", policy, Date.now());
    const recorder: PollerOptions["recorder"] = {
      logsEvery: LOGS_EVERY_ROUNDS * paceOf(policy).every,
      onSample: (data) => write({ type: SAMPLED, data }),
      onOutput: (data) => write({ type: OUTPUT, data }),
    };
    this.#exporter = exporter;
    this.#poller = exporter.hangs && new Poller(exporter.hangs, { ...options, recorder });
  }

  /** A sink that passes everything on to the given one. */
  beside(sink: Sink, resource: Resource, namespace: string | undefined): Sink {
    if (resource === EVENTS || resource === NODES) return sink;
    const exporter = this.#exporter;
    return {
      observe(type, object) {
        sink.observe(type, object);
        exporter.observe(resource, object, type === "DELETED", Date.now());
        exporter.takeDue(Date.now(), Number.POSITIVE_INFINITY);
      },
      beginList() {
        const [endOwn, endExporters] = [sink.beginList(), exporter.beginList(resource, namespace)];
        return () => {
          endOwn();
          endExporters(Date.now());
        };
      },
    };
  }

  async run(signal: AbortSignal): Promise<void> {
    await this.#poller?.run(signal);
  }
}
