import type { Finding } from "../classifier/finding.ts";
import type { Status } from "../incident/schema.ts";
import { hasLinks, withWaitReason } from "../waits/follow-wait.ts";
import type { JobInputs, Needs } from "./inputs.ts";
import { isUnreported } from "./report.ts";

/** Adds what the job waits for to a finding that is reported. That is read once for each report, and kept in the incident. */
export function explainWait(
  status: Status,
  finding: Finding,
  isReported: boolean,
  inputs: JobInputs,
): (Pick<Status, "wait"> & { finding: Finding }) | Needs {
  const { cause } = finding;
  if (!isReported || !hasLinks(cause)) return { finding, wait: undefined };
  const kept = status.wait?.cause === cause && !isUnreported(status, finding) ? status.wait : undefined;
  const wait = kept ?? (inputs.answers.waitReason && { cause, ...inputs.answers.waitReason });
  return wait ? { finding: withWaitReason(finding, wait), wait } : { needs: [{ what: "waitReason", finding }] };
}
