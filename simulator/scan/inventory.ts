import * as z from "zod";
import type { Activity } from "../../events/signals.ts";
import { type NodeIncident, parseNodeIncident } from "../../shared/incident/node-incident.ts";
import { inferredJobOf, ownerOfPod } from "../../shared/kinds/inferred.ts";
import type { Job } from "../../shared/kinds/job.ts";
import { type Declarations, kindOf } from "../../shared/kinds/registry.ts";
import { kubeEventSchema } from "../../shared/kubernetes/objects/kube-event.ts";
import { metadataSchema } from "../../shared/kubernetes/objects/meta.ts";
import { type Node, nodeSchema, parseNode } from "../../shared/kubernetes/objects/node.ts";
import { wholePodSchema } from "../../shared/kubernetes/objects/placement.ts";
import { podFrom } from "../../shared/kubernetes/objects/pod.ts";
import {
  EVENTS,
  NAMESPACES,
  NODE_INCIDENTS,
  NODES,
  PODS,
  type Resource,
} from "../../shared/kubernetes/objects/resource.ts";
import { isOperatorsPod } from "../../shared/waits/operators.ts";
import type { ReadOnlyCluster } from "../../shared/waits/reader.ts";
import { sourceOf } from "../../shared/waits/sources.ts";
import { MemoryCluster } from "../memory-cluster.ts";
import { storedSchema } from "../table.ts";

/** A second copy of the whole object. */
const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";

export const WITHOUT_EVENTS = "refused pods, missing volumes and network faults cannot be named";

const namespaceSchema = z.object({ metadata: metadataSchema });

/** What a scan has seen, from a cluster or a dump, cut down to what the classifier reads. */
export class Inventory {
  readonly cluster = new MemoryCluster();
  /** Where the reasons for waits are read. A live scan lists those objects only if a job needs them. */
  links: ReadOnlyCluster = this.cluster;
  readonly jobs = new Map<string, Job>();
  readonly nodes = new Map<string, Node>();
  /** Undefined where unstick keeps none, or they were not read. */
  nodeIncidents: NodeIncident[] | undefined;
  /** The resources of which all objects are here, so that one which is missing does not exist. */
  readonly complete = new Set<Resource>();
  /** What could not be seen and what follows from that, in sentences. */
  readonly unseen: string[] = [];
  hasEvents = false;
  /** The jobs that neither work nor log, by UID. Undefined if that was not looked at. */
  quiet: Map<string, Activity> | undefined;
  /** The namespace of each pod that was left out as a service's, by UID. A bundle may hold an object twice. */
  readonly #servicePods = new Map<string, string>();
  now = 0;
  readonly policy: Declarations;

  constructor(policy: Declarations) {
    this.policy = policy;
  }

  /** Throws a ZodError if the object is not what its resource says. */
  add(resource: Resource, object: unknown): void {
    if (resource === NODE_INCIDENTS) {
      this.nodeIncidents = [...(this.nodeIncidents ?? []), parseNodeIncident(object)];
      return;
    }
    const slim = this.#project(resource, object);
    if (!slim) return;
    const stored = storedSchema.parse({ ...slim, apiVersion: resource.apiVersion, kind: resource.kind });
    const job = kindOf(resource, this.policy)?.parse(stored);
    // The job shares its annotations with what is stored.
    delete job?.meta.annotations[LAST_APPLIED];
    if (job) this.jobs.set(job.meta.uid, job);
    if (resource === NODES) this.nodes.set(stored.metadata.name, parseNode(stored));
    this.cluster.put(resource, stored);
  }

  servicePodsIn(namespace: string | undefined): number {
    return [...this.#servicePods.values()].filter((own) => own === (namespace ?? own)).length;
  }

  /** Undefined for an object that cannot matter, as most of a cluster's pods and Events cannot. */
  #project(resource: Resource, object: unknown): object | undefined {
    if (resource === NAMESPACES) return namespaceSchema.parse(object);
    if (resource === NODES) return nodeSchema.parse(object);
    if (resource === PODS) {
      const pod = wholePodSchema.parse(object);
      const parsed = podFrom(pod);
      const owner = ownerOfPod(parsed);
      if ((owner && kindOf(owner, this.policy)) || inferredJobOf(parsed, this.policy)) return pod;
      this.#servicePods.set(parsed.meta.uid, parsed.meta.namespace);
      return isOperatorsPod(parsed.meta.labels) ? pod : undefined;
    }
    const source = sourceOf(resource)?.source;
    if (source) return source.schema.parse(object);
    if (resource !== EVENTS) return kindOf(resource, this.policy)?.project(object);

    const event = kubeEventSchema.parse(object);
    const { apiVersion, kind, namespace, name } = event.involvedObject;
    const type = { apiVersion: apiVersion ?? "", kind: kind ?? "" };
    const isOurs =
      kind === "Pod"
        ? !this.complete.has(PODS) || this.cluster.table(PODS).get(namespace, name ?? "")
        : (kindOf(type, this.policy) ?? sourceOf(type));
    return isOurs ? event : undefined;
  }
}
