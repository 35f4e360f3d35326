import { getManyValues, none } from "stream-chain/defs.js";
import { Assembler } from "stream-json/core/assembler.js";
import { jsonParser, type Token, type TokenSource } from "stream-json/core/parser.js";
import { messageOf } from "../runtime/errors.ts";
import { checkSize, InputError, quote, tooDeep } from "./input-error.ts";
import { JSON_LIMITS, MAX_ELEMENTS, MAX_NESTING } from "./limits.ts";
import { type Document, isObject, ListItems, unwrap, withinLimit } from "./lists.ts";

/** Reads JSON objects and arrays, laid out in any way, holding one document or one item of a List at a time. */
export class JsonDocuments {
  private readonly out: Document[];
  private readonly assembler = new Assembler();
  /** Set from the start of a document to the end of the line on which it ends. */
  private tokenize: TokenSource | undefined;
  private items: ListItems;
  private start = { line: 0, itemLine: 0, isJsonLine: false };
  private held = { length: 0, tokens: 0 };

  constructor(out: Document[]) {
    this.out = out;
    this.items = new ListItems(out);
  }

  write(text: string, line: number): void {
    if (!this.tokenize) {
      const content = text.trimStart();
      if (content === "") return;
      const value = parseLine(content);
      if (value) unwrap({ value, line }, this.out);
      else {
        this.tokenize = jsonParser({ jsonStreaming: true, streamValues: false, maxDepth: MAX_NESTING });
        this.start = { line, itemLine: line, isJsonLine: false };
        this.write(content, line);
      }
      return;
    }
    this.held.length += text.length;
    this.parse(text, line);
    checkSize(this.held, JSON_LIMITS, this.start.itemLine);
    if (this.assembler.done && text.endsWith("\n")) this.end(line);
  }

  end(line: number): void {
    this.parse(none, line);
    this.tokenize = undefined;
  }

  private parse(text: string | typeof none, line: number): void {
    try {
      // @ts-expect-error The library documents `none` as the end of the input, but its types leave it out.
      const tokens = this.tokenize?.(text) ?? none;
      if (tokens !== none) for (const token of getManyValues(tokens)) this.take(token, line);
    } catch (error) {
      if (error instanceof InputError) throw error;
      if (error instanceof RangeError) throw tooDeep(line);
      const reason = messageOf(error).replace(/^Parser (cannot parse input:|has) /, "");
      const found = text === none ? "it ends too soon" : `${reason} in ${quote(text.trim())}`;
      // A truncated JSON line is noticed only on a later line.
      const blamed = this.start.isJsonLine ? this.start.line : line;
      const detail = `: ${found}${blamed === line || text === none ? "" : ` on line ${line}`}`;
      throw new InputError(
        "the JSON is cut or corrupt",
        "Fix or remove that part, or save the file again.",
        blamed,
        detail,
      );
    }
  }

  private take(token: Token, line: number): void {
    const { assembler } = this;
    if (assembler.done) {
      if (!token.name.startsWith("start")) throw new Error("expected an object or an array");
      this.start = { line, itemLine: line, isJsonLine: token.name === "startObject" };
      this.items = new ListItems(this.out);
    } else if (token.name === "keyValue" && this.held.tokens === 1) this.start.isJsonLine = line === this.start.line;
    if (this.openList()) this.start.itemLine = line;
    assembler.consume(token);
    this.held.tokens++;

    // The parser's strings are slices, each of which would keep a whole chunk of the file in memory. Hence the clones.
    const list = this.openList();
    if (list?.length) {
      const item = withinLimit({ value: structuredClone(list.pop()), line: this.start.itemLine });
      const [fields] = assembler.stack;
      if (!isObject(fields)) unwrap(item, this.out);
      else if (!this.items.add(item, fields)) return;
    } else if (!assembler.done) return;
    else if (isObject(assembler.current)) {
      this.items.end(assembler.current);
      unwrap(withinLimit({ value: structuredClone(assembler.current), line: this.start.line }), this.out);
    }
    this.held = { length: 0, tokens: assembler.done ? 0 : 2 };
  }

  /** The array at the top, or the `items` of the object at the top, while the parser is between its elements. */
  private openList(): unknown[] | undefined {
    const { depth, current, stack } = this.assembler;
    return (depth === 1 || (depth === 2 && stack[1] === "items")) && Array.isArray(current) ? current : undefined;
  }
}

/** JSON.parse is many times faster than streaming. A line that it refuses, or that may be over a limit, is streamed. */
function parseLine(line: string): unknown {
  if (line.length > 2 * MAX_ELEMENTS || !line.startsWith("{") || !line.endsWith("}\n")) return undefined;
  if (line.split("{").length + line.split("[").length > MAX_NESTING) return undefined;
  try {
    return JSON.parse(line);
  } catch {
    return undefined;
  }
}
