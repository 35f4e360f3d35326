import { kindOf } from "../../shared/kinds/registry.ts";
import { stampOf } from "../../shared/kubernetes/objects/meta.ts";
import { PODS } from "../../shared/kubernetes/objects/resource.ts";
import { SECOND } from "../../shared/runtime/duration.ts";
import { IMAGE, statusesOf } from "./kubelet.ts";

/** A kubelet drops a dead connection within 45 s, and writes statuses again every 10 s. */
const KUBELET_CATCHES_UP = 55 * SECOND;

const API_VERSIONS = { Job: "batch/v1", PyTorchJob: "kubeflow.org/v1", Trial: "kubeflow.org/v1beta1" };
const ownedBy = ({ apiVersion, kind, name, uid }) => [{ apiVersion, kind, name, uid, controller: true }];

const avoidedBy = ({ spec }) =>
  spec.template?.spec.affinity?.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms[0].matchFields.flatMap(
    ({ values }) => values,
  ) ?? [];

export const isSuspended = ({ spec }) => Boolean((spec.runPolicy ?? spec).suspend);

export const refOf = ({ kind = "Job", namespace = "team", name, submittedAt = 0 }) => ({
  apiVersion: API_VERSIONS[kind],
  kind,
  namespace,
  name,
  uid: `uid-${kind}-${name}-${submittedAt}`,
});

function specOf({ kind = "Job", name, replicas = 1, backoffLimit = 100 }) {
  if (kind === "Trial") return { runSpec: { apiVersion: "batch/v1", kind: "Job", metadata: { name } } };
  if (kind === "PyTorchJob") return { runPolicy: { backoffLimit }, pytorchReplicaSpecs: { Worker: { replicas } } };
  const selector = { matchLabels: { "training.kubeflow.org/job-name": name } };
  return {
    parallelism: replicas,
    completions: replicas,
    completionMode: "Indexed",
    backoffLimit,
    selector,
    template: { spec: {} },
  };
}

/**
 * One job with its controller and kubelets, each of which takes its time. A batch Job's controller counts a deleted pod
 * before it lets it go, and deletes the pods of a failed Job. Kubeflow's does neither. Katib's misses everything.
 */
export class ModelJob {
  /** The truth that an incident's count may not exceed: each pod's restarts, and one for each pod lost. */
  retries = new Map();
  #generations = new Map();
  #counted = new Set();
  #stopping = new Set();
  resumedTooSoon = false;
  #pending = false;

  constructor(plan, world) {
    Object.assign(this, { plan, world, cluster: world.cluster, timeline: world.timeline, ref: refOf(plan) });
    this.resource = kindOf(this.ref).resource;
  }

