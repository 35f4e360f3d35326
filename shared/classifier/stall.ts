import type { Expectation, Job, Kind } from "../kinds/job.ts";
import type { JobTree } from "../kinds/job-tree.ts";
import { kindOf } from "../kinds/registry.ts";
import type { Pod } from "../kubernetes/objects/pod.ts";
import { hasEnded, isLive, podHasStarted } from "../kubernetes/objects/pod-facts.ts";
import { groupBy } from "../runtime/group-by.ts";

/** Terminating and failed pods have no stage. An `exited` pod still shows as Running, but its main container has failed. */
export type PodStage = "gated" | "starting" | "working" | "exited" | "succeeded";

export function stageOf(pod: Pod): PodStage | undefined {
  if (pod.phase === "Succeeded") return "succeeded";
  if (!isLive(pod)) return undefined;
  // An unhealthy kubelet, or a sidecar, may keep the phase at Running after the main containers end.
  if (pod.phase === "Running" && pod.restartPolicy !== "Always") {
    const mains = pod.containers.filter(({ role }) => role === "main");
    const codes = mains.map(({ state }) => (state.is === "terminated" ? state.run.exitCode : undefined));
    if (codes.every((code) => code === 0)) return "succeeded";
    if (pod.restartPolicy === "Never" && (codes[0] || !codes.includes(undefined))) return "exited";
  }
  return pod.gated ? "gated" : podHasStarted(pod) ? "working" : "starting";
}

/** A job or a part, with its own pods counted by stage. The exporter keeps these up to date, and a check counts afresh. */
export interface Counts extends Record<PodStage, number> {
  kind: Kind;
  name: string;
  state: string;
  expects: Expectation;
  inner: Counts[] | undefined;
}

export interface JobCounts extends Counts {
  gang: boolean;
  /** The job's status between two attempts. */
  between: string | undefined;
  /** A pod whose success should end the job has succeeded. */
  lastPodDone: boolean;
  /** Another job runs on this job's behalf, and is checked separately. */
  hasChild: boolean;
  /** Kueue holds quota for the job. */
  isAdmitted: boolean;
  /** One of the job's pods has run since its status began to say that it is queued. The pod may be gone. */
  ranWhileQueued: boolean;
}

export interface Stall {
  cause: "NoProgress" | "NotReconciled" | "NotResumed" | "WorkFinished" | "PodsOutliveJob";
  detail: string;
  /** The job counts as stalled only because the part that should end the job has ended. */
  byPart?: true;
}

const isOver = ({ state }: Counts) => state === "succeeded" || state === "failed";
const liveIn = ({ gated, starting, working }: Counts) => gated + starting + working;
const plural = (count: number, noun: string) => `${count} ${noun}${count === 1 ? "" : "s"}`;

function* partsOf({ kind, inner }: Counts): Generator<Counts> {
  for (const part of inner ?? []) if (kind.contains.includes(part.kind.resource)) yield* [part, ...partsOf(part)];
}

/**
 * Why the job is making no progress, if it is not. Works on counts, so that the exporter can test every job without a
 * request. The caller times the stall.
 */
export function stallOf(job: JobCounts): Stall | undefined {
  const { state, expects, between, kind } = job;
  if (between)
    return { cause: expects.workDone ? "WorkFinished" : "NoProgress", detail: `its status has stayed ${between}` };
  if (state === "suspended" && job.isAdmitted)
    return { cause: "NotResumed", detail: "Kueue has admitted the job, and it is still suspended" };
  if (expects.waitsFor || (state !== "active" && state !== "succeeded")) return undefined;
  const all = job.inner ? [job, ...partsOf(job)] : [job];
  const total = (count: (owner: Counts) => number) => all.reduce((sum, owner) => sum + count(owner), 0);
  const live = total(liveIn);
  if (state === "succeeded")
    return live > 0
      ? { cause: "PodsOutliveJob", detail: `it has succeeded, and ${plural(live, "pod")} of it still run` }
      : undefined;

  const finished = (how: string): Stall => ({ cause: "WorkFinished", detail: `${how}, and the job has not ended` });
  if (expects.workDone) return finished("its status says that its work succeeded");
  if (job.lastPodDone) return finished("the pod that should end it has succeeded");
  const decider = all.find((part) => part !== job && part.kind.resource === kind.endsWith.part && isOver(part));
  if (decider)
    return {
      cause: "NoProgress",
      detail: `its ${decider.kind.resource.kind} ${decider.name} has ${decider.state}, and the job has not ended`,
      byPart: true,
    };

  const hasPods = total((owner) => liveIn(owner) + owner.exited + owner.succeeded) > 0;
  const ignored = hasPods ? undefined : all.find(isIgnored);
  if (ignored) {
    const which = ignored === job ? "the job" : `its ${ignored.kind.resource.kind} ${ignored.name}`;
    const part = ignored.expects.parts?.find(({ count }) => count > 0)?.kind;
    const lacks = `no status${part ? `, no ${part}` : ""} and no pod`;
    return { cause: "NotReconciled", detail: `no controller has touched ${which}, which has ${lacks}` };
  }

  if (job.hasChild) {
    const [child] = job.inner ?? [];
    if (!child) return { cause: "NoProgress", detail: "the job that should run for it does not exist" };
    return child.state === "succeeded" ? finished(`its ${child.kind.resource.kind} has succeeded`) : undefined;
  }

  if (expects.queued && live === 0) {
    if (!job.ranWhileQueued || kind.origin === "inferred") return undefined;
    return {
      cause: "NoProgress",
      detail: "its status says that it waits to start, although its pods have run and are over",
    };
  }
  // A gate is a wait by design, until the pod's peers run and wait for it.
  if (live > 0 && live === total(({ gated }) => gated)) return undefined;
  const gatesBlock = job.gang && total(({ working }) => working) > 0;
  const short = all
    .filter(({ state, expects }) => state === "active" && !expects.waitsFor)
    .flatMap((owner) => shortfallOf(owner, owner === job, gatesBlock) ?? []);
  const succeeded = total((owner) => owner.succeeded);
  const done = succeeded > 0 && all.every((owner) => owner.state !== "active" || hasAllCompletions(owner));
  if (live === 0 && done) return finished("its pods have succeeded");
  const suspended = live === 0 && job.isAdmitted && all.find((part) => part.state === "suspended");
  if (suspended)
    return {
      cause: "NotResumed",
      detail: `Kueue has admitted the job, and its ${suspended.kind.resource.kind} ${suspended.name} is still suspended`,
    };
  if (live === 0 && all.some((part) => part.state === "suspended" || part.expects.waitsFor)) return undefined;
  const exited = total((owner) => owner.exited);
  if (exited > 0 && (live === 0 || short[0]))
    return {
      cause: "NoProgress",
      detail: `the main container has failed in ${plural(exited, "pod")} still called Running`,
    };
  const lack = live === 0 ? ["it has no pod, and none is on its way", missingPartOf(job, "its")] : [short[0]];
  const detail = [expects.standstill, ...lack].filter(Boolean).join("; ");
  return detail ? { cause: "NoProgress", detail } : undefined;
}

