import type { Finding } from "../classifier/finding.ts";
import type { Status } from "../incident/schema.ts";
import { latestRun } from "../kubernetes/objects/pod-facts.ts";
import { hideSecrets } from "../kubernetes/objects/privacy.ts";
import type { JobInputs, Read } from "./inputs.ts";

const MAX_MESSAGE = 1000;
const MAX_LOG = 6000;

/** Secrets go before the last cut, which could part one from the words that mark it. */
const endOf = (text: string, length: number) => hideSecrets(text.slice(-2 * length)).slice(-length);

function lastRunOf({ pods: [culprit] }: Finding, { snapshot }: JobInputs) {
  const pod = snapshot.pods.find(({ meta }) => meta.name === culprit?.name);
  const container = pod?.containers.find(({ name }) => name === culprit?.container);
  const run = container && latestRun(container);
  if (!pod || !container || !run) return undefined;
  return { pod: pod.meta.name, container: container.name, previous: container.state.is !== "terminated", run };
}

export function logRead(finding: Finding, inputs: JobInputs): Read | undefined {
  const last = lastRunOf(finding, inputs);
  const lines = inputs.policy.settings.keepLogLines;
  return last && lines > 0 ? { what: "log", ...last, lines } : undefined;
}

/** Keeps the culprit's termination message, and its log if that was read, before its pod goes. */
export function withOutput(status: Status, finding: Finding, inputs: JobInputs): Status {
  const last = lastRunOf(finding, inputs);
  if (!last) return status;
  const { pod, container, run } = last;
  const terminationMessage = endOf(run.message, MAX_MESSAGE) || undefined;
  return {
    ...status,
    output: { pod, container, terminationMessage, log: inputs.answers.log && endOf(inputs.answers.log, MAX_LOG) },
  };
}
