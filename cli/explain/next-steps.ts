import { logsCommand, releaseCommand } from "../../shared/incident/commands.ts";
import { isOverdue } from "../../shared/incident/overdue.ts";
import { isOpen } from "../../shared/incident/schema.ts";
import { HOLD } from "../../shared/policy/annotations.ts";
import { isSuspended } from "../../shared/requeue/record.ts";
import { shellWord } from "../../shared/runtime/shell.ts";
import { jobName } from "../job-names.ts";
import { INVOCATION } from "../output/invocation.ts";
import { type Explanation, jobOf } from "./explanation.ts";

export interface Step {
  why: string;
  command: string;
}

/** What to type next. There is always something. */
export function nextSteps(explanation: Explanation, now: number, clusterFlags: string): Step[] {
  const job = jobOf(explanation);
  const kubectl = (...words: string[]) => `kubectl ${[...words, "-n", job.namespace].map(shellWord).join(" ")}`;
  const isRequeued =
    explanation.is === "recorded"
      ? isSuspended(explanation.incident.status.requeue)
      : explanation.assessment.requeueMark !== undefined;
  const { finding: last, mayAct, overdue } = presentOf(explanation, now);
  // The pods of a requeued job are gone.
  const finding = isRequeued ? undefined : last;
  const [wait] = explanation.waits ?? [];
  const [culprit] = finding?.pods ?? [];
  const logs = finding && logsCommand(job.namespace, finding);
  const details = explanation.deleted
    ? kubectl("get", "events", `--field-selector=involvedObject.uid=${job.uid}`)
    : kubectl(...(culprit ? ["describe", `pod/${culprit.name}`] : (wait?.see ?? ["describe", jobName(job)])));
  const steps = [
    logs && { why: "To read why it crashed", command: logs },
    { why: "For details", command: details },
    isRequeued && { why: "To try the job again now", command: releaseCommand(job) },
    mayAct &&
      !isRequeued && {
        why: "To postpone the action while you debug",
        command: kubectl("annotate", "--overwrite", jobName(job), `${HOLD}=2h`),
      },
    overdue && { why: "To see whether unstick is running", command: `${INVOCATION} doctor` },
  ];
  return steps.flatMap((step) => (step ? { ...step, command: step.command + clusterFlags } : []));
}

/** The pods of a job whose problem is over may be gone. */
function presentOf(explanation: Explanation, now: number) {
  if (explanation.is === "judged") {
    const { assessment, notices = [] } = explanation;
    const { problem } = assessment;
    const isWarned = notices.some(({ message }) => message.includes(`${HOLD}=`));
    return { finding: problem?.finding, mayAct: problem !== undefined && isWarned, overdue: false };
  }
  const { status } = explanation.incident;
  const open = isOpen(status.state) && !explanation.deleted;
  return {
    finding: open ? status.finding : undefined,
    mayAct:
      open &&
      status.mode === "enforce" &&
      !status.restraints.hold &&
      (status.plan !== undefined || status.finding?.class === "crashing"),
    overdue: isOpen(status.state) && isOverdue(status, now),
  };
}
