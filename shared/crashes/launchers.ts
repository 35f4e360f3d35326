import type { Line } from "./log-lines.ts";

/** What torchrun, DeepSpeed and mpirun print about the processes that they run, and what tools print as they exit. */
const CLOSING_TEXT = [
  /torch[./]distributed[./](?:elastic|run|launch)|\[(?:launch|runner)\.py:\d+:/,
  /(?:Sending|Closing) process \d+ (?:closing|via) signal|failed \(exitcode: |destroy_process_group\(\) was not called/,
  /^\S+ FAILED$|^(?:Other )?Failures:$|^Root Cause \(first observed failure\):$|^\[\d+\]:$|^[-=*]{20,}$/,
  /^Primary job {1,2}terminated normally|^a non-zero exit code\. Per user-direction/,
  /^Killing subprocess \d|^pdsh@|^wandb: (?!ERROR)| NCCL INFO |resource_tracker: /,
];

export const isClosingText = (text: string) => CLOSING_TEXT.some((pattern) => pattern.test(text));

const OPEN_MPI = /^(?:mpirun|mpiexec|prterun|orterun) (?:detected|noticed|has exited)|^Primary job {1,2}terminated/;
const LAUNCHER = /torch[./]distributed[./]elastic|\[launch\.py:\d+:|BAD TERMINATION/;

/** Several processes write to this log. */
export const hasLauncher = (lines: Line[]) => lines.some(({ text }) => LAUNCHER.test(text) || OPEN_MPI.test(text));

/** Processes on other machines may write to this log. */
export const isRelayed = (lines: Line[]) =>
  lines.some(
    ({ text, process }) =>
      /<std|ip=|^[a-z\d]/.test(process) ||
      OPEN_MPI.test(text) ||
      /^pdsh@|BAD TERMINATION|\bray::|\bray\.exceptions\.|org\.apache\.spark\.|\/job:\w+\/replica:/.test(text),
  );

/** What a launcher, a shell or a runtime says of the first process that failed. */
export interface Death {
  line: Line;
  /** Without the start of the line, where DeepSpeed repeats the command. */
  words: string;
  rank: number | undefined;
  /** As in SIGKILL. Absent if the process exited by itself. */
  signal: string | undefined;
}

/** With Linux's numbers and the shell's words. */
const SIGNALS = [
  { name: "SIGILL", number: 4, words: "Illegal instruction" },
  { name: "SIGABRT", number: 6, words: "Aborted" },
  { name: "SIGBUS", number: 7, words: "Bus error" },
  { name: "SIGFPE", number: 8, words: "Floating point exception" },
  { name: "SIGKILL", number: 9, words: "Killed" },
  { name: "SIGSEGV", number: 11, words: "Segmentation fault" },
  { name: "SIGTERM", number: 15, words: "Terminated" },
];

/** A negative code is a signal's number. */
const DEATHS = [
  /failed \(exitcode: (?:-(?<signal>\d+)|\d+)\) local_rank/,
  /exits with return code = (?:-(?<signal>\d+)|\d+)/,
  /\w{0,7} noticed that process rank (?<rank>\d+) with PID \d+ on node \S+ exited on signal (?<signal>\d+)/,
  /^ *Process name: \[[^\s\]]+\]?,(?<rank>\d+)\]$/,
  /YOUR APPLICATION TERMINATED WITH THE EXIT STRING: [\w ]{1,40}\(signal (?<signal>\d+)\)/,
  /process (?<rank>\d+) terminated with (?:signal (?<signal>SIG\w+)|exit code)/,
  /died with <Signals\.(?<signal>SIG\w+)/,
  /^# {2}(?<signal>SIG[A-Z]+) \(0x/,
  new RegExp(
    `^(?:Fatal Python error: |\\S+: line \\d+: +\\d+ )?(?<signal>${SIGNALS.map(({ words }) => words).join("|")})(?:$| {2}| +\\(core)`,
  ),
];

/** As torchrun's summary has it, which may be all that is left of the log. */
const ROOT_CAUSE = /^ {2}exitcode {2}: (?:-(?<signal>\d+)|\d+) /;

export function firstDeath(lines: Line[]): Death | undefined {
  // torchrun lists the other failures before the first one.
  const rootAt = lines.findLastIndex(({ text }) => text.startsWith("Root Cause (first observed failure)"));
  const summary = rootAt < 0 ? [] : lines.slice(rootAt);
  const rootRank = summary.map(({ text }) => /^ {2}rank {6}: (\d{1,9}) /.exec(text)?.[1]).find(Boolean);
  return deathAmong(lines, DEATHS, rootRank) ?? deathAmong(summary, [ROOT_CAUSE], rootRank);
}

function deathAmong(lines: Line[], patterns: RegExp[], rootRank: string | undefined): Death | undefined {
  for (const [index, line] of lines.entries()) {
    // mpirun breaks its sentence in two.
    const text = line.text.endsWith(" exited on") ? `${line.text} ${lines[index + 1]?.text}` : line.text;
    const match = patterns.map((pattern) => pattern.exec(text)).find(Boolean);
    if (!match) continue;
    const { rank = rootRank, signal } = match.groups ?? {};
    const words = text.slice(match.index).trim();
    return { line, words, rank: rank ? Number(rank.slice(0, 9)) : undefined, signal: signal && signalName(signal) };
  }
  return undefined;
}

function signalName(word: string): string {
  const known = SIGNALS.find(({ number, words }) => word === `${number}` || word === words);
  return known?.name ?? (word.startsWith("SIG") ? word : `signal ${word}`);
}
