import { stripVTControlCharacters } from "node:util";
import { startOf } from "../kubernetes/objects/privacy.ts";

export interface Line {
  /** Its place in the log. */
  at: number;
  /** Without the labels that launchers put before it. */
  text: string;
  /** Those labels, which tell apart the processes that share a log. */
  process: string;
  rank: number | undefined;
}

export const MOST_LINES = 2000;
const LONGEST_LINE = 2000;

/** The first group, if there is one, is the global rank. */
const LABELS = [
  // PyTorch, on uncaught exceptions and on its own messages.
  /^\[rank(\d+)\]: ?/,
  // torchrun --tee, with the local rank.
  /^\[default\d+\]:/,
  // mpirun --tag-output, and Horovod.
  /^\[(?:[^\s,\]]+,)?(\d+)\] ?<std(?:out|err)>: ?/,
  // Ray's workers, and vLLM's.
  /^\([^()]{0,200}pid=\d+[^()]{0,100}\) ?/,
  // pdsh, which DeepSpeed uses, names the host.
  /^(?:\d+\.\d+\.\d+\.\d+|[a-z][a-z\d.-]*-\d+): /,
  // The margin of an exception group.
  /^ {2,8}\| /,
];
const MOST_LABELS = 4;

/** vLLM's logger begins each line of a traceback with this. */
const LOGGER = /^ERROR \d\d-\d\d [\d:]{8} \[?[\w./-]{1,80}:\d+\] /;

/** The end of a log, as a terminal would show it. */
export function linesOf(log: string): Line[] {
  return log
    .split("\n")
    .slice(-MOST_LINES)
    .flatMap(unfold)
    .slice(-MOST_LINES)
    .map((line, at) => withoutLabels(stripVTControlCharacters(line).trimEnd(), at));
}

/** A progress bar redraws its line, an error may follow it on that line, and a JSON logger escapes a traceback. */
function unfold(line: string): string[] {
  if (line.startsWith("{") && /Traceback \(most recent call last\):\\n|\\n\\tat /.test(line)) {
    return line.split("\\n").map((part) => startOf(part, LONGEST_LINE).replaceAll('\\"', '"').replaceAll("\\t", "\t"));
  }
  const trimmed = line.trimEnd();
  const shown = startOf(trimmed.slice(trimmed.lastIndexOf("\r") + 1), LONGEST_LINE);
  return shown.split(/(?<=(?:it\/s|s\/it|B\/s)(?:, [^\]]{0,100})?\])(?=\S)/);
}

function withoutLabels(line: string, at: number): Line {
  const result: Line = { at, text: line, process: "", rank: undefined };
  for (let count = 0; count < MOST_LABELS; count++) {
    const [label, rank] = LABELS.map((pattern) => pattern.exec(result.text)).find(Boolean) ?? [];
    if (!label) break;
    result.text = result.text.slice(label.length);
    result.process += label.replace("|", "").trim();
    if (rank) result.rank = Number(rank.slice(0, 9));
  }
  return { ...result, text: result.text.replace(LOGGER, "") };
}

const WARNING = /\b(?:WARN(?:ING)?|[Ww]arning)\b|[a-z]Warning: |^\[?W\d{0,4} |: W \S+:\d+\]/;
const ERROR = /\b(?:ERROR|FATAL|CRITICAL|SEVERE)\b|\b(?:[Ee]rror|[Ff]atal)(?::| in )|^\[?E\d{0,4} |: E \S+:\d+\]/;
const INFO = /\b(?:INFO|DEBUG)\b|^\[?I\d{0,4} |: I \S+:\d+\]/;

/** The level that a logger gave the line. Loggers put it before the message, so the first one counts. */
export function levelOf(text: string): "error" | "warning" | "info" | undefined {
  const levels = [
    { level: "error", at: text.search(ERROR) },
    { level: "warning", at: text.search(WARNING) },
    { level: "info", at: text.search(INFO) },
  ] as const;
  return levels.filter(({ at }) => at >= 0).sort((a, b) => a.at - b.at)[0]?.level;
}

/** As a training loop or a progress bar prints it. */
export const isProgress = (text: string) =>
  /\b(?:step|epoch|iter(?:ation)?|loss)['"]?[ :=[]{1,3}\d|\d ?(?:it\/s|s\/it)\b/i.test(text);

export const soundsBad = (text: string) =>
  /error|fatal|fail|denied|not found|not set|no such|no module|cannot|can't|could not|unable|unbound|insufficient|out of memory|bad |lost|timeout|timed out|shut down|xid|NCCL WARN/i.test(
    text,
  );
