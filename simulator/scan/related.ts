import type { JobRef } from "../../events/envelope.ts";
import type { RelatedIncident } from "../../shared/classifier/outages/burst.ts";
import type { Status } from "../../shared/incident/schema.ts";
import { groupBy } from "../../shared/runtime/group-by.ts";

/** The function, too, compares a job with a bounded number of others. */
const MOST_RELATED = 100;

/** Gives, for a job of a scan, the other jobs with the same cause and scope. */
export function relatedAmong(jobs: { job: JobRef; status: Status }[]): (job: JobRef) => RelatedIncident[] {
  const problems = jobs.flatMap(({ job: { uid, namespace }, status: { finding, subject, scope } }) =>
    finding && subject ? { uid, namespace, subject, since: finding.since, key: `${finding.cause} ${scope}` } : [],
  );
  const byUid = new Map<string, typeof problems>();
  for (const group of groupBy(problems, ({ key }) => key).values()) {
    // One from each namespace and subject before a second from any, so that one team's flood hides no other team.
    const teams = [...groupBy(group, ({ namespace }) => namespace).values()];
    const bySubject = teams.map((team) => roundRobin([...groupBy(team, ({ subject }) => subject).values()]));
    const sample = roundRobin(bySubject).slice(0, MOST_RELATED);
    for (const { uid } of group) byUid.set(uid, sample);
  }
  return ({ uid }) => byUid.get(uid)?.filter((other) => other.uid !== uid) ?? [];
}

const roundRobin = <T>(lists: T[][]): T[] =>
  lists
    .flatMap((list) => list.map((one, turn) => ({ one, turn })))
    .sort((a, b) => a.turn - b.turn)
    .map(({ one }) => one);
