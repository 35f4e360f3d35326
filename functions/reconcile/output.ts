import type { Finding } from "../../shared/classifier/finding.ts";
import type { JobTree } from "../../shared/kinds/job-tree.ts";
import { latestRun } from "../../shared/kubernetes/objects/pod-facts.ts";
import { PODS } from "../../shared/kubernetes/objects/resource.ts";
import { messageOf } from "../../shared/runtime/errors.ts";
import type { Host } from "./context.ts";
import type { IncidentUpdate } from "./incident-update.ts";

const MAX_MESSAGE = 1000;
const MAX_LOG = 6000;

/** Keeps the culprit's termination message, and on request its log, in the incident before its pod goes. */
export async function keepOutput(
  { status }: IncidentUpdate,
  { pods }: JobTree,
  finding: Finding,
  logLines: number,
  host: Host,
) {
  const [culprit] = finding.pods;
  const pod = pods.find(({ meta }) => meta.name === culprit?.name);
  const container = pod?.containers.find(({ name }) => name === culprit?.container);
  const run = container && latestRun(container);
  if (!pod || !container || !run) return;

  const { namespace, name } = pod.meta;
  const previous = container.state.is !== "terminated";
  const read = () =>
    host.cluster
      .logTail({ resource: PODS, namespace, name }, container.name, logLines, previous)
      .catch((error) => `(unstick could not read the log: ${messageOf(error)})`);
  status.output = {
    pod: name,
    container: container.name,
    terminationMessage: run.message.slice(-MAX_MESSAGE) || undefined,
    log: logLines > 0 ? (await read()).slice(-MAX_LOG) : undefined,
  };
}
