import type { Policy } from "../../policy/schema.ts";
import { groupBy } from "../../runtime/group-by.ts";
import { isWaitClass } from "../causes.ts";
import type { Plan } from "../plan/rule.ts";
import { containerOf } from "../symptom.ts";

/** An incident, open or lately failed, with the same cause and scope as the one being judged. */
export interface RelatedIncident {
  namespace: string;
  subject: string;
  since: number;
}

export const registryOf = (image: string) => /^[^/]*[.:][^/]*(?=\/)/.exec(image)?.[0] ?? "docker.io";

export const PULL = "pull.";
export const pullScope = (image: string) => `${PULL}${registryOf(image)}`;

const WEBHOOK_OR_DRIVER = /\bwebhook "([^"\s]+)"|\b(?:driver name|external-attacher of) ([\w.-]+\w)/;

/**
 * What a job's problem has in common with others: its `subject` is the image, object or node at fault, and its `scope`
 * the registry, webhook or volume driver behind that. Undefined for a problem that no outage explains.
 */
export function failureKeyOf({ symptom, class: causeClass }: Plan): { subject: string; scope: string } | undefined {
  // Sound jobs crash once all the time.
  if (causeClass === "invalid" || isWaitClass(causeClass) || (symptom.type === "crash" && symptom.crashes < 2))
    return undefined;
  const [, webhook, driver] = WEBHOOK_OR_DRIVER.exec(symptom.detail) ?? [];
  const image = symptom.step === "pull" ? containerOf(symptom)?.image : undefined;
  return {
    subject: (causeClass === "node" && symptom.culprit?.node) || symptom.subject,
    scope: image === undefined ? (webhook ?? driver ?? "") : pullScope(image),
  };
}

/** However many jobs share one bad image or one bad node, it takes this many subjects to make up an outage. */
const MIN_SUBJECTS = 3;

/**
 * When enough jobs began to have this problem that it may be an outage, if they did. A burst that has outlasted its
 * hold hides no later one.
 */
export function outageStart(
  own: RelatedIncident,
  others: RelatedIncident[],
  { jobs, namespaces, window, maxHold }: Policy["outage"],
  now: number,
): number | undefined {
  const all = [own, ...others].filter(({ since }) => now - since < maxHold).sort((a, b) => a.since - b.since);
  const mostOfOne = Math.ceil(jobs / MIN_SUBJECTS);
  const isWide = (burst: RelatedIncident[]) =>
    new Set(burst.map(({ namespace }) => namespace)).size >= namespaces &&
    [...groupBy(burst, ({ subject }) => subject).values()].flatMap((alike) => alike.slice(0, mostOfOne)).length >= jobs;
  // A sweep of thousands is not worth searching window by window.
  if (!isWide(all)) return undefined;
  // A job that runs into an outage which began an hour ago is as much its victim as the first five were.
  return [...new Set(all.map(({ since }) => since))].find(
    (start) =>
      start <= own.since + window && isWide(all.filter(({ since }) => since >= start && since <= start + window)),
  );
}
