import * as z from "zod";
import type { Snapshot } from "../../shared/classifier/facts.ts";
import { defineKind } from "../../shared/kinds/define.ts";
import { inferJob, inferredJobOf } from "../../shared/kinds/inferred.ts";
import type { JobTree } from "../../shared/kinds/job-tree.ts";
import { kindOf } from "../../shared/kinds/registry.ts";
import { readOwnerChain, readSnapshot, withEvents } from "../../shared/kubernetes/api/read-snapshot.ts";
import { metadataSchema, type Owner } from "../../shared/kubernetes/objects/meta.ts";
import { parseWholePod } from "../../shared/kubernetes/objects/placement.ts";
import { hasEnded } from "../../shared/kubernetes/objects/pod-facts.ts";
import { PODS } from "../../shared/kubernetes/objects/resource.ts";
import { groupBy } from "../../shared/runtime/group-by.ts";
import { jobsActiveByEvents, type UnseenJob } from "./active-by-events.ts";
import type { Inventory } from "./inventory.ts";

export interface SeenJobTree extends Snapshot {
  /** The object that owns it, or that it stands for, if that could not be read. */
  unseenOwner?: Owner;
}

/** Every outermost job, put together as the reconcile function would, then those of no known kind, and the pods whose job could not be read. */
export async function* jobTreesOf(inventory: Inventory): AsyncGenerator<SeenJobTree> {
  const { cluster, jobs, policy } = inventory;
  const isUnseen = (owner: Owner | undefined): owner is Owner => {
    const kind = owner && kindOf(owner, policy);
    return kind?.level === "job" && !jobs.has(owner?.uid ?? "") && !inventory.complete.has(kind.resource);
  };

  const everything = ({ job, parts, pods }: JobTree) =>
    inventory.hasEvents ? [job, ...parts, ...pods].map(({ meta }) => meta.uid) : [];

  for (const job of jobs.values()) {
    const ownerChain = await readOwnerChain(cluster, job.ref, policy);
    const { owner } = job.meta;
    const unseenOwner = !ownerChain && job.kind.level === "job" && isUnseen(owner) ? owner : undefined;
    if (ownerChain?.job.ref.uid !== job.ref.uid && !unseenOwner) continue;
    yield { ...(await readSnapshot(cluster, { job, parents: ownerChain?.parents ?? [] }, everything)), unseenOwner };
  }

  const all = await cluster.list(PODS, {}, parseWholePod);
  const drivers = new Set(all.flatMap(({ meta }) => (meta.owner && kindOf(meta.owner)?.podsOwnPods ? meta.uid : [])));
  for (const [uid, pods] of groupBy(all, (pod) => inferredJobOf(pod, policy)?.uid ?? "")) {
    const owner = pods[0] && inferredJobOf(pods[0], policy);
    const job = owner && !drivers.has(uid) && inferJob(owner, pods);
    const tree = job && { job, parents: [], parts: [], pods, child: undefined };
    if (tree) yield withEvents(cluster, tree, everything(tree));
  }

  const orphans = groupBy(
    all.filter(({ meta }) => isUnseen(meta.owner)),
    ({ meta }) => meta.owner?.uid ?? "",
  );
  const withLivePods = [...orphans.values()].flatMap((pods) => {
    const { owner, namespace = "" } = pods.find((pod) => !hasEnded(pod))?.meta ?? {};
    return owner ? { owner, namespace } : [];
  });
  const active: UnseenJob[] = [...withLivePods, ...(await jobsActiveByEvents(inventory))];
  for (const { owner, namespace, lacksPod } of new Map(active.map((job) => [job.owner.uid, job])).values()) {
    const kind = kindOf(owner, policy);
    const pods = orphans.get(owner.uid) ?? [];
    if (!kind) continue;
    const standIn = defineKind({
      resource: kind.resource,
      replicaOf: kind.replicaOf,
      schema: z.object({ metadata: metadataSchema }),
      read: () => ({ state: { is: "active" }, expectedPods: lacksPod ? pods.length + 1 : 0 }),
    });
    const job = standIn.parse({ metadata: { name: owner.name, uid: owner.uid, namespace } });
    const tree = { job, parents: [], parts: [], pods, child: undefined };
    yield { ...(await withEvents(cluster, tree, everything(tree))), unseenOwner: owner };
  }
}
