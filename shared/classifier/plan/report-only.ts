import { MODEST_RETRY_LIMIT } from "../failures/ledger.ts";
import { podOf } from "../symptom.ts";
import { isOthersFault } from "./last-chance.ts";
import type { Chosen, Rule } from "./rule.ts";

const installer: Rule<Chosen> = {
  name: "installer",
  summary:
    "The job installs something: it is in `kube-system`, is a Helm or Argo CD hook, or belongs to a HelmChart. unstick only reports it, unless its annotation, its namespace's label or an override says `enforce`.",
  isEvidence: true,
  check: ({ symptom }, { settings }) =>
    settings.installer && symptom.cause !== "StartDeadlineExceeded"
      ? { why: "the job installs something, and retries by design" }
      : undefined,
};

const noWayToFail: Rule<Chosen> = {
  name: "noWayToFail",
  summary:
    "unstick has no way to end the job: its [kind is unknown](../tasks/add-a-kind.md), it is a bare pod that may not be ended, or its operator undid an earlier failure. unstick only reports it.",
  isEvidence: true,
  check({ action }, { job, memory, settings }) {
    const barePod = settings.sparesPod ? "unstick ends a bare pod only where an administrator allows that" : undefined;
    const why = job.whyNotFailed ?? memory.whyNotFailed ?? barePod;
    return why === undefined || action === "free" ? undefined : { why };
  },
};

const quietTogether: Rule<Chosen> = {
  name: "quietTogether",
  summary: "Many jobs went quiet at the same time, which points to storage or monitoring. unstick only reports them.",
  isEvidence: true,
  check({ symptom }, { memory }) {
    const together = symptom.cause === "Hang" && memory.activity?.quiet?.together;
    return together ? { why: `${together} jobs fell quiet together, so check storage and monitoring` } : undefined;
  },
};

const ownerGivesUp: Rule<Chosen> = {
  name: "ownerGivesUp",
  summary: `The job's own retry limit is ${MODEST_RETRY_LIMIT} or less, so its controller will soon end the crash loop. The job may use all its retries, unless the crashes are known to be another's fault.`,
  isEvidence: true,
  check(problem, facts) {
    const { symptom } = problem;
    const { job, parts } = facts;
    if (isOthersFault(problem, facts)) return undefined;
    // No controller counts the restarts of a native sidecar in a pod that restarts nothing else.
    if (symptom.type !== "crash" || !symptom.pod || symptom.pod.restartPolicy === "Never") return undefined;
    const during = symptom.container?.role === "main" ? "main" : "init";
    if (job.retryLimit(symptom.pod, during, parts) > MODEST_RETRY_LIMIT) return undefined;
    return { why: "the job's own retry limit will end it" };
  },
};

export const tooFewCrashes: Rule<Chosen> = {
  name: "tooFewCrashes",
  summary: "The job has crashed fewer than `crashLoop.restarts` times in a row, which is no crash loop yet.",
  check: ({ track }) => (track.confirmedAt === undefined ? { why: "too few crashes to tell" } : undefined),
};

const alreadyForced: Rule<Chosen> = {
  name: "alreadyForced",
  summary: "unstick forces the deletion of a pod only once.",
  check: ({ symptom, action }, { memory }) =>
    action === "forceDelete" && memory.replacements.some(({ uid }) => uid === podOf(symptom)?.meta.uid)
      ? { why: "unstick has forced the pod's deletion already" }
      : undefined,
};

/** Any one of these rules out every action. */
export const REPORT_ONLY = [installer, noWayToFail, quietTogether, ownerGivesUp, tooFewCrashes, alreadyForced];
