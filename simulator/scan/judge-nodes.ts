import { Exporter } from "../../exporter/exporter.ts";
import { readPodsOn, verify } from "../../functions/reconcile/nodes/verify.ts";
import { blames, judgeNode } from "../../shared/classifier/nodes/blame.ts";
import { works } from "../../shared/classifier/nodes/pod-failure.ts";
import { kindsUnder } from "../../shared/kinds/registry.ts";
import { parseKubeEvent } from "../../shared/kubernetes/objects/kube-event.ts";
import { type Pod, parsePod } from "../../shared/kubernetes/objects/pod.ts";
import { isLive, latestRun, runningSince } from "../../shared/kubernetes/objects/pod-facts.ts";
import { EVENTS, NODES, PODS, type Resource } from "../../shared/kubernetes/objects/resource.ts";
import type { Policy } from "../../shared/policy/schema.ts";
import { settingsFor } from "../../shared/policy/settings.ts";
import { SECOND } from "../../shared/runtime/duration.ts";
import type { Inventory } from "./inventory.ts";
import type { SuspectNode } from "./suspect-node.ts";

/** The nodes that an exporter would blame, if it had seen each pod at the time of the pod's last change. */
export async function judgeNodes({ cluster, nodes, now }: Inventory, policy: Policy): Promise<SuspectNode[]> {
  const dated = (resource: Resource, timesOf: (object: unknown) => number[]) =>
    cluster
      .table(resource)
      .select({})
      .flatMap((object) => timesOf(object).map((time) => ({ resource, object, at: Math.min(now, time) })));
  const lastWarnings = new Map<string, number>();
  for (const { about, warning, lastAt } of await cluster.list(EVENTS, {}, parseKubeEvent))
    if (warning) lastWarnings.set(about, Math.max(lastAt, lastWarnings.get(about) ?? 0));
  // An error that goes on is shown twice: when it began, and when it was last reported.
  const podTimes = new Map<string, number>();
  const pods = dated(PODS, (object) => {
    const pod = parsePod(object);
    const at = lastChangedAt(pod);
    podTimes.set(pod.meta.uid, at);
    return isLive(pod) && !works(pod) ? [at, Math.max(at, lastWarnings.get(pod.meta.uid) ?? now)] : [at];
  });
  const events = dated(EVENTS, (object) => {
    const { about, firstAt, lastAt } = parseKubeEvent(object);
    return [...new Set([firstAt, lastAt].map((at) => Math.max(at, podTimes.get(about) ?? 0)))];
  });
  const undated = [NODES, ...kindsUnder(policy).map(({ resource }) => resource)].flatMap((resource) =>
    dated(resource, () => [0]),
  );

  const exporter = new Exporter("scan", policy, now);
  for (const { resource, object, at } of [...undated, ...pods, ...events].sort((a, b) => a.at - b.at))
    exporter.observe(resource, object, false, at);

  // The exporter judges a node a second after its news.
  const judgedAt = now + SECOND;
  const settings = settingsFor(policy, []);
  const { grace } = settings.respondTo("NodeFault");
  const suspects: SuspectNode[] = [];
  for (const { type, data } of exporter.takeDue(judgedAt, 0)) {
    if (type !== "dev.unstick.node.changed.v1" || !data.facts) continue;
    const { name } = data.node;
    const namespaces = data.facts.failures.map(({ job }) => job.namespace);
    const facts = await verify(cluster, name, data.facts, await readPodsOn(cluster, name, namespaces), settings);
    const blame = judgeNode(facts, { name, node: nodes.get(name), grace, clearedAt: 0, now: judgedAt }).find(blames);
    if (blame) suspects.push({ name, idlePeers: data.idlePeers, ...blame });
  }
  return suspects;
}

function lastChangedAt(pod: Pod): number {
  if (works(pod)) return runningSince(pod) ?? pod.meta.createdAt;
  const ends = pod.containers.map(latestRun).map((run) => run && run.ranMs > 0 && run.finishedAt);
  return Math.max(pod.meta.createdAt, ...[pod.scheduledAt, pod.sandboxReadyAt, ...ends].map((time) => time || 0));
}
