import { jobName } from "../../job-names.ts";
import { counted } from "../../output/text.ts";
import { html, type Markup } from "../../replay/html/markup.ts";
import type { Summary } from "../summary.ts";
import { hours } from "./breakdown.ts";

const MAX_ERRORS = 20;

export function errors({ byError }: Summary): Markup | undefined {
  if (byError.length === 0) return undefined;
  const items = byError.slice(0, MAX_ERRORS).map(({ name, incidents, gpuHours, example }) => {
    const suchAs = example && `, such as ${jobName(example)} in ${example.namespace}`;
    return html`<li><code>${name}</code><p class="faint">${hours(gpuHours)} GPU-hours, ${counted(incidents, "job")}${suchAs}</p>\n`;
  });
  const more = byError.length > MAX_ERRORS && html`<p class="faint">And ${byError.length - MAX_ERRORS} more.</p>`;
  return html`<section><h2>The errors that jobs crashed with</h2><ol class="errors">${items}</ol>${more}</section>`;
}