  submit() {
    const { apiVersion, kind, ...identity } = this.ref;
    const ownerReferences = this.plan.parent && ownedBy(refOf(this.plan.parent));
    const metadata = { ...identity, ownerReferences, creationTimestamp: this.#stamp() };
    const status = { startTime: this.#stamp(), failed: 0, conditions: [] };
    this.cluster.put(this.resource, { apiVersion, kind, metadata, spec: specOf(this.plan), status });
    if (this.plan.deletedAfter) this.world.writeAfter(this.plan.deletedAfter, () => this.#collect());
  }

  object = () =>
    this.cluster
      .table(this.resource)
      .select({})
      .find(({ metadata }) => metadata.uid === this.ref.uid);
  pods = () => this.cluster.table(PODS).select({ labels: [`owner=${this.ref.uid}`] });

  /** Some client writes the job and its pods, so that every version read earlier is out of date. */
  touch() {
    if (this.object()) this.cluster.put(this.resource, this.object());
    for (const pod of this.pods()) this.cluster.put(PODS, pod);
  }

  changed() {
    if (this.#pending || this.ref.kind === "Trial") return;
    this.#pending = true;
    this.world.writeAfter(this.timeline.upTo(this.timeline.pick([20, 200, 3 * SECOND])), () => {
      this.#pending = false;
      if (this.object()) this.#sync();
    });
  }

  #sync() {
    const isBatch = this.ref.kind === "Job";
    const over = ({ metadata, status }) => metadata.deletionTimestamp || status.phase === "Failed";
    if (isSuspended(this.object())) return this.#whileSuspended();
    if (this.pods().some(({ metadata }) => this.#stopping.has(metadata.uid))) this.resumedTooSoon = true;
    if (!this.object().status.startTime) this.#setStatus({ startTime: this.#stamp() });
    const uncounted = this.pods().filter((pod) => over(pod) && !this.#counted.has(pod.metadata.uid));
    if (isBatch && uncounted.length > 0) this.#count(uncounted);
    for (const pod of this.pods()) if (pod.metadata.deletionTimestamp) this.cluster.remove(PODS, pod);

    const live = this.pods().filter((pod) => !over(pod));
    const { conditions } = this.object().status;
    if (conditions.length === 0) {
      for (let index = 0; index < (this.plan.replicas ?? 1); index++)
        if (!live.some(({ metadata }) => metadata.labels.index === `${index}`)) this.#createPod(index);
    } else if (isBatch && live.length > 0) {
      for (const pod of live) this.#requestDeletion(pod);
    } else if (isBatch && conditions.length === 1) {
      this.#setStatus({ conditions: [...conditions, { ...conditions[0], type: "Failed" }] });
      if (this.plan.ttl !== undefined) this.world.writeAfter(this.plan.ttl, () => this.#collect());
    }
  }

  /** Its pods count for nothing, and take their time to stop. */
  #whileSuspended() {
    for (const pod of this.pods().filter(({ metadata }) => !this.#stopping.has(metadata.uid))) {
      this.#stopping.add(pod.metadata.uid);
      this.#requestDeletion(pod);
      this.world.writeAfter(this.timeline.upTo(30 * SECOND), () => this.cluster.remove(PODS, pod));
    }
  }

  #count(pods) {
    for (const { metadata } of pods) this.#counted.add(metadata.uid);
    const { spec, status } = this.object();
    const failed = this.#counted.size;
    const verdict = { type: "FailureTarget", status: "True", reason: "BackoffLimitExceeded", message: "too many" };
    const givesUp = status.conditions.length === 0 && failed > spec.backoffLimit;
    this.#setStatus({ failed, ...(givesUp && { conditions: [{ ...verdict, lastTransitionTime: this.#stamp() }] }) });
  }

  #setStatus(status) {
    const job = this.object();
    this.cluster.put(this.resource, { ...job, status: { ...job.status, ...status } });
  }

  #collect() {
    const job = this.object();
    if (job) this.cluster.remove(this.resource, job);
    for (const pod of this.pods()) this.cluster.remove(PODS, pod);
  }

  #requestDeletion(pod) {
    this.cluster.put(PODS, { ...pod, metadata: { ...pod.metadata, deletionTimestamp: this.#stamp() } });
  }

  #createPod(index) {
    const generation = this.#generations.get(index) ?? 0;
    this.#generations.set(index, generation + 1);
    // Kubeflow gives a replica's every pod the same name.
    const name = [this.ref.name, index, ...(this.ref.kind === "Job" ? [generation] : [])].join("-");
    const uid = `${this.ref.uid}-${index}-${generation}`;
    const labels = {
      owner: this.ref.uid,
      index: `${index}`,
      "batch.kubernetes.io/job-completion-index": `${index}`,
      "training.kubeflow.org/job-name": this.ref.name,
      "training.kubeflow.org/replica-index": `${index}`,
    };
    const ownerReferences = ownedBy(this.ref);
    const { namespace } = this.ref;
    const metadata = { namespace, name, uid, labels, ownerReferences, creationTimestamp: this.#stamp() };
    const restartPolicy = this.plan.restartPolicy ?? "OnFailure";
    const nodeName =
      this.plan.nodes?.[index].find((name) => ![...this.world.tainted(), ...avoidedBy(this.object())].includes(name)) ??
      `node-${uid}`;
    const spec = { nodeName, restartPolicy, containers: [{ name: "main", image: this.plan.image ?? IMAGE }] };
    const current = () => this.pods().find((pod) => pod.metadata.uid === uid && !pod.metadata.deletionTimestamp);
    const show = ([{ status, lost }, ...later]) => {
      this.retries.set(uid, status.containerStatuses[0].restartCount + (lost ? 1 : 0));
      if (lost) return this.#requestDeletion(current());
      this.cluster.put(PODS, { apiVersion: "v1", kind: "Pod", metadata, spec, status });
      if (later.length > 0)
        this.world.writeAfter(later[0].time - this.timeline.now, () => current() && show(later), KUBELET_CATCHES_UP);
    };
    show(statusesOf(this.plan.outcome(index, generation, nodeName), this.object(), this.timeline.now));
  }

  #stamp() {
    return stampOf(this.timeline.now);
  }
}
