// A job is marked before anything is suspended, and unmarked after all is resumed. So however many of a list's writes
// were made, a job that unstick has suspended can be found by its mark.

import type { Job } from "../kinds/job.ts";
import type { JobTree } from "../kinds/job-tree.ts";
import { type Fields, withValue } from "../kubernetes/objects/fields.ts";
import { ACTIVE_FIELD, type KueueWorkload } from "../kubernetes/objects/kueue-workload.ts";
import type { Meta } from "../kubernetes/objects/meta.ts";
import { hasEnded } from "../kubernetes/objects/pod-facts.ts";
import type { Resource, Write } from "../kubernetes/objects/resource.ts";
import { MINUTE } from "../runtime/duration.ts";
import { avoidancePatch, avoidedNodes } from "./avoid-nodes.ts";
import { formatMark, REQUEUED, type RequeueMark, type Suspension } from "./mark.ts";
import { ownWorkload } from "./queue-workload.ts";

/** Under Kueue this is about the Workload, and a job that only waits in its queue is not suspended. */
export const suspensionOf = (tree: JobTree): Suspension => (ownWorkload(tree) ?? tree.job).suspension;

/** A job can end while it is suspended, as when its controller was about to fail it. */
export const isOwedResume = (tree: JobTree) =>
  suspensionOf(tree) === "ours" && ["active", "suspended"].includes(tree.job.state.is);

/** For a job that is safe to requeue. On a job that unstick has suspended already, these only replace the mark. */
export function suspendWrites(tree: JobTree, mark: RequeueMark): Write[] {
  const { job } = tree;
  const workload = ownWorkload(tree);
  // Kueue would undo the job's own field while the Workload is admitted.
  if (workload) return [patchJob(job, marked({}, mark)), patchWorkload(workload, marked(active(false), mark))];
  return [patchJob(job, marked(withSuspend({}, job, true), mark))];
}

/** The job's pods will avoid `avoidNodes`, in place of any before. A job that is owed no resume is only unmarked. */
export function resumeWrites(tree: JobTree, avoidNodes: string[]): Write[] {
  if (!isOwedResume(tree)) return unmarkWrites(tree);
  const { job } = tree;
  const workload = ownWorkload(tree);
  const avoidance = avoidancePatch(job, avoidNodes);
  if (!workload) return [...job.beforeResume, patchJob(job, marked(withSuspend(avoidance, job, false), undefined))];

  // The templates cannot change until Kueue has suspended the job.
  const move = avoidance && job.suspension !== "none" ? [...job.beforeResume, patchJob(job, avoidance)] : [];
  return [...move, patchWorkload(workload, marked(active(true), undefined)), patchJob(job, marked({}, undefined))];
}

/** The least that resumes a job, for when the API server refuses more. Only a deadline that has passed needs `beforeResume`. */
export function plainResumeWrites(tree: JobTree, now: number): Write[] {
  const { beforeResume, oldDeadline = Number.POSITIVE_INFINITY } = tree.job;
  const writes = resumeWrites(tree, avoidedNodes(tree.job));
  return oldDeadline < now + MINUTE ? writes : writes.filter((write) => !beforeResume.includes(write));
}

/** Lets go of a job that somebody else has resumed or suspended. Empty if there is no mark. */
export function unmarkWrites(tree: JobTree): Write[] {
  const workload = ownWorkload(tree);
  const unmarked = marked({}, undefined);
  return [
    ...(workload && REQUEUED in workload.meta.annotations ? [patchWorkload(workload, unmarked)] : []),
    ...(tree.job.requeueMark ? [patchJob(tree.job, unmarked)] : []),
  ];
}

/**
 * The pods that a resume should wait for. Resumed sooner, a Job runs two pods for one index, and Kubeflow's operator
 * counts a dying pod as a failure. A pod on a dead node is never removed, so callers bound their wait.
 */
export const podsStillStopping = ({ pods }: JobTree) =>
  pods.filter((pod) => !hasEnded(pod) || pod.meta.deletedAt !== undefined);

const active = (value: boolean) => withValue({}, ACTIVE_FIELD, value);

function withSuspend(body: Fields | undefined, { kind, ref }: Job, value: boolean): Fields {
  if (!kind.suspendField) throw new Error(`A ${ref.kind} cannot be suspended.`);
  return withValue(body, kind.suspendField, value);
}

const marked = (body: Fields, mark: RequeueMark | undefined) =>
  withValue(body, ["metadata", "annotations", REQUEUED], mark ? formatMark(mark) : null);

const patchJob = ({ kind, meta }: Job, body: Fields) => patch(kind.resource, meta, body);
const patchWorkload = ({ resource, meta }: KueueWorkload, body: Fields) => patch(resource, meta, body);

function patch(resource: Resource, { namespace, name, version }: Meta, body: Fields): Write {
  const target = { resource, namespace, name };
  return { verb: "patch", target, body: withValue(body, ["metadata", "resourceVersion"], version) };
}
