import * as YAML from "yaml";
import { checkSize, InputError, tooDeep } from "./input-error.ts";
import { MAX_NESTING, YAML_LIMITS } from "./limits.ts";
import { checkYaml, FIX_YAML, refuseStrayLine } from "./yaml-mistakes.ts";

export type Path = readonly PropertyKey[];

export interface ParsedYaml {
  value: unknown;
  /** The line of the key or element at a path, or of the nearest enclosing one that exists. */
  lineOf(path: Path): number;
}

// Plain JSON values only: no dates, sets or buffers. The library's check of keys is quadratic in their number.
const OPTIONS = { schema: "core", resolveKnownTags: false, stringKeys: true, merge: true, uniqueKeys: false } as const;

/** The lexer scans an unfinished string again at each call, so it is given this much at a time. */
const BATCH_LENGTH = 32 * 1024;

/** Parses YAML line by line. It gives the documents that are not empty, and throws an InputError at the first mistake. */
export class YamlReader {
  private readonly lines = new YAML.LineCounter();
  private readonly lexer = new YAML.Lexer();
  readonly parser = new YAML.Parser(this.lines.addNewLine);
  hasAnchors = false;
  private partialLine = "";
  private batch = "";
  private held = { length: 0, tokens: 0, line: 1 };

  constructor() {
    this.lines.addNewLine(0);
  }

  /** @param text a line, or a part of one. */
  *read(text: string, line: number): Generator<ParsedYaml> {
    this.held.length += text.length;
    checkSize(this.held, YAML_LIMITS, this.held.line);
    this.partialLine += text;
    if (!text.endsWith("\n")) return;
    // Files that were joined keep their byte order marks.
    const whole = this.partialLine.replace(/^\ufeff+/, "");
    refuseStrayLine(whole, line);
    this.partialLine = "";
    this.batch += whole;
    if (this.batch.length > BATCH_LENGTH || whole.startsWith("---")) yield* this.parseBatch(true);
  }

  *end(): Generator<ParsedYaml> {
    if (this.partialLine) yield* this.read("\n", this.lines.lineStarts.length + this.batch.split("\n").length - 1);
    yield* this.parseBatch(false);
    yield* this.documents(this.parser.end());
  }

  /** What has been parsed so far no longer counts against the limits. */
  release(): void {
    this.held = { length: 0, tokens: 0, line: this.lineAt(this.parser.offset) };
  }

  compose(token: YAML.CST.Token): ParsedYaml | undefined {
    const [document] = new YAML.Composer(OPTIONS).compose([token], true, this.parser.offset);
    const [error] = document?.errors ?? [];
    if (error?.code === "TAB_AS_INDENT") {
      throw new InputError("a tab is used to indent", "Indent YAML with spaces.", this.lineAt(error.pos[0]));
    }
    if (error) {
      // The library's own words end at a colon, a quote or a backslash. The file's text may follow.
      const [, words, rest] = /^([^:"\\]*)(.*)/s.exec(error.message.slice(0, 160)) ?? [];
      throw new InputError(`not valid YAML: ${words}`, FIX_YAML, this.lineAt(error.pos[0]), rest);
    }
    const root = document?.contents;
    if (!root || (YAML.isScalar(root) && root.value === null)) return undefined;
    checkYaml(root, this.lineAt);
    return { value: document.toJS({ maxAliasCount: -1 }), lineOf: (path) => this.lineAt(offsetOf(root, path)) };
  }

  private *parseBatch(incomplete: boolean): Generator<ParsedYaml> {
    for (const lexeme of this.lexer.lex(this.batch, incomplete)) {
      this.hasAnchors ||= YAML.CST.tokenType(lexeme) === "anchor";
      yield* this.documents(this.parser.next(lexeme));
      this.held.tokens++;
      checkSize(this.held, YAML_LIMITS, this.held.line);
      // Besides collections, the stack holds the document and one scalar.
      if (this.parser.stack.length > MAX_NESTING + 2) throw tooDeep(this.lineAt(this.parser.offset));
    }
    this.batch = "";
  }

  private *documents(tokens: Iterable<YAML.CST.Token>): Generator<ParsedYaml> {
    for (const token of tokens) {
      if (token.type !== "document" && token.type !== "error") continue;
      const document = this.compose(token);
      this.release();
      this.hasAnchors = false;
      if (document) yield document;
    }
  }

  private readonly lineAt = (offset: number) =>
    this.lines.linePos(Math.max(0, Math.min(offset, this.parser.offset - 1))).line;
}

function offsetOf(node: YAML.ParsedNode, [step, ...rest]: Path, offset = node.range[0]): number {
  if (YAML.isSeq(node) && typeof step === "number") return node.items[step] ? offsetOf(node.items[step], rest) : offset;
  const pair = YAML.isMap(node) && node.items.find(({ key }) => YAML.isScalar(key) && key.value === step);
  return pair ? offsetOf(pair.value ?? pair.key, rest, pair.key.range[0]) : offset;
}
