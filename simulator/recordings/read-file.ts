import type { OnProgress } from "../../shared/files/bytes.ts";
import { readDocuments } from "../../shared/files/documents.ts";
import { InputError, nameOf } from "../../shared/files/input-error.ts";
import { DAY, formatDuration, MINUTE } from "../../shared/runtime/duration.ts";
import { InferredClock } from "./infer-times.ts";
import { type Entry, entryOf, type Notification } from "./records.ts";
import { SampleLimits } from "./sample-limits.ts";

export interface ReadOptions {
  onProgress?: OnProgress;
  /** Something that makes the verdicts less certain. */
  onWarning?(text: string): void;
}

/** The recorder writes a heartbeat every ten seconds, for as long as the API server answers. */
const LONGEST_SILENCE = MINUTE;
/** A step like this is a wrong date. Simulating it could take hours, and every verdict in it would be false. */
const LONGEST_STEP = 90 * DAY;

/** The notifications of one file, each with a time. A bad line throws after the lines before it are yielded. */
export async function* readFile(source: string, options: ReadOptions): AsyncGenerator<Notification[]> {
  const clock = new InferredClock();
  const samples = new SampleLimits();
  const out: Entry[] = [];
  let last: Entry | undefined;
  try {
    for await (const documents of readDocuments(source, options)) {
      for (const document of documents) {
        const entry = entryOf(document, source);
        checkStep(last, entry, options);
        if (entry.signal && "changed" in entry.signal) samples.check(entry.signal, entry);
        if (entry.format === "untimed") clock.date(entry, out);
        else out.push(entry);
        last = entry;
      }
      if (out.length > 0) yield out.splice(0);
    }
    // A file that merely stops may go on in another, or cover a kind that had no more changes.
    if (last?.format === "recording" || (last?.format === "timed" && !last.object)) {
      out.push({ ...last, object: undefined, signal: undefined, edge: "end" });
    }
  } finally {
    clock.flush(out);
    if (out.length > 0) yield out;
  }
}

function checkStep(last: Entry | undefined, { time, format, edge, source, line }: Entry, { onWarning }: ReadOptions) {
  if (!last) {
    if (format === "untimed") onWarning?.(`${nameOf(source)} has no times, so they are inferred and may be early.`);
    return;
  }
  if ((format === "untimed") !== (last.format === "untimed")) {
    const problem = `this line has ${format === "untimed" ? "no time" : "a time"}, unlike those before it`;
    throw new InputError(problem, "Fix the line, or give each format a file of its own.").in(source, line);
  }
  const step = edge === "start" ? 0 : time - last.time;
  if (Math.abs(step) > LONGEST_STEP) {
    const problem = `its time is ${formatDuration(Math.abs(step))} ${step > 0 ? "after" : "before"} that of line ${last.line}`;
    throw new InputError(problem, "Fix the time, or replay the two parts one by one.").in(source, line);
  }
  if (format === "recording" && step > LONGEST_SILENCE) {
    onWarning?.(
      `${nameOf(source)}:${line}: the recorder heard nothing for ${formatDuration(step)}, so a verdict in that time may be wrong.`,
    );
  }
}
