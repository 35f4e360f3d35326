import { type Logger, pino } from "pino";

/** One JSON object per line. */
export function jsonLog(stream: "stdout" | "stderr", level = "info"): Logger {
  return pino(
    { level, base: null, timestamp: pino.stdTimeFunctions.isoTime, formatters: { level: (level) => ({ level }) } },
    process[stream],
  );
}
