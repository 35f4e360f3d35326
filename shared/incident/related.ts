import { PULL, type RelatedIncident } from "../classifier/outages/burst.ts";
import type { Cluster } from "../kubernetes/api/cluster.ts";
import { type Meta, parseMeta } from "../kubernetes/objects/meta.ts";
import { INCIDENTS } from "../kubernetes/objects/resource.ts";
import type { Policy } from "../policy/schema.ts";
import { digest } from "../runtime/digest.ts";
import { LABELS, SINCE, secondsOf } from "./incident.ts";

/** What an incident's metadata says about a problem that other jobs may share. */
export interface SharedProblem extends RelatedIncident {
  jobUid: string;
  cause: string;
  scope: string;
}

export const scopeLabel = (scope: string) => scope && `${scope.startsWith(PULL) ? PULL : ""}${digest(scope, 16)}`;

export function sharedProblemOf({ namespace, labels, annotations, createdAt }: Meta): SharedProblem | undefined {
  const { [LABELS.cause]: cause, [LABELS.subject]: subject, [LABELS.scope]: scope = "" } = labels;
  if (!cause || !subject) return undefined;
  const since = Date.parse(annotations[SINCE] ?? "") || createdAt;
  return { jobUid: labels[LABELS.jobUid] ?? "", namespace, cause, scope, subject, since };
}

/**
 * A bounded list of the incidents with the same cause and scope that are open, or whose jobs we have failed within the
 * window: jobs may run into an outage one by one. Other subjects in other namespaces are listed first, so that one
 * team's flood or one bad image neither crowds them out nor has to be listed at all.
 */
export async function readRelatedIncidents(
  cluster: Cluster,
  { cause, scope, subject, namespace }: Omit<SharedProblem, "jobUid" | "since">,
  outage: Policy["outage"],
  now: number,
): Promise<SharedProblem[]> {
  const list = async (limit: number, ...more: string[]) => {
    const recent = `${LABELS.until}>${secondsOf(now - outage.window)}`;
    const labels = [`${LABELS.cause}=${cause}`, `${LABELS.scope}=${scope}`, recent, ...more];
    const found = await cluster.list(INCIDENTS, { labels, limit, metadataOnly: true, cached: true }, parseMeta);
    return found.flatMap((meta) => sharedProblemOf(meta) ?? []);
  };
  const otherSubject = `${LABELS.subject}!=${subject}`;
  const otherNamespace = `${LABELS.namespace}!=${namespace}`;
  const elsewhere = await list(500, otherSubject, ...(outage.namespaces > 1 ? [otherNamespace] : []));
  if (elsewhere.length === 0) return [];
  const [withSubject, inNamespace] = await Promise.all([
    list(100, `${LABELS.subject}=${subject}`),
    outage.namespaces > 1 ? list(100, otherSubject, `${LABELS.namespace}=${namespace}`) : [],
  ]);
  return [...elsewhere, ...withSubject, ...inNamespace];
}
