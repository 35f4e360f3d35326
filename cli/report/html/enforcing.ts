import { formatDuration } from "../../../shared/runtime/duration.ts";
import { jobName } from "../../job-names.ts";
import { counted, grouped } from "../../output/text.ts";
import { html, type Markup } from "../../replay/html/markup.ts";
import { describeWouldRequeue } from "../figures.ts";
import { adviceOf, policyLines, type Suggestion } from "../graces.ts";
import { gpuSecondsBetween } from "../losses.ts";
import { labelOf, type ReportRow } from "../rows.ts";
import type { Summary } from "../summary.ts";
import { gpuHoursOf, totalsOf } from "../totals.ts";
import { hours } from "./breakdown.ts";
import { minuteOf } from "./periods.ts";

const gpuSecondsAfter = ({ losses, wouldFreeAt }: ReportRow) =>
  wouldFreeAt === undefined ? 0 : gpuSecondsBetween(losses, wouldFreeAt, Number.POSITIVE_INFINITY);

export function wouldHaveDone(summary: Summary): Markup {
  const { incidentRows, totals, suggestions } = summary;
  if (suggestions.length === 0) return html`<p>Every one of these jobs was under enforce mode already.</p>`;
  const unrecovered = incidentRows.filter(
    ({ wouldHave, wouldHaveHarmed }) => wouldHave?.action === "fail" && !wouldHaveHarmed,
  );
  const replaced = incidentRows.filter(({ wouldHave }) => wouldHave?.action === "replace").length;
  const freed = gpuHoursOf(
    incidentRows.filter(({ wouldHaveHarmed }) => !wouldHaveHarmed).reduce((sum, row) => sum + gpuSecondsAfter(row), 0),
  );
  const { stuck, ended, failedByOwner, failedByUnstick } = totalsOf(unrecovered);
  const endings: [number, string][] = [
    [totals.wouldHaveHarmed, "recovered, so failing would have harmed them"],
    [ended, "ended by being suspended, deleted or opted out"],
    [failedByOwner, "failed under their own controller"],
    [failedByUnstick, "failed once unstick enforced"],
    [stuck, "stayed stuck until now"],
  ];
  const items = endings.map(([count, ending]) => count > 0 && html`<li><b>${grouped(count)}</b> ${ending}`);
  return html`<p>Where unstick only observed, enforce mode would have failed <b>${counted(totals.wouldHaveFailed, "job")}</b>,
and replaced a pod in ${counted(replaced, "other")}.${totals.wouldHaveFailed > 0 && " Of those that it would have failed:"}</p>
${totals.wouldHaveFailed > 0 && html`<ul>${items}</ul>`}
${totals.wouldHaveRequeued > 0 && html`<p>${describeWouldRequeue(summary)}</p>`}
${freed > 0 && html`<p>The jobs that it would not have harmed held about <b>${hours(freed)} GPU-hours</b> after it would have requeued or failed them.</p>`}`;
}

export function graces(suggestions: Suggestion[]): Markup {
  const lines = suggestions.map((one) => {
    const { cause, observed, recovered, harmed, longest, grace } = one;
    return html`<tr><th>${cause}<td>${grouped(observed)}<td class="wide">${grouped(recovered)}<td class="${harmed > 0 && "bad"}">${grouped(harmed)}<td>${longest !== undefined && formatDuration(longest)}<td class="${grace ? "strong" : "faint"}">${adviceOf(one)}\n`;
  });
  const policy = policyLines(suggestions).map((line) => html`${line}\n`);
  return html`<p class="faint">The longest that a harmed job's problem lasted, plus a quarter, rounded up. The fewer jobs were observed, the less it says of the next one.</p>
<div class="pair"><table class="figures"><thead><tr><th>Cause<th>Observed<th class="wide">Recovered<th>Would harm<th>Longest<th>Grace<tbody>${lines}</table>
${policy.length > 0 && html`<figure><figcaption>Add this to the policy</figcaption><pre>${policy}</pre></figure>`}</div>`;
}

export function harmedJobs({ incidentRows, byLabel }: Summary): Markup {
  const harmed = incidentRows.filter(({ wouldHaveHarmed }) => wouldHaveHarmed).reverse();
  const items = harmed.map((row) => {
    const { job, wouldHave, recoveredAt, cause, message } = row;
    const labels = [...byLabel.keys()].map(
      (key) => labelOf(row, key) && html`<span class="label">${key}=${labelOf(row, key)}</span> `,
    );
    const later =
      wouldHave && recoveredAt && html`, and recovered <b>${formatDuration(recoveredAt - wouldHave.at)}</b> later`;
    return html`<li><p><b>${jobName(job)}</b> in ${job.namespace} ${labels}</p>
<p>${wouldHave?.cause}: would have been failed at <time>${minuteOf(wouldHave?.at ?? 0)}</time>${later}.</p>
${cause === wouldHave?.cause && html`<p class="faint">${message}</p>`}\n`;
  });
  return html`<p class="faint">Each ran or succeeded after enforce mode would have failed it. unstick cannot tell whether a person fixed it.</p>
<ol class="harmed">${items}</ol>`;
}
