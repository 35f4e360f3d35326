import { CAUSE_NAMES, CAUSES, type Cause } from "../../shared/classifier/causes.ts";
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
  const rows = CAUSE_NAMES.map((cause) => {
    const { class: causeClass, meaning } = CAUSES[cause];
    return [`\`${cause}\``, causeClass, meaning, defaultFor(cause)];
  });
  return markdownTable(["Cause", "Class", "Meaning", "Default"], rows);
}

export const rulesTables = () =>
  Object.entries(STAGES)
    .map(([stage, rules]) => {
      const rows = rules.map(({ name, summary }) => [`\`${name}\``, summary]);
      return `### ${stage}\n\n${markdownTable(["Rule", "What it does"], rows)}`;
    })
    .join("\n\n");
