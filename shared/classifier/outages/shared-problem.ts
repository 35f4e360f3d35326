import { digest } from "../../runtime/digest.ts";
import { isWaitClass } from "../causes.ts";
import type { Plan } from "../plan/rule.ts";
import { containerOf } from "../symptom.ts";

/** The problem of one job, as it is compared with those of others. */
export interface SharedProblem {
  namespace: string;
  cause: string;
  /** A hash of the image, object or node at fault. */
  subject: string;
  /** A hash of the registry, webhook or volume driver behind the subject. Empty if there is none. */
  scope: string;
  since: number;
  /** When unstick failed the job. Undefined while the incident is open. */
  failedAt: number | undefined;
  /** The error itself says that a registry, webhook or driver is not working. */
  blamesService: boolean;
  /** An outage already holds the job. */
  isHeld: boolean;
}

const PULL = "pull.";
const WEBHOOK_OR_DRIVER = /\bwebhook "([^"\s]+)"|\b(?:driver name|external-attacher of) ([\w.-]+\w)/;

export const registryOf = (image: string) => /^[^/]*[.:][^/]*(?=\/)/.exec(image)?.[0] ?? "docker.io";
export const subjectOf = (name: string) => digest(name, 16);
export const pullScopeOf = (image: string) => PULL + digest(PULL + registryOf(image), 16);
export const isPull = ({ scope }: SharedProblem) => scope.startsWith(PULL);

/** Only problems with the same key are compared. */
export const groupKeyOf = ({ cause, scope }: SharedProblem) => `${cause} ${scope}`;

/** What an incident stores for the comparison. Undefined for a problem that no outage explains. */
export function failureKeyOf({
  symptom,
  class: causeClass,
}: Plan): Pick<SharedProblem, "subject" | "scope"> | undefined {
  // Healthy jobs crash once all the time.
  if (causeClass === "invalid" || isWaitClass(causeClass) || (symptom.type === "crash" && symptom.crashes < 2))
    return undefined;
  const [, webhook, driver = ""] = WEBHOOK_OR_DRIVER.exec(symptom.detail) ?? [];
  const service = webhook ?? driver;
  const image = symptom.step === "pull" ? containerOf(symptom)?.image : undefined;
  return {
    subject: subjectOf((causeClass === "node" && symptom.culprit?.node) || symptom.subject),
    scope: image === undefined ? service && digest(service, 16) : pullScopeOf(image),
  };
}

interface IncidentFields {
  subject?: string;
  scope?: string;
  finding?: { cause: string; class: string; since: number };
  failedBy?: string;
  closedAt?: number;
  restraints: { outageSince?: number };
}

/** Undefined unless the incident is open, or unstick has failed the job. */
export function sharedProblemOf(namespace: string, status: IncidentFields, isOpen: boolean): SharedProblem | undefined {
  const { subject, scope = "", finding, failedBy, closedAt = 0, restraints } = status;
  if (!subject || !finding || !(isOpen || failedBy === "unstick")) return undefined;
  return {
    namespace,
    cause: finding.cause,
    subject,
    scope,
    since: finding.since,
    failedAt: isOpen ? undefined : closedAt,
    blamesService: scope !== "" && finding.class === "transient",
    isHeld: isOpen && restraints.outageSince !== undefined,
  };
}
