import { MINUTE } from "../../shared/runtime/duration.ts";
import { INVOCATION } from "../output/invocation.ts";
import type { Check } from "./checks.ts";
import { countLines } from "./holds.ts";
import type { Survey } from "./survey.ts";

/** Longer than Slack's longest window. */
const LATE_AFTER = 6 * MINUTE;

export function checkRoutes({ owed }: Survey, now: number, clusterFlags: string): Check {
  const name = "Routes";
  const stuck = owed
    .filter(({ refused, since }) => refused !== undefined || now - since > LATE_AFTER)
    .map(({ name: route, refused, since }) => ({
      name: refused === undefined ? `${route} has not taken` : `${route} refused (${refused})`,
      since,
    }));
  if (stuck.length === 0) return { name, result: "ok", detail: "no incident holds a late event or a dead letter" };
  const fix = `Fix the receiver. To send the refused events again: ${INVOCATION} redeliver${clusterFlags}`;
  const items = countLines(stuck, "event", now);
  return { name, result: "warning", detail: "some events are undelivered", items, fix };
}
