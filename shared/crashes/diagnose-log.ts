import type { CrashKind } from "../../events/crash.ts";
import type { Run } from "../kubernetes/objects/pod.ts";
import { describeExit } from "../kubernetes/objects/pod-facts.ts";
import { hideSecrets, startOf } from "../kubernetes/objects/privacy.ts";
import type { CrashPattern } from "./crash.ts";
import { lastWorkAt, outputOf } from "./ending.ts";
import { type Exception, exceptionsIn, type Link } from "./exceptions.ts";
import { type Death, firstDeath, hasLauncher, isRelayed } from "./launchers.ts";
import { type Line, levelOf, linesOf, soundsBad } from "./log-lines.ts";
import { PROGRAM_EXCEPTIONS, says, wordingOf } from "./patterns.ts";

export interface Diagnosis {
  kind: CrashKind;
  error: string;
  traceback?: string;
  rank?: number;
  /** What the error is: one that the output states, the output's last line, or only the exit status. */
  basis: "error" | "lastLine" | "status";
  /** The error may be that of a process on another machine. */
  relayed: boolean;
}

export type Exit = Pick<Run, "exitCode" | "reason">;

/** An error that may be the real one. */
interface Candidate {
  kind: CrashKind;
  error: string;
  line: Line;
  lines: Line[];
  fate?: Exception["fate"];
}

/** A log, taken apart. */
interface Log {
  lines: Line[];
  /** The ending begins after this line. */
  workedAt: number;
  exceptions: Candidate[];
  /** Exceptions that only say that a child process failed. */
  echoes: Candidate[];
  output: Line[];
  death: Death | undefined;
  /** Something outside the process ended it, in the middle of whatever it printed. */
  killed: boolean;
}

