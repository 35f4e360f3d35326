import type { Node, Taint } from "../../kubernetes/objects/node.ts";
import type { Placement, Requirement } from "../../kubernetes/objects/placement.ts";
import type { Pod } from "../../kubernetes/objects/pod.ts";
import { formatAmount } from "../../kubernetes/objects/quantity.ts";

const HOSTNAME = "kubernetes.io/hostname";

function holds({ operator, values }: Requirement, actual: string | undefined): boolean {
  if (operator === "Exists" || operator === "DoesNotExist") return (actual !== undefined) === (operator === "Exists");
  if (operator === "Gt") return Number(actual) > Number(values?.[0]);
  if (operator === "Lt") return Number(actual) < Number(values?.[0]);
  return (actual !== undefined && (values ?? []).includes(actual)) !== (operator === "NotIn");
}

const unmetSelector = ({ selector }: Placement, { labels }: Node) =>
  selector.find((one) => !holds(one, labels[one.key]));

const meetsAffinity = ({ terms }: Placement, { labels, name }: Node) =>
  terms.length === 0 ||
  terms.some(
    ({ matchExpressions, matchFields }) =>
      (matchExpressions ?? []).every((one) => holds(one, labels[one.key])) &&
      (matchFields ?? []).every((one) => holds(one, name)),
  );

const tolerates = ({ tolerations }: Placement, taint: Taint) =>
  taint.effect === "PreferNoSchedule" ||
  tolerations.some(
    ({ key, operator, value, effect }) =>
      (!effect || effect === taint.effect) &&
      (!key || key === taint.key) &&
      holds({ key: taint.key, operator: operator || "Equal", values: [value ?? ""] }, taint.value ?? ""),
  );

/** Cordons, conditions, autoscalers' marks and our own taint come and go. */
const PASSING =
  /^(node\.(cloudprovider\.)?kubernetes\.io|karpenter\.(sh|k8s\.aws)|readiness\.k8s\.io|[\w-]+\.cluster-autoscaler\.kubernetes\.io)\/|ClusterAutoscaler$|not-ready$/;

const lastingTaint = (placement: Placement, { taints }: Node) =>
  taints.find((taint) => !PASSING.test(taint.key) && !tolerates(placement, taint));

const shortfalls = ({ requests }: Placement, { allocatable }: Node) =>
  Object.entries(requests).filter(([name, amount]) => amount > (allocatable[name] ?? 0));

/** Whether the node could take the pod if it were empty and well. */
export const couldFit = (placement: Placement, node: Node) =>
  shortfalls(placement, node).length === 0 &&
  !unmetSelector(placement, node) &&
  meetsAffinity(placement, node) &&
  !lastingTaint(placement, node);

/** Whether a cordon or a taint keeps the pod off the node now. */
export const repels = (node: Node, placement: Placement) => node.taints.some((taint) => !tolerates(placement, taint));

export const isPinned = ({ selector }: Placement) => selector.some(({ key }) => key === HOSTNAME);

export const unpinned = (placement: Placement): Placement => ({
  ...placement,
  selector: placement.selector.filter(({ key }) => key !== HOSTNAME),
});

/** Kueue's topology-aware scheduling pins each pod to a node, and picks another once that one is tainted. */
export const isPlacedByKueue = ({ meta }: Pod) =>
  Object.keys({ ...meta.labels, ...meta.annotations }).some((key) => KUEUE_TOPOLOGY_KEY.test(key));

export const KUEUE_TOPOLOGY_KEY = /^kueue\.x-k8s\.io\/(tas$|podset-.+-topology$)/;

/** Karpenter makes nodes to measure, so today's nodes say nothing of what it could add. */
const isKarpenters = ({ labels }: Node) => "karpenter.sh/nodepool" in labels;

/** Why no node could take the pod, by the nodes that come nearest. Undefined unless that is certain. */
export function nearestMiss(placement: Placement, nodes: Node[]): string | undefined {
  if (nodes.length === 0 || nodes.some((node) => couldFit(placement, node) || isKarpenters(node))) return undefined;
  const labelled = nodes.filter((node) => !unmetSelector(placement, node));
  if (labelled.length === 0) {
    const absent = placement.selector.filter((one) => !nodes.some(({ labels }) => holds(one, labels[one.key])));
    const pairs = (absent.length > 0 ? absent : placement.selector).map(({ key, values }) => `${key}=${values}`);
    return `selects ${pairs.join(" and ")}; no node has ${pairs.length > 1 ? "these labels" : "that label"}`;
  }
  const selected = labelled.filter((node) => meetsAffinity(placement, node));
  if (selected.length === 0) return "no node meets its required node affinity";

  // DRA or a scheduler's extension may serve a device that no node lists.
  const isListed = (name: string) => !name.includes("/") || selected.some(({ allocatable }) => allocatable[name]);
  const lacks = (node: Node) => shortfalls(placement, node).filter(([name]) => isListed(name));
  const largeEnough = selected.filter((node) => lacks(node).length === 0);
  const taints = largeEnough.map((node) => lastingTaint(placement, node));
  if (taints.includes(undefined)) return undefined;
  const [taint] = taints;
  if (taint)
    return `does not tolerate the taint ${taint.key}${taint.value ? `=${taint.value}` : ""} of the nodes that are large enough`;

  const share = (node: Node) =>
    Math.min(...lacks(node).map(([name, amount]) => (node.allocatable[name] ?? 0) / amount));
  const largest = selected.reduce((best, node) => (share(node) > share(best) ? node : best));
  const missed = lacks(largest);
  const asked = missed.map(([name, amount]) => `${formatAmount(name, amount)} ${name}`).join(" and ");
  const offered = missed.map(([name]) => formatAmount(name, largest.allocatable[name] ?? 0)).join(" and ");
  return `asks for ${asked}; the largest node${selected.length < nodes.length ? " that it selects" : ""} has ${offered}`;
}
