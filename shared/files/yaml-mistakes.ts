import { isAlias, isMap, isScalar, isSeq, type ParsedNode } from "yaml";
import { InputError, quote, tooDeep } from "./input-error.ts";
import { MAX_NESTING, MAX_YAML_ALIASES, MAX_YAML_VALUES } from "./limits.ts";

export const FIX_YAML = "Fix the YAML at this line or just above it.";

/** Apart from control characters, these match only in the first column, where the text of a string cannot be. */
const STRAY_LINES = [
  [/[^\t\n -\uffff]/, "the data is binary, or has a control character", "Give JSON or YAML, plain or gzipped."],
  [/^```/, "a Markdown code fence was saved with the data", "Remove the lines of backticks."],
  [/^\/[/*]/, "neither JSON nor YAML has this kind of comment", "Remove it."],
  [/^(?:[\w-]+:)?\u00a0/, "a no-break space stands where a space belongs", "Replace each with a plain space."],
] as const;

/** Names what people paste by accident, which the parser would misread or blame on something else. */
export function refuseStrayLine(line: string, number: number): void {
  const stray = STRAY_LINES.find(([pattern]) => pattern.test(line));
  if (stray) throw new InputError(stray[1], stray[2], number);
}

/** Refuses duplicate keys, and aliases that are unknown, circular or explosive. */
export function checkYaml(root: ParsedNode, lineAt: (offset: number) => number): void {
  const anchors = new Map<string, ParsedNode>();
  const targets = new Map<ParsedNode, ParsedNode | undefined>();
  let values = 0;

  function refuse(node: ParsedNode, problem: string, remedy: string): never {
    throw new InputError(problem, remedy, lineAt(node.range[0]));
  }

  function resolve(node: ParsedNode): ParsedNode {
    if (!isAlias(node) && !node.anchor) return node;
    if (!targets.has(node)) targets.set(node, isAlias(node) ? anchors.get(node.source) : node);
    if (targets.size > MAX_YAML_ALIASES)
      refuse(node, `more anchors and aliases than ${MAX_YAML_ALIASES}`, "Use fewer.");
    return targets.get(node) ?? refuse(node, "this alias has no anchor above it", "If it is text, put it in quotes.");
  }

  function walk(written: ParsedNode | null, nesting: number): void {
    if (!written) return;
    if (written.anchor && !targets.has(written)) anchors.set(written.anchor, written);
    const node = resolve(written);
    if (++values > MAX_YAML_VALUES) refuse(node, `aliases expand to more than ${MAX_YAML_VALUES} values`, "Use fewer.");
    if (isScalar(node)) return;
    if (nesting >= MAX_NESTING) throw tooDeep(lineAt(node.range[0]));
    if (isSeq(node)) for (const item of node.items) walk(item, nesting + 1);
    const seen = new Map<string, ParsedNode>();
    for (const { key, value } of isMap(node) ? node.items : []) {
      const name = isScalar(key) ? key.source : "";
      const first = seen.get(name);
      if (first) {
        const problem = `duplicate key ${quote(name)}, first given on line ${lineAt(first.range[0])}`;
        refuse(key, problem, 'Keep one of them, or put "---" between separate documents.');
      }
      walk(key, nesting + 1);
      walk(value, nesting + 1);
      if (name !== "<<") seen.set(name, key);
      else if (!value || !isMergeable(resolve(value))) refuse(key, '"<<" can merge only mappings', FIX_YAML);
    }
  }

  const isMergeable = (node: ParsedNode) => (isSeq(node) ? node.items.map(resolve) : [node]).every(isMap);
  walk(root, 0);
}
