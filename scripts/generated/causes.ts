import { CAUSE_NAMES, CAUSES, type Cause } from "../../shared/classifier/causes.ts";
import { PATTERNS } from "../../shared/classifier/messages/diagnose.ts";
import { STAGES } from "../../shared/classifier/plan/plan.ts";
import { policySchema } from "../../shared/policy/schema.ts";
import { settingsFor } from "../../shared/policy/settings.ts";
import { formatDuration } from "../../shared/runtime/duration.ts";
import { markdownTable } from "./formats.ts";

const defaults = settingsFor(policySchema.parse({}), []);

function defaultFor(cause: Cause): string {
  if (cause === "OwnerFailed") return "publish";
  if (cause === "StartDeadlineExceeded") return "fail at the deadline";
  const { action, grace, reportAfter } = defaults.respondTo(cause);
  if (action !== "report")
    return `${reportAfter > 0 ? `report after ${formatDuration(reportAfter)}, ` : ""}${action} after ${formatDuration(grace)}`;
  return reportAfter > 0 ? `report after ${formatDuration(reportAfter)}` : "report";
}

export function causesTable(): string {
  const rules = Object.values(PATTERNS).flat();
  const rows = CAUSE_NAMES.map((cause) => {
    const { class: causeClass, meaning, hint } = CAUSES[cause];
    const ids = new Set(rules.filter((rule) => rule.cause === cause).map(({ id }) => `\`${id}\``));
    return [`\`${cause}\``, causeClass, meaning, defaultFor(cause), hint, [...ids].join(" ")];
  });
  return markdownTable(["Cause", "Class", "Meaning", "Default", "Remedy", "Patterns"], rows);
}

export function rulesTable(): string {
  const rows = Object.entries(STAGES).flatMap(([stage, rules]) =>
    rules.map(({ name, summary }) => [stage, `\`${name}\``, summary]),
  );
  return markdownTable(["Stage", "Rule", "What it does"], rows);
}
