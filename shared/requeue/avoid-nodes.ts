import type { Job } from "../kinds/job.ts";
import { type Fields, withValue } from "../kubernetes/objects/fields.ts";
import type { NodeTerm, Requirement } from "../kubernetes/objects/placement.ts";

/** The nodes that unstick has added to a job's affinity, with commas. It tells those requirements from the owner's. */
export const AVOIDED_NODES = "unstick.dev/avoided-nodes";

const REQUIRED_AFFINITY = ["spec", "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution"];

export const avoidedNodes = ({ meta }: Job) => meta.annotations[AVOIDED_NODES]?.split(",").filter(Boolean) ?? [];

/** A field selector takes one value. A node's hostname label would take several, but need not be its name. */
const notOn = (node: string): Requirement => ({ key: "metadata.name", operator: "NotIn", values: [node] });

const excludes = ({ operator, values }: Requirement, nodes: string[]) =>
  operator === "NotIn" && nodes.includes(values?.[0] ?? "");

const isEmpty = ({ matchExpressions, matchFields }: NodeTerm) => !matchExpressions?.length && !matchFields?.length;

/** A merge patch that makes the job's pods avoid these nodes, in place of any before. Undefined if they already do. */
export function avoidancePatch(job: Job, wanted: string[]): Fields | undefined {
  const before = avoidedNodes(job);
  const templates = job.podTemplates.map(({ path, terms }) => ({ path, own: ownersTerms(terms, before) }));
  // A requirement that is the owner's too would later be removed as ours.
  const ownersFields = templates.flatMap(({ own }) => own.flatMap(({ matchFields }) => matchFields ?? []));
  const nodes = [...new Set(wanted)].filter((node) => !ownersFields.some((field) => excludes(field, [node]))).sort();
  if (templates.length === 0 || `${nodes}` === `${before}`) return undefined;

  return templates.reduce<Fields>(
    (patch, { path, own }) => {
      const terms = nodes.length > 0 ? avoiding(own, nodes) : own;
      return withValue(patch, [...path, ...REQUIRED_AFFINITY], terms.length > 0 ? { nodeSelectorTerms: terms } : null);
    },
    { metadata: { annotations: { [AVOIDED_NODES]: nodes.join() || null } } },
  );
}

function ownersTerms(terms: NodeTerm[], avoided: string[]): NodeTerm[] {
  const own = terms.map(({ matchFields, ...term }) => {
    const rest = matchFields?.filter((field) => !excludes(field, avoided));
    return rest?.length ? { ...term, matchFields: rest } : term;
  });
  return own.length === 1 && own.every(isEmpty) ? [] : own;
}

/** Terms are alternatives, so each gets the requirements. An empty term fits no node, and must stay that way. */
function avoiding(terms: NodeTerm[], nodes: string[]): NodeTerm[] {
  if (terms.length === 0) return [{ matchFields: nodes.map(notOn) }];
  return terms.map((term) =>
    isEmpty(term) ? term : { ...term, matchFields: [...(term.matchFields ?? []), ...nodes.map(notOn)] },
  );
}
