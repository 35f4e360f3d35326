import { tooLarge } from "./input-error.ts";
import { MAX_ELEMENTS } from "./limits.ts";

/** One value of a file, and the line on which it starts. */
export type Document = { value: unknown; line: number };

type Fields = Record<string, unknown>;

export function isObject(value: unknown): value is Fields {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Returns the document, unless its arrays are over the limit. */
export function withinLimit(document: Document): Document {
  if (elementsIn(document.value) > MAX_ELEMENTS) throw tooLarge(`${MAX_ELEMENTS} array elements`, document.line);
  return document;
}

function elementsIn(value: unknown): number {
  if (typeof value !== "object" || value === null) return 0;
  const own = Array.isArray(value) ? value.length : 0;
  return Object.values(value).reduce((sum: number, child) => sum + elementsIn(child), own);
}

/**
 * Emits a value, or the items of a List. As for kubectl, a List is any object with an array of `items`: its `kind`
 * cannot decide, since kubectl prints that after the items.
 */
export function unwrap(document: Document, out: Document[]): void {
  const { value, line } = document;
  if (!isObject(value) || value.items === undefined) out.push(document);
  else if (Array.isArray(value.items)) {
    for (const item of value.items) unwrap({ value: withType(item, value), line }, out);
  } else if (value.items !== null || itemKind(value) === undefined) out.push(document);
}

/** Emits the items of a List as they are read. Those that lack a type wait until the List has named its own. */
export class ListItems {
  private readonly out: Document[];
  private readonly waiting: Document[] = [];

  constructor(out: Document[]) {
    this.out = out;
  }

  /** Returns whether the item was emitted. `list` has the List's fields as far as they have been read. */
  add(item: Document, list: Fields): boolean {
    const isReady = this.waiting.length === 0 && (hasType(item.value) || hasType(list));
    if (isReady) this.emit(item, list);
    else this.waiting.push(item);
    return isReady;
  }

  end(list: Fields): void {
    for (const item of this.waiting) this.emit(item, list);
  }

  private emit({ value, line }: Document, list: Fields): void {
    unwrap({ value: withType(value, list), line }, this.out);
  }
}

export function hasType(value: unknown): boolean {
  return isObject(value) && value.kind !== undefined && value.apiVersion !== undefined;
}

/** "Pod" for a PodList, and "" for a List of mixed kinds. */
function itemKind({ kind }: Fields): string | undefined {
  return typeof kind === "string" && kind.endsWith("List") ? kind.slice(0, -"List".length) : undefined;
}

/** The API server leaves `kind` and `apiVersion` out of the items of a typed list. */
function withType(item: unknown, list: Fields): unknown {
  const kind = itemKind(list);
  if (!kind || !isObject(item) || hasType(item)) return item;
  return list.apiVersion === undefined ? { kind, ...item } : { apiVersion: list.apiVersion, kind, ...item };
}
