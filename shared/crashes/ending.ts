import { type Exception, isHeader } from "./exceptions.ts";
import { isClosingText } from "./launchers.ts";
import { isProgress, type Line, levelOf, soundsBad } from "./log-lines.ts";

/** The program's own lines: no part of a traceback, and no launcher's. */
export function outputOf(lines: Line[], exceptions: Exception[]): Line[] {
  const inTraceback = new Set(exceptions.flatMap((exception) => exception.lines));
  let inNotice = false;
  return lines.filter((line) => {
    // Open MPI puts each notice between two rules of this length.
    if (/^-{74}$/.test(line.text)) inNotice = !inNotice;
    const { text } = line;
    return !inNotice && /^\S/.test(text) && !inTraceback.has(line) && !isHeader(text) && !isClosingText(text);
  });
}

/** No program prints more than this while it only cleans up. */
const LONGEST_FAREWELL = 60;

/** Where the program was last seen at work. It survived whatever came before that line. */
export function lastWorkAt(output: Line[], exceptions: Exception[]): number {
  const ordinary = output.filter(
    ({ text }) => (levelOf(text) ?? "info") === "info" && (isProgress(text) || !soundsBad(text)),
  );
  let end = Number.POSITIVE_INFINITY;
  for (const start of [...exceptions.map(({ line }) => line.at).reverse(), -1]) {
    const at = lastWorkAmong(ordinary.filter((line) => line.at > start && line.at < end));
    if (at !== undefined) return at;
    end = start;
  }
  return -1;
}

/** Work shows as lines that differ only in their numbers. */
function lastWorkAmong(lines: Line[]): number | undefined {
  const shapes = new Map<string, { at: number; texts: Set<string> }>();
  for (const { text, at } of lines.toReversed()) {
    const key = text.replace(/\d+/g, "0");
    const shape = shapes.get(key) ?? { at, texts: new Set() };
    shapes.set(key, shape);
    if (shape.texts.add(text).size >= (isProgress(text) ? 2 : 4)) return shape.at;
  }
  return lines.at(-LONGEST_FAREWELL)?.at;
}