const isIgnored = ({ state, expects, inner }: Counts) => state === "active" && expects.untouched && !inner?.length;

/** The first of the objects that an owner should have made, and has not. `whose` is as in "its". */
function missingPartOf({ expects, inner = [] }: Counts, whose: string): string | undefined {
  for (const { kind, count, role } of expects.parts ?? []) {
    const made = inner.filter((part) => part.kind.resource.kind === kind && part.state !== "gone");
    const broken = made.filter(({ state }) => state === "ending" || state === "failed");
    if (made.length - broken.length >= count) continue;
    const [first] = broken;
    if (first)
      return `${whose} ${kind} ${first.name} ${first.state === "failed" ? "has failed" : "is being deleted"}, and has no successor`;
    const missing =
      count === 1
        ? `${whose} ${role ? `${role} ` : ""}${kind}`
        : `${count - made.length} of ${whose} ${count} ${kind}s`;
    return `the operator has not made ${missing}`;
  }
  return undefined;
}

function hasAllCompletions(owner: Counts): boolean {
  const { pods = 0, completions = pods } = owner.expects;
  return owner.succeeded >= completions && !missingPartOf(owner, "its");
}

function shortfallOf(owner: Counts, isJob: boolean, gatesBlock: boolean): string | undefined {
  const { pods = 0, refills } = owner.expects;
  const who = isJob ? "it" : `its ${owner.kind.resource.kind} ${owner.name}`;
  const missingPart = missingPartOf(owner, isJob ? "its" : `${owner.kind.resource.kind} ${owner.name}'s`);
  if (missingPart) return missingPart;
  const has = liveIn(owner) + (refills ? 0 : owner.succeeded);
  if (has < pods) return `${who} has ${has} of the ${plural(pods, "pod")} that it needs, and no other is on its way`;
  return gatesBlock && owner.gated > 0 && has - owner.gated < pods
    ? `${plural(owner.gated, "pod")} of it stay at a scheduling gate while the others run`
    : undefined;
}

/** A pod that is being deleted may belong to an earlier attempt, after which the job does queue again. */
export const hasRun = (pod: Pod) => pod.meta.deletedAt === undefined && (hasEnded(pod) || podHasStarted(pod));

/** Counts a job as it was read. `ranWhileQueued` is what the exporter has said of pods that are gone. */
export function countsOf({ job, parts, pods, child, queueWorkload }: JobTree, ranWhileQueued = false): JobCounts {
  const byOwner = groupBy([...parts, ...(child ? [child] : [])], ({ meta }) => meta.owner?.uid ?? "");
  const ownerUids = new Set(parts.map(({ meta }) => meta.uid));
  // A Spark driver owns its executors.
  const podsBy = groupBy(pods, ({ meta }) =>
    meta.owner && ownerUids.has(meta.owner.uid) ? meta.owner.uid : job.meta.uid,
  );
  const count = ({ kind, meta, state, expects }: Job): Counts => {
    const stages = groupBy(podsBy.get(meta.uid) ?? [], (pod) => stageOf(pod) ?? "");
    const of = (stage: PodStage) => stages.get(stage)?.length ?? 0;
    const stageCounts = {
      gated: of("gated"),
      starting: of("starting"),
      working: of("working"),
      exited: of("exited"),
      succeeded: of("succeeded"),
    };
    return {
      kind,
      name: meta.name,
      state: state.is,
      expects,
      inner: byOwner.get(meta.uid)?.map(count),
      ...stageCounts,
    };
  };
  return {
    ...count(job),
    expects: expectationOf(job),
    gang: job.gang,
    between: job.state.is === "suspended" ? job.state.between : undefined,
    lastPodDone: pods.some((pod) => endsJob(job.kind, pod)),
    hasChild: job.child !== undefined,
    isAdmitted: queueWorkload?.admittedAt !== undefined,
    ranWhileQueued: ranWhileQueued || pods.some(hasRun),
  };
}

export const endsJob = (kind: Kind, pod: Pod) =>
  stageOf(pod) === "succeeded" && (kind.endsWith.roles?.includes(kind.replicaOf(pod).role) ?? false);

/** If the child's kind is unknown its progress cannot be read, so the parent counts as waiting. */
export const expectationOf = ({ expects, child }: Job): Expectation =>
  child && !kindOf(child) ? { waitsFor: `its ${child.kind}` } : expects;
