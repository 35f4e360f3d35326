import type { Paint, Style } from "../../output/colour.ts";
import { terminalWidth, wrap } from "../../output/fields.ts";
import type { Check } from "./check.ts";

const STYLES = { ok: "green", problem: "red", warning: "yellow", unchecked: "dim" } satisfies Record<
  Check["result"],
  Style
>;
const MARGIN = "unchecked".length + 2;

export function checkLines(checks: Check[], paint: Paint): string[] {
  const width = terminalWidth() - MARGIN - 2;
  return checks.flatMap(({ what, result, detail, remedy }) => {
    const [first, ...rest] = wrap(detail ? `${what}: ${detail}` : what, width);
    const advice = remedy ? wrap(remedy, width).map((line) => paint("cyan", line)) : [];
    return [
      paint(STYLES[result], result) + " ".repeat(MARGIN - result.length) + first,
      ...[...rest, ...advice].map((line) => " ".repeat(MARGIN) + line),
    ];
  });
}
