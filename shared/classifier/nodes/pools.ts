import { isQuarantined, type Node } from "../../kubernetes/objects/node.ts";
import { ACCELERATOR } from "../../kubernetes/objects/pod.ts";

const MODEL_LABELS = ["node.kubernetes.io/instance-type", "nvidia.com/gpu.product", "cloud.google.com/gke-accelerator"];

const acceleratorsOf = ({ allocatable }: Node) =>
  Object.keys(allocatable)
    .filter((name) => ACCELERATOR.test(name))
    .sort()
    .join();

/** The pools that a node belongs to, the widest first. Each has its own cap on taints. */
const POOLS: [string, (node: Node) => string][] = [
  ["nodes", () => ""],
  ["nodes with the same accelerators", acceleratorsOf],
  ["nodes of the same model", (node) => [acceleratorsOf(node), ...MODEL_LABELS.map((key) => node.labels[key])].join()],
];

/** Why the cap allows no taint on this node. `reserved` are nodes that may be getting one at this moment. */
export function whyCapIsReached(node: Node, nodes: Node[], maxPercent: number, reserved: string[] = []) {
  for (const [pool, keyOf] of POOLS) {
    const key = keyOf(node);
    const others = nodes.filter((other) => other.name !== node.name && keyOf(other) === key);
    const size = others.length + 1;
    const cap = maxPercent && Math.max(1, Math.floor((size * maxPercent) / 100));
    const tainted = others.filter((other) => isQuarantined(other) || reserved.includes(other.name));
    if (tainted.length >= cap) return `at most ${cap} of ${size} ${pool} may be tainted`;
  }
  return undefined;
}