/** A launcher's own exception, and what a process raises when it is told to stop. */
const CLOSING = /ChildFailedError|SignalException|KeyboardInterrupt|^SystemExit/;
const ECHO =
  /CalledProcessError|ProcessExitedException|DataLoader worker \(pid|ActorDiedError|RayActorError|WorkerCrashedError|EngineDeadError|BrokenProcessPool|Engine core initialization failed|TrainingFailedError/;

/** The first real error of a run that has ended, and whose fault it is. */
export function diagnoseLog(text: string, exit: Exit, sitePatterns: CrashPattern[]): Diagnosis {
  const log = parse(text, exit);
  const found = bySite(log, sitePatterns) ?? realError(log);
  const lastLines = log.output.slice(-LAST_LINES);
  // A launcher's closing text can fill a termination message, whose first line is then only the rest of one.
  const isClosingTextOnly = hasLauncher(log.lines) && lastLines.every(({ at }) => at === 0);
  const lastLine = log.killed || isClosingTextOnly ? undefined : lastLines.at(-1);
  // The kernel's word outranks the log, in which the other processes of the pod look like victims.
  const oomKilled = exit.reason === "OOMKilled";
  const stated = oomKilled && found?.kind !== "memory" ? undefined : found;
  const rankOfDeath = stated?.kind === "peer" ? undefined : log.death?.rank;
  return {
    kind: oomKilled ? "memory" : (stated?.kind ?? "unclear"),
    error: presentable(
      stated?.error ?? lastLine?.text ?? (oomKilled ? undefined : log.death?.words) ?? describeExit(exit),
      LONGEST_ERROR,
    ),
    traceback: excerpt(stated && stated.lines.length > 1 ? stated.lines : lastLines),
    rank: stated?.line.rank ?? rankOfDeath,
    basis: stated ? "error" : lastLine ? "lastLine" : "status",
    relayed: isRelayed(log.lines),
  };
}

function parse(text: string, { exitCode, reason }: Exit): Log {
  const lines = linesOf(text);
  const all = exceptionsIn(lines);
  const output = outputOf(lines, all);
  const workedAt = lastWorkAt(output, all);
  const death = firstDeath(lines.slice(workedAt + 1));
  const candidates = all
    .filter(({ last, fate }) => fate !== "ignored" && !CLOSING.test(last.message))
    .slice(-MOST_ERRORS)
    .map(candidateOf);
  const isEcho = ({ kind, error }: Candidate) => kind === "unclear" && ECHO.test(error);
  const stopped = all.some(({ last }) => last.type === "SignalException");
  return {
    lines,
    workedAt,
    exceptions: candidates.filter((candidate) => !isEcho(candidate)),
    echoes: candidates.filter(isEcho),
    output,
    death,
    killed: stopped || reason === "OOMKilled" || isKilled(death, exitCode),
  };
}

const MOST_ERRORS = 200;

/** A process sends SIGABRT, exit code 134, to itself, and says why first. */
const isKilled = (death: Death | undefined, exitCode: number) =>
  death?.signal ? death.signal !== "SIGABRT" : exitCode > 128 && exitCode < 160 && exitCode !== 134;

/** The deepest cause that says anything decides. A bug counts only if it came before the loss of a peer, or last. */
function candidateOf({ last, causes, line, lines, fate }: Exception): Candidate {
  const chain = [...causes, last];
  const worded = chain.map(wordedKind);
  const at = worded.findIndex(Boolean);
  const bug = (worded[at] === "peer" ? chain.slice(0, at) : at < 0 ? [last, ...causes.slice(0, 1)] : []).find(isBug);
  const kind = bug ? "program" : (worded[at] ?? "unclear");
  const decisive = bug ?? chain[at] ?? last;
  const cause = decisive === last ? causes[0] : decisive;
  const detail = detailOf(last, kind);
  const error = [
    last.message,
    detail,
    cause && !last.message.includes(cause.message) && `(caused by ${cause.message})`,
  ];
  return { kind, error: error.filter(Boolean).join(" "), line, lines, fate };
}

const isBug = ({ type }: Link) => PROGRAM_EXCEPTIONS.has(type);

/** A long message may give its reason some lines below the first, as NCCL's does. */
function detailOf({ message, details }: Link, kind: CrashKind): string | undefined {
  const decisive =
    wordingOf(message)?.kind === kind ? undefined : details.find((text) => wordingOf(text)?.kind === kind);
  const announced = [message, ...details].findIndex(
    (text) => text === "Last error:" || (text === message && text.endsWith(":")),
  );
  return [...new Set([decisive, details[announced]])].filter(Boolean).join(" ");
}

function wordedKind(link: Link): CrashKind | undefined {
  if (!isBug(link)) return wordingOf([link.message, ...link.details].join("\n"))?.kind;
  // A ValueError that speaks of hardware quotes the program's own data or checks.
  const kind = wordingOf(link.message)?.kind;
  return kind === "node" ? "unclear" : kind;
}

function bySite({ lines, workedAt, exceptions }: Log, patterns: CrashPattern[]): Candidate | undefined {
  // An indented line is source code, which may hold the words of an error that never happened.
  const ending = lines.filter(({ at, text }) => at > workedAt && /^ {0,2}\S/.test(text)).slice(-MOST_ERRORS);
  for (const { message, kind } of patterns) {
    const line = ending.find(({ text }) => says(text.toLowerCase(), message.toLowerCase()));
    if (!line) continue;
    return { kind, error: line.text, line, lines: exceptions.find(({ lines }) => lines.includes(line))?.lines ?? [] };
  }
  return undefined;
}

/** From the best evidence to the weakest. */
function realError(log: Log): Candidate | undefined {
  const inEnding = ({ line }: Candidate) => line.at > log.workedAt;
  const exceptions = log.exceptions.filter(inEnding);
  const victim = exceptions.find(({ kind }) => kind === "peer");
  const messages = errorMessages(log);
  const clue = messages.find(({ error }) => wordingOf(error)?.explains);
  const raised = mostLikely(exceptions, log) ?? (victim || messages.length === 0 ? outlived(log, victim) : undefined);
  if (raised)
    return clue && (raised.kind === "unclear" || missesGpu(raised, clue, log)) ? explained(raised, clue) : raised;
  if (clue) return clue;
  const nearEnd = messages.filter(({ line }) => line.at >= (log.output.at(-LAST_LINES)?.at ?? 0));
  const lostPeer = victim ?? messages.find(({ kind }) => kind === "peer") ?? lostDaemon(log);
  return (
    killedRank(log) ??
    (lostPeer && (silentRank(log, lostPeer) ?? lostPeer)) ??
    (log.killed ? undefined : (nearEnd.findLast(({ kind }) => kind !== "unclear") ?? nearEnd.at(-1))) ??
    lastMemoryWarning(log) ??
    log.echoes.find(inEnding)
  );
}

/** What a program raises when it checks for its GPUs, or divides by their number. */
const GPU_CHECK = /^(?:ValueError|AssertionError|ZeroDivisionError)\b/;

/** Such an exception is no bug if it comes straight after a hardware error. */
function missesGpu({ error, line, lines: [first = line] }: Candidate, clue: Candidate, { output }: Log): boolean {
  const between = output.filter(({ at }) => at > clue.line.at && at < first.at);
  return clue.kind === "node" && GPU_CHECK.test(error) && clue.line.at < first.at && between.length <= 3;
}

/** Of several processes, the first to fail is the culprit. A single process dies of its last exception. */
function mostLikely(exceptions: Candidate[], { lines }: Log): Candidate | undefined {
  const real = exceptions.filter(({ kind }) => kind !== "peer");
  const uncaught = real.filter(({ fate }) => fate === "uncaught");
  if (uncaught.length > 0) {
    return uncaught.find(({ line }) => line.rank !== undefined) ?? uncaught.at(hasLauncher(lines) ? 0 : -1);
  }
  if (!exceptions.some(({ fate }) => fate === "uncaught")) {
    const likely = real.some(({ fate }) => fate !== "warned") ? real.filter(({ fate }) => fate !== "warned") : real;
    return likely.find(({ kind }) => kind !== "unclear") ?? likely[0];
  }
  // A process died as a victim. Only an exception that could well have ended another one outweighs that.
  return real.find(({ kind, fate }) => fate !== "warned" && kind !== "unclear" && kind !== "service");
}

/** Python flushes up to this much of its standard output after the traceback. */
const OUTPUT_BUFFER = 8192;

/** An exception that ended its process, although work seems to go on after it: other ranks', or buffered output. */
function outlived(log: Log, victim: Candidate | undefined): Candidate | undefined {
  const exception = log.exceptions.findLast(({ kind, fate }) => kind !== "peer" && fate === "uncaught");
  if (!exception) return undefined;
  const { at, rank } = exception.line;
  const later = log.output.filter((line) => line.at > at);
  if (later.reduce((sum, { text }) => sum + text.length, 0) > 2 * OUTPUT_BUFFER) return undefined;
  if (rank !== undefined) {
    return [...later, victim?.line].some((line) => line?.rank === rank && victim) ? undefined : exception;
  }
  // Where PyTorch labels uncaught exceptions with their rank, one without a label was handled.
  const handled = victim ? victim.line.rank !== undefined || !hasLauncher(log.lines) : log.killed;
  return handled ? undefined : exception;
}

/** NCCL has no level above WARN. PyTorch only warns when CUDA does not start, and pip when its last retry has come. */
const GRAVE_WARNING = /NCCL WARN|CUDA initialization: |Retrying \(Retry\(total=0,/;

/** Lines of the ending that state an error without raising one. */
function errorMessages({ output, workedAt }: Log): Candidate[] {
  return output
    .filter(({ at, text }) => at > workedAt && soundsBad(text))
    .slice(-MOST_ERRORS)
    .flatMap((line) => {
      const level = GRAVE_WARNING.test(line.text) ? undefined : levelOf(line.text);
      if (level === "warning" || level === "info") return [];
      const kind = wordingOf(line.text)?.kind;
      return kind || level ? { kind: kind ?? "unclear", error: line.text, line, lines: [] } : [];
    });
}

/** Spark and TensorFlow log the exception of a task as a warning, since the task may be tried again. */
function lastMemoryWarning({ output, workedAt }: Log): Candidate | undefined {
  const line = output
    .slice(-3)
    .find(({ at, text }) => at > workedAt && /Error: |exhausted: /.test(text) && wordingOf(text)?.kind === "memory");
  return line && { kind: "memory", error: line.text, line, lines: [] };
}

const explained = (vague: Candidate, clue: Candidate): Candidate => ({
  ...vague,
  kind: clue.kind,
  error: `${vague.error} (caused by ${clue.error})`,
  lines: [clue.line, ...vague.lines],
});

/** mpirun says in a notice of its own that a whole worker has gone. */
function lostDaemon({ lines, workedAt }: Log): Candidate | undefined {
  const line = lines.find(({ at, text }) => at > workedAt && /daemon/.test(text) && wordingOf(text)?.kind === "peer");
  return line && { kind: "peer", error: line.text, line, lines: [] };
}

/** The rank that the launcher saw fail first raised nothing, so the ranks that did are its victims. */
function silentRank({ death, lines, workedAt }: Log, victim: Candidate): Candidate | undefined {
  const isWholeEnding = workedAt >= 0 && victim.line.rank !== undefined;
  if (!isWholeEnding || death?.rank === undefined || death.signal) return undefined;
  if (lines.some(({ at, rank }) => at > workedAt && rank === death.rank)) return undefined;
  return { kind: "unclear", error: `rank ${death.rank} exited without a traceback`, line: death.line, lines: [] };
}

/** A process that dies of a signal prints nothing. But it sends SIGABRT to itself, and SIGTERM is a request to stop. */
function killedRank({ death }: Log): Candidate | undefined {
  if (!death?.signal || death.signal === "SIGTERM" || death.signal === "SIGABRT") return undefined;
  const { rank, signal, line, words } = death;
  const error = `${signal} killed ${rank === undefined ? "a process" : `rank ${rank}`}: ${words}`;
  return { kind: "unclear", error, line, lines: [] };
}

const LONGEST_ERROR = 600;
const LAST_LINES = 20;
const LONGEST_LINE = 300;
const LONGEST_TRACEBACK = 4000;

/** Secrets go before the cut, which could part one from the words that mark it. */
function presentable(text: string, limit: number): string {
  const clean = hideSecrets(
    text.replaceAll("\t", "  ").replace(/[\p{Cc}\p{Cs}\p{Bidi_Control}\u2028\u2029]/gu, "\ufffd"),
  );
  return clean.length > limit ? `${startOf(clean, limit - 1)}…` : clean;
}

/** Keeps both ends of a long traceback: the program's own frames, and the error. */
function excerpt(lines: Line[]): string | undefined {
  const texts = lines.map(({ text }) => presentable(text, LONGEST_LINE));
  const whole = texts.join("\n");
  if (whole.length <= LONGEST_TRACEBACK) return whole || undefined;
  const head = whole.slice(0, whole.lastIndexOf("\n", LONGEST_TRACEBACK * 0.35));
  const tail = whole.slice(whole.indexOf("\n", whole.length - LONGEST_TRACEBACK * 0.6) + 1);
  return `${head}\n[lines left out]\n${tail}`;
}
