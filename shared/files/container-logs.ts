import type { Bytes } from "./bytes.ts";
import { InputError } from "./input-error.ts";
import { MAX_LOG_TAIL } from "./limits.ts";

export interface LogName {
  namespace: string;
  pod: string;
  container: string;
  /** The log of the container's run before the current one. */
  previous: boolean;
}

/** Where the tools that make bundles put a container's log. */
const LOG_PATHS = [
  // oc adm must-gather, and oc adm inspect
  /(?:^|\/)(?<namespace>[^/]+)\/pods\/(?<pod>[^/]+)\/(?<container>[^/]+)\/\k<container>\/logs\/(?:current|(?<previous>previous))\.log$/,
  // Troubleshoot's support-bundle
  /(?:^|\/)pods\/logs\/(?<namespace>[^/]+)\/(?<pod>[^/]+)\/(?<container>[^/]+?)(?<previous>-previous)?\.log$/,
  // Rancher's support-bundle-kit, which Longhorn and Harvester use
  /(?:^|\/)logs\/(?<namespace>[^/]+)\/(?<pod>[^/]+)\/(?<container>[^/]+)\.log(?<previous>\.1)?$/,
];

export function logNameOf(path: string): LogName | undefined {
  const groups = LOG_PATHS.map((pattern) => pattern.exec(path)?.groups).find(Boolean);
  return groups && nameFrom(groups);
}

const nameFrom = ({ namespace = "", pod = "", container = "", previous }: Record<string, string>): LogName => ({
  namespace,
  pod,
  container,
  previous: previous !== undefined,
});

/** The end of a text of any length. */
class Tail {
  #text = "";

  add(text: string): void {
    this.#text += text;
    if (this.#text.length > 2 * MAX_LOG_TAIL) this.#text = this.#text.slice(-MAX_LOG_TAIL);
  }

  /** A copy, since a slice would keep the text that it was cut from in memory. */
  toString(): string {
    return structuredClone(this.#text.slice(-MAX_LOG_TAIL));
  }
}

/** A log may hold any bytes. */
export async function readLogTail(bytes: Bytes): Promise<string> {
  const tail = new Tail();
  const decoder = new TextDecoder();
  for await (const chunk of bytes) tail.add(decoder.decode(chunk, { stream: true }));
  return tail.toString();
}

const START = /^==== START logs for container (?<container>\S+) of pod (?<namespace>[^\s/]+)\/(?<pod>\S+) ====(?=\s*$)/;
/** What kubectl prints in place of a log that it could not get. */
const NO_LOG = /^(Create log request|Request log) error: /;
/** The last line of a dump. */
const TRAILER = /^Cluster info dumped to /;
/** Longer than any of kubectl's own lines. */
const LONGEST_MARKER = 1024;

/** Takes out the logs that `kubectl cluster-info dump` prints between its JSON or YAML documents. */
export class LogSections {
  readonly #onLog: (name: LogName, log: string) => void;
  #section: { name: LogName; end: string; tail: Tail; recent: string } | undefined;
  #partialLine = "";

  constructor(onLog: (name: LogName, log: string) => void) {
    this.#onLog = onLog;
  }

  get isInLog(): boolean {
    return this.#section !== undefined;
  }

  /** Takes a line, or a part of one. Returns the text that belongs to a document. */
  filter(text: string): string {
    const section = this.#section;
    if (section) {
      section.tail.add(text);
      // A log need not end with a line break, so the end marker can follow other text.
      section.recent = (section.recent + text).slice(-LONGEST_MARKER);
      if (!section.recent.trimEnd().endsWith(section.end)) return "";
      const log = section.tail.toString().trimEnd().slice(0, -section.end.length);
      if (!NO_LOG.test(log)) this.#onLog(section.name, log);
      this.#section = undefined;
      return "";
    }
    const line = this.#partialLine + text;
    this.#partialLine = !line.endsWith("\n") && line.length < LONGEST_MARKER ? line : "";
    if (this.#partialLine || TRAILER.test(line)) return "";
    const start = START.exec(line);
    if (!start?.groups) return line;
    this.#section = {
      name: nameFrom(start.groups),
      end: start[0].replace("START", "END"),
      tail: new Tail(),
      recent: "",
    };
    return "";
  }

  /** Returns a last line that had no line break. */
  end(): string {
    const rest = this.#partialLine && this.filter("\n").slice(0, -1);
    if (this.#section)
      throw new InputError("the dump ends in the middle of a log, so it was cut short", "Save it again.");
    return rest;
  }
}
