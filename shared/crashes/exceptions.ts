import { groupBy } from "../runtime/group-by.ts";
import { isClosingText } from "./launchers.ts";
import { isProgress, type Line, levelOf } from "./log-lines.ts";

/** One exception of a chain. */
export interface Link {
  /** Without its module. Empty where a runtime aborts and names no type. */
  type: string;
  message: string;
  /** The further lines of a long message. */
  details: string[];
}

/** An exception, a panic or an abort, with its traceback. */
export interface Exception {
  /** The one that was raised last. */
  last: Link;
  /** What led to it, the root cause first. */
  causes: Link[];
  lines: Line[];
  /** The line of its message. */
  line: Line;
  /** `uncaught` looks as if it ended its process. `warned` follows a warning, which may be about it. */
  fate: "uncaught" | "warned" | "ignored" | "unknown";
}

export const isHeader = (text: string) => text.includes("Traceback (most recent call last)");

const CHAINED = /^ {0,2}(?:During handling of the above exception|The above exception was the direct cause)/;
const FRAME = /^(?:\s|[│╭╰]|frame #\d|goroutine \d|Exception raised from )/;
const OUTERMOST_FRAME = /, in (?:<module>|_run_module_as_main|_bootstrap)$/;
const IGNORED = /^Exception ignored |^--- Logging error ---/;

const RAISED =
  /^ {0,2}(?<intro>Exception in thread "[^"]*" |Caused by: |: )?(?<name>[\w$.]+)(?:\(\w+\))?(?::(?: |$)|$)/;
const EXCEPTION_NAME = /^_?[A-Z]\w*(?:Error|Exception|Interrupt)$|^Exception$/;

/** Runtimes that end a process with one line. */
const ABORTED = /^ {1,2}what\(\): +|^panic: |^fatal error: |^thread '[^']*' panicked at |^\[?F\d{4} |: F \S+:\d+\] /;

/** These only announce another process's exception, whose own traceback follows. */
const WRAPPER =
  /^(?:RayTaskError|ProcessRaisedException|Py4JJavaError|PythonException)$|: Caught \w+ in (?:DataLoader|pin memory|replica)/;

const MOST_DETAILS = 12;
const MOST_CAUSES = 8;

/** In the order of their messages. */
export function exceptionsIn(lines: Line[]): Exception[] {
  const processes = [...groupBy(lines, ({ process }) => process).values()];
  return processes.flatMap(exceptionsOfProcess).sort((a, b) => a.line.at - b.line.at);
}

interface Traceback {
  /** The line that came before it. */
  intro: string;
  lines: Line[];
}

/** Python prints the frames before the message, and the JVM after it. */
function exceptionsOfProcess(lines: Line[]): Exception[] {
  const found: Exception[] = [];
  /** A Python traceback whose message is still to come. */
  let traceback: Traceback | undefined;
  /** The exception that the next one continues. */
  let earlier: Exception | undefined;
  /** The exception that further lines belong to. */
  let open: { exception: Exception; link: Link } | undefined;
  let before = "";

  for (const line of lines) {
    const { text } = line;
    if (text === "") continue;
    const link = linkOf(text, traceback !== undefined && FRAME.test(before));
    const latest = found.at(-1);
    if (isHeader(text)) {
      traceback = { intro: text.startsWith("Traceback") ? before : text, lines: [line] };
      open = undefined;
    } else if (CHAINED.test(text)) {
      earlier = latest;
      earlier?.lines.push(line);
      open = undefined;
    } else if (link && latest && /^ {0,2}Caused by: /.test(text)) {
      latest.causes = [link, ...latest.causes].slice(0, MOST_CAUSES);
      latest.lines.push(line);
      open = { exception: latest, link };
    } else if (link) {
      const { intro, lines } = traceback ?? { intro: before, lines: [] };
      const fate = fateOf(line, link, { intro, lines });
      const exception = continued(earlier, { last: link, causes: [], lines: [...lines, line], line, fate });
      if (earlier) found.pop();
      found.push(exception);
      open = { exception, link };
      earlier = isWrapper(link) ? exception : undefined;
      traceback = undefined;
    } else if (traceback) {
      if (FRAME.test(text)) traceback.lines.push(line);
    } else if (open && FRAME.test(text)) {
      if (isIndentedDetail(open.exception, open.link)) open.link.details.push(text.trim());
      open.exception.lines.push(line);
    } else if (open && open.link.details.length < MOST_DETAILS && continuesMessage(text, before)) {
      open.link.details.push(text);
      open.exception.lines.push(line);
    } else open = undefined;
    before = text;
  }
  return found;
}

/** Python has printed its frames by now, so what is indented under an announcing colon belongs to the message. */
const isIndentedDetail = ({ lines: [first] }: Exception, { message, details }: Link) =>
  isHeader(first?.text ?? "") && message.endsWith(":") && details.length < MOST_DETAILS;

const isWrapper = ({ type, message }: Link) => WRAPPER.test(type) || WRAPPER.test(message);

function linkOf(text: string, followsFrame: boolean): Link | undefined {
  if (ABORTED.test(text)) return { type: "", message: text.replace(/^ +what\(\): +/, ""), details: [] };
  const { intro = "", name = "" } = RAISED.exec(text)?.groups ?? {};
  const type = name.slice(name.lastIndexOf(".") + 1);
  const closesTraceback = followsFrame && !FRAME.test(text) && /^[A-Z][a-z]|\./.test(name);
  if (!EXCEPTION_NAME.test(type) && !closesTraceback) return undefined;
  const message = text.trimStart().slice(intro.length);
  // The JVM makes a wrapper's message of the exception that it wraps.
  const wrapped = /^[\w$.]+: (?:[a-z\d]+\.)+(\w+)(?::|$)/.exec(message)?.[1] ?? "";
  return { type: EXCEPTION_NAME.test(wrapped) ? wrapped : type, message, details: [] };
}

function fateOf({ text, process }: Line, { type }: Link, { intro, lines }: Traceback): Exception["fate"] {
  if (IGNORED.test(intro)) return "ignored";
  const firstFrame = lines.find((line) => /^ +File "/.test(line.text))?.text ?? "";
  // PyTorch labels only uncaught exceptions with their rank.
  const isUncaught =
    type === "" ||
    process.includes("[rank") ||
    OUTERMOST_FRAME.test(firstFrame) ||
    text.startsWith('Exception in thread "main"');
  if (isUncaught) return "uncaught";
  return levelOf(intro) === "warning" ? "warned" : "unknown";
}

function continued(earlier: Exception | undefined, later: Exception): Exception {
  if (!earlier) return later;
  const causes = [...earlier.causes, ...(isWrapper(earlier.last) ? [] : [earlier.last])].slice(0, MOST_CAUSES);
  // The first traceback of a chain begins where its exception was caught, and so only the last shows how far it rose.
  const fate = earlier.fate === "ignored" || isWrapper(earlier.last) ? earlier.fate : later.fate;
  earlier.lines.push(...later.lines);
  return { ...later, causes, lines: earlier.lines, fate };
}

const continuesMessage = (text: string, before: string) =>
  !/^\s+(?:at |\.\.\. \d)|^frame #/.test(before) &&
  !isProgress(text) &&
  !isClosingText(text) &&
  !/^\[?(?:\d{2,4}[-/:]\d\d|[IWEF]\d{3,4} )|^terminate called/.test(text) &&
  (levelOf(text) ?? "error") === "error";
