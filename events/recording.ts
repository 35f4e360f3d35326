import * as z from "zod";
import { recordedCrashSchema } from "./crash.ts";
import { timestamp } from "./envelope.ts";
import { outputSchema, sampleSchema } from "./signals.ts";

/** Every line's type begins with this, and ends with the version of the format. */
export const RECORDING = "dev.unstick.recording.";

export const STARTED = `${RECORDING}started.v1`;
export const OBSERVED = `${RECORDING}observed.v1`;
export const HEARTBEAT = `${RECORDING}heartbeat.v1`;
export const SAMPLED = `${RECORDING}sampled.v1`;
export const OUTPUT = `${RECORDING}output.v1`;
export const CRASHED = `${RECORDING}crashed.v1`;

export const changeSchema = z.enum(["ADDED", "MODIFIED", "DELETED"]);

const line = { specversion: z.literal("1.0"), id: z.string().min(1), source: z.string().min(1), time: timestamp };

/** One line of a recording: a CloudEvent, whose time is when the recorder wrote it down. */
export const recordingLineSchema = z.discriminatedUnion("type", [
  z.object({
    ...line,
    type: z.literal(STARTED),
    data: z.object({ recorder: z.string(), namespaces: z.array(z.string()).optional() }),
  }),
  z.object({ ...line, type: z.literal(OBSERVED), data: z.object({ type: changeSchema, object: z.unknown() }) }),
  // The API server still answered, so the silence before this line is the cluster's own.
  z.object({ ...line, type: z.literal(HEARTBEAT) }),
  z.object({ ...line, type: z.literal(SAMPLED), data: sampleSchema }),
  z.object({ ...line, type: z.literal(OUTPUT), data: outputSchema }),
  z.object({ ...line, type: z.literal(CRASHED), data: recordedCrashSchema }),
]);

export type RecordingLine = z.infer<typeof recordingLineSchema>;

type Content<Line> = Line extends unknown ? Omit<Line, keyof typeof line> : never;
export type RecordingContent = Content<RecordingLine>;
