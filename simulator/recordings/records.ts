import * as z from "zod";
import type { RecordedCrash } from "../../events/crash.ts";
import { firstIssue } from "../../events/envelope.ts";
import {
  CRASHED,
  changeSchema,
  OBSERVED,
  OUTPUT,
  RECORDING,
  recordingLineSchema,
  SAMPLED,
  STARTED,
} from "../../events/recording.ts";
import type { Output, Sample } from "../../events/signals.ts";
import { InputError, quote } from "../../shared/files/input-error.ts";
import { type Document, isObject } from "../../shared/files/lists.ts";
import { parserOf } from "../../shared/kubernetes/objects/parser.ts";
import { type Stored, storedSchema } from "../table.ts";

/** One watch notification, and when it arrived. Without an object it only says that time has passed. */
export interface Notification {
  time: number;
  object: Stored | undefined;
  deleted: boolean;
  /** In place of an object. */
  signal?: Sample | Output;
  /** In place of an object. */
  crash?: RecordedCrash;
  /** File and line, for errors. */
  source: string;
  line: number;
  /** The file says that its watching begins or ends here. */
  edge?: "start" | "end";
}

export interface Entry extends Notification {
  /** `untimed` is kubectl's output, which does not say when a notification arrived. Its time is NaN. */
  format: "recording" | "timed" | "untimed";
  /** It may be part of the listing that a watch begins with. */
  added: boolean;
}

const REMEDY =
  "Replay reads `unstick record` files, {time, type, object} lines, and `kubectl get --watch --output-watch-events -o json`.";

// Also as `date` prints it. Without an offset the time would depend on where the replay runs.
const timeSchema = z
  .string()
  .transform((time) => time.replace(" ", "T").replace(/([+-]\d\d)(\d\d)$/, "$1:$2"))
  .pipe(z.iso.datetime({ offset: true, error: "expected a time such as 2026-01-31T09:00:00Z" }));
const parseWatch = parserOf(
  z.object({
    time: timeSchema.optional(),
    type: z.enum([...changeSchema.options, "BOOKMARK", "ERROR"]),
    object: z.unknown().optional(),
  }),
);
const parseOwn = parserOf(recordingLineSchema);
const parseStored = parserOf(storedSchema);

/** Reads one document of any format that replay knows. */
export function entryOf({ value, line }: Document, source: string): Entry {
  try {
    const { format, time, type, object, edge, signal, crash } = read(value);
    return {
      time: time === undefined ? Number.NaN : Date.parse(time),
      object: type === undefined ? undefined : checked(parseStored, object, "in its object, "),
      deleted: type === "DELETED",
      added: type === "ADDED",
      source,
      line,
      edge,
      signal,
      crash,
      format,
    };
  } catch (error) {
    throw error instanceof InputError ? error.in(source, line) : error;
  }
}

interface Fields extends Pick<Entry, "format" | "edge" | "signal" | "crash"> {
  time?: string;
  type?: z.infer<typeof changeSchema>;
  object?: unknown;
}

function read(value: unknown): Fields {
  if (!isObject(value)) throw new InputError("this is not an object", REMEDY);
  if ("specversion" in value) return readOwn(value);
  // Without --output-watch-events, kubectl prints bare objects.
  if ("metadata" in value) return { format: "untimed", type: "ADDED", object: value };
  const { time, type, object } = checked(parseWatch, value);
  const format = time === undefined ? "untimed" : "timed";
  return type === "BOOKMARK" || type === "ERROR" ? { format, time } : { format, time, type, object };
}

function readOwn(value: Record<string, unknown>): Fields {
  const type = `${value.type}`;
  if (!type.startsWith(RECORDING)) throw new InputError(`a ${quote(type)} event is not a recording line`, REMEDY);
  if (!type.endsWith(".v1")) {
    throw new InputError(
      `${quote(type)} is of an unknown version of the recording format`,
      "Upgrade unstick to read it.",
    );
  }
  const own = checked(parseOwn, value);
  const { time } = own;
  if (own.type === OBSERVED) return { format: "recording", time, type: own.data.type, object: own.data.object };
  if (own.type === CRASHED) return { format: "recording", time, crash: own.data };
  if (own.type === SAMPLED || own.type === OUTPUT) return { format: "recording", time, signal: own.data };
  return { format: "recording", time, edge: own.type === STARTED ? "start" : undefined };
}

function checked<T>(parse: (input: unknown) => T, input: unknown, where = ""): T {
  try {
    return parse(input);
  } catch (error) {
    throw error instanceof z.ZodError ? new InputError(`${where}${firstIssue(error)}`, REMEDY) : error;
  }
}
