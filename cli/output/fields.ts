import type { Paint, Style } from "./colour.ts";
import { safeText } from "./text.ts";

/** A label and its paragraphs. One without any is left out. */
export type Labelled = [label: string, paragraphs: string | undefined | readonly string[], style?: Style];

/** Only a terminal has a width. A pipe gets whole lines, so that grep finds them. */
export const terminalWidth = () => (process.stdout.isTTY && process.stdout.columns) || Number.POSITIVE_INFINITY;

/** Breaks at spaces alone, so that a name or a URL can still be copied. */
export function wrap(text: string, width: number): string[] {
  const lines: string[] = [];
  let line: string | undefined;
  for (const word of safeText(text).split(" ")) {
    if (line === undefined) line = word;
    else if (line.length + 1 + word.length <= Math.max(width, 30)) line += ` ${word}`;
    else {
      lines.push(line);
      line = word;
    }
  }
  return [...lines, line ?? ""];
}

/** Labels and values, as kubectl describe prints them. Every value is made safe here. */
export function fieldLines(fields: readonly Labelled[], paint: Paint, width = terminalWidth()): string[] {
  const margin = Math.max(...fields.map(([label]) => label.length)) + 3;
  return fields.flatMap(([label, paragraphs = [], style]) =>
    [paragraphs]
      .flat()
      .flatMap((paragraph) => wrap(paragraph, width - margin))
      .map((line, index) => {
        const start =
          index === 0 ? paint("bold", `${label}:`) + " ".repeat(margin - label.length - 1) : " ".repeat(margin);
        return start + (style ? paint(style, line) : line);
      }),
  );
}

export const indented = (text: string) => wrap(text, terminalWidth() - 2).map((line) => `  ${line}`);
