import * as z from "zod";
import { couldFit, nearestMiss } from "../../../shared/classifier/nodes/fit.ts";
import type { ApiCluster } from "../../../shared/kubernetes/api/api-cluster.ts";
import { QUEUE_NAME } from "../../../shared/kubernetes/objects/kueue-workload.ts";
import { labelsSchema, text } from "../../../shared/kubernetes/objects/meta.ts";
import { type Node, parseNode } from "../../../shared/kubernetes/objects/node.ts";
import { placementOf, podSpecSchema } from "../../../shared/kubernetes/objects/placement.ts";
import { NODES, PODS } from "../../../shared/kubernetes/objects/resource.ts";
import { makerOf } from "../../../shared/waits/links/operators-object.ts";
import { FORBIDDEN, unlessForbidden } from "../../connect.ts";
import type { Check } from "./check.ts";
import { checkReference } from "./check-reference.ts";
import { dryRun } from "./dry-run.ts";
import { type PodTemplate, podTemplatesIn } from "./pod-templates.ts";
import { type Reference, referencesIn } from "./references.ts";

/** An object as it is submitted. It has no UID yet, and perhaps no name. */
export const manifestSchema = z.looseObject({
  apiVersion: z.string(),
  kind: z.string(),
  metadata: z.looseObject({ name: text, generateName: text, namespace: text, labels: labelsSchema }),
});
export type Manifest = z.infer<typeof manifestSchema>;

export const nameOfManifest = ({ metadata }: Manifest) => metadata.name ?? metadata.generateName ?? "";

/** Of references, and of pod templates. Each costs a request. */
export const MAX_CHECKS = 200;

/** Checks what the pods of jobs will need, with the caller's own rights. */
export class NeedsChecker {
  readonly #cluster: ApiCluster;
  readonly #supplied: Manifest[];
  #nodes: Promise<Node[] | typeof FORBIDDEN> | undefined;

  /** @param supplied the objects that will be submitted together with the jobs. */
  constructor(cluster: ApiCluster, supplied: Manifest[] = []) {
    this.#cluster = cluster;
    this.#supplied = supplied;
  }

  async check(job: Manifest, namespace: string): Promise<Check[]> {
    const queue = job.metadata.labels?.[QUEUE_NAME];
    const references = [
      ...(queue ? [{ kind: "LocalQueue", name: queue, keys: [] } satisfies Reference] : []),
      ...referencesIn(job.spec).filter(({ name }) => !makerOf(name, { ...job, name: nameOfManifest(job) })),
    ];
    const templates = podTemplatesIn(job);
    if (references.length > MAX_CHECKS || templates.length > MAX_CHECKS)
      return [
        { what: "Its pods", result: "unchecked", detail: `it has over ${MAX_CHECKS} references or pod templates` },
      ];

    const checks = await Promise.all(
      references.map((one) => checkReference(this.#cluster, namespace, one, this.#findSupplied(one, namespace))),
    );
    // The API server stops at the first of these that is absent, which would hide whatever else it objects to.
    const isAbsent = (kind: Reference["kind"], name: unknown) =>
      typeof name === "string" &&
      (this.#findSupplied({ kind, name }, namespace) !== undefined ||
        checks.some(({ what, result }) => what === `${kind} ${name}` && result === "problem"));
    for (const { spec, ...template } of templates) {
      const present = {
        ...spec,
        ...(isAbsent("ServiceAccount", spec.serviceAccountName ?? spec.serviceAccount) && {
          serviceAccountName: undefined,
          serviceAccount: undefined,
        }),
        ...(isAbsent("PriorityClass", spec.priorityClassName) && { priorityClassName: undefined }),
        ...(isAbsent("RuntimeClass", spec.runtimeClassName) && { runtimeClassName: undefined }),
      };
      checks.push(...(await this.#checkPod({ ...template, spec: present }, namespace, queue !== undefined)));
    }
    if (templates.length > 0) return checks;
    const detail = "the job's spec has no whole pod template, so there is no dry run and no check for a node";
    return [...checks, { what: "Its pods", result: "unchecked", detail }];
  }

  #findSupplied({ kind, name }: Pick<Reference, "kind" | "name">, namespace: string): Manifest | undefined {
    return this.#supplied.find(
      ({ metadata, ...object }) =>
        object.kind === kind && metadata.name === name && (metadata.namespace ?? namespace) === namespace,
    );
  }

  async #checkPod({ role, metadata, spec }: PodTemplate, namespace: string, isQueued: boolean): Promise<Check[]> {
    const pod = role ? `pod ${role}` : "the pod";
    const body = { apiVersion: "v1", kind: "Pod", metadata: { ...metadata, generateName: "dry-run-" }, spec };
    const { created = body, ...outcome } = await dryRun(this.#cluster, PODS, namespace, body);
    return [
      { what: `A dry run of ${pod}`, ...outcome },
      { what: `A node for ${pod}`, ...(await this.#checkFit(created, isQueued)) },
    ];
  }

  /** `pod` has the defaults and tolerations that admission adds, if the dry run passed. */
  async #checkFit(pod: unknown, isQueued: boolean): Promise<Omit<Check, "what">> {
    const spec = z.object({ spec: podSpecSchema }).safeParse(pod).data?.spec;
    if (!spec) return { result: "unchecked", detail: "its template is not valid" };
    this.#nodes ??= unlessForbidden(this.#cluster.list(NODES, { cached: true }, parseNode));
    const nodes = await this.#nodes;
    if (nodes === FORBIDDEN) return { result: "unchecked", detail: "you may not list nodes" };
    if (nodes.length === 0) return { result: "unchecked", detail: "the cluster has no node now" };
    // At admission Kueue adds the tolerations of the flavor that it chooses.
    const placement = { ...placementOf(spec), ...(isQueued && { tolerations: [{ operator: "Exists" }] }) };
    const miss = nearestMiss(placement, nodes);
    if (nodes.some((node) => couldFit(placement, node))) return { result: "ok" };
    if (!miss)
      return {
        result: "warning",
        detail: "no node has all that the pod asks for, unless Karpenter or a DRA driver adds it",
      };
    const remedy = "Change what the pod asks for, unless an autoscaler can add such a node.";
    return {
      result: "problem",
      detail: `the pod ${miss.replace(/^no node meets its/, "finds no node that meets its")}`,
      remedy,
    };
  }
}
