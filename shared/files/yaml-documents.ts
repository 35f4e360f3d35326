import { CST } from "yaml";
import { InputError, quote } from "./input-error.ts";
import { type Document, isObject, ListItems, unwrap, withinLimit } from "./lists.ts";
import { type ParsedYaml, YamlReader } from "./yaml-parse.ts";

/** Reads YAML documents, holding one document or one item of a List at a time. */
export class YamlDocuments {
  private readonly out: Document[];
  private readonly reader = new YamlReader();
  private items: ListItems;
  private lastLine = 1;

  constructor(out: Document[]) {
    this.out = out;
    this.items = new ListItems(out);
  }

  write(text: string, line: number): void {
    this.lastLine = line;
    for (const document of this.reader.read(text, line)) this.emit(document);
    this.takeFinishedItems();
  }

  end(): void {
    for (const document of this.reader.end()) this.emit(document);
  }

  /** Takes items out of the parser's unfinished List. Once there is an anchor, a later item may need an earlier one. */
  private takeFinishedItems(): void {
    const [, list, items] = this.reader.parser.stack;
    if (list?.type !== "block-map" || items?.type !== "block-seq" || items.items.length < 2) return;
    const key = list.items.at(-1)?.key;
    if (this.reader.hasAnchors || !CST.isScalar(key) || key.source !== "items") return;
    const finished = { ...items, items: items.items.splice(0, items.items.length - 1) };
    const fields = list.items.map((field) => (field.key === key ? { ...field, value: finished } : field));
    const document = this.reader.compose({
      type: "document",
      offset: 0,
      start: [],
      value: Object.assign({}, list, { items: fields }),
    });
    if (document && this.addItems(document)) this.reader.release();
  }

  private emit(document: ParsedYaml): void {
    const { value, lineOf } = document;
    if (Array.isArray(value)) {
      for (const [index, element] of value.entries())
        unwrap(withinLimit({ value: element, line: lineOf([index]) }), this.out);
    } else if (!isObject(value)) {
      const remedy = "Check that this is the right file, and that its start is whole.";
      const found = `, but found the text ${quote(String(value))}`;
      throw new InputError("expected JSON or YAML objects", remedy, lineOf([]), found);
    } else if (Array.isArray(value.items)) {
      this.addItems(document);
      this.items.end(value);
      this.items = new ListItems(this.out);
      // YAML has no closing bracket to miss, but kubectl ends a List with its kind.
      if (value.apiVersion !== undefined && value.kind === undefined) {
        throw new InputError('the List ends without its "kind", so it was cut short', "Save it again.", this.lastLine);
      }
    } else unwrap(withinLimit({ value, line: lineOf([]) }), this.out);
  }

  /** Returns whether every item was emitted, so that none waits for the List's type. */
  private addItems({ value, lineOf }: ParsedYaml): boolean {
    if (!isObject(value) || !Array.isArray(value.items)) return false;
    return value.items
      .map((item, at) => this.items.add(withinLimit({ value: item, line: lineOf(["items", at]) }), value))
      .every(Boolean);
  }
}
