import { Exporter } from "../../exporter/exporter.ts";
import { blameNode } from "../../shared/classifier/nodes/blame.ts";
import { works } from "../../shared/classifier/nodes/pod-failure.ts";
import { kindsUnder } from "../../shared/kinds/registry.ts";
import { parseKubeEvent } from "../../shared/kubernetes/objects/kube-event.ts";
import { type Pod, parsePod } from "../../shared/kubernetes/objects/pod.ts";
import { latestRun, runningSince } from "../../shared/kubernetes/objects/pod-facts.ts";
import { EVENTS, NODES, PODS, type Resource } from "../../shared/kubernetes/objects/resource.ts";
import type { Policy } from "../../shared/policy/schema.ts";
import { settingsFor } from "../../shared/policy/settings.ts";
import { SECOND } from "../../shared/runtime/duration.ts";
import type { Inventory } from "./inventory.ts";
import type { SuspectNode } from "./suspect-node.ts";

/** The nodes that an exporter would blame, if it had seen each pod at the time of the pod's last change. */
export function judgeNodes({ cluster, nodes, now }: Inventory, policy: Policy): SuspectNode[] {
  const dated = (resource: Resource, timeOf: (object: unknown) => number) =>
    cluster
      .table(resource)
      .select({})
      .map((object) => ({ resource, object, at: Math.min(now, timeOf(object)) }));
  const pods = dated(PODS, (object) => lastChangedAt(parsePod(object)));
  const podTimes = new Map(pods.map(({ object, at }) => [object.metadata.uid, at]));
  const events = dated(EVENTS, (object) => {
    const { about, firstAt } = parseKubeEvent(object);
    return Math.max(firstAt, podTimes.get(about) ?? 0);
  });
  const undated = [NODES, ...kindsUnder(policy).map(({ resource }) => resource)].flatMap((resource) =>
    dated(resource, () => 0),
  );

  const exporter = new Exporter("scan", policy, now);
  for (const { resource, object, at } of [...undated, ...pods, ...events].sort((a, b) => a.at - b.at))
    exporter.observe(resource, object, false, at);

  // The exporter judges a node a second after the node's last change.
  const judgedAt = now + SECOND;
  const { grace } = settingsFor(policy, []).respondTo("NodeFault");
  return exporter.takeDue(judgedAt, 0).flatMap((event) => {
    if (event.type !== "dev.unstick.node.changed.v1") return [];
    const { node, idlePeers } = event.data;
    const blame = blameNode(event.data, nodes.get(node.name), grace, judgedAt);
    return blame ? [{ name: node.name, idlePeers, ...blame }] : [];
  });
}

function lastChangedAt(pod: Pod): number {
  if (works(pod)) return runningSince(pod) ?? pod.meta.createdAt;
  const ends = pod.containers.map(latestRun).map((run) => run && run.ranMs > 0 && run.finishedAt);
  return Math.max(pod.meta.createdAt, ...[pod.scheduledAt, pod.sandboxReadyAt, ...ends].map((time) => time || 0));
}
