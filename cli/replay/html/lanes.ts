import { startSignal } from "../../../shared/classifier/detectors/start-errors.ts";
import { diagnoseContainer, diagnosePodEvent, isBareBackOff } from "../../../shared/classifier/messages/diagnose.ts";
import { inferredJobOf, ownerOfPod } from "../../../shared/kinds/inferred.ts";
import { kindOf } from "../../../shared/kinds/registry.ts";
import { parseKubeEvent } from "../../../shared/kubernetes/objects/kube-event.ts";
import { parseMeta } from "../../../shared/kubernetes/objects/meta.ts";
import { type Pod, parsePod, type Run } from "../../../shared/kubernetes/objects/pod.ts";
import { failedContainer, isRunning, latestRun, podHasStarted } from "../../../shared/kubernetes/objects/pod-facts.ts";
import { EVENTS, PODS, type Resource } from "../../../shared/kubernetes/objects/resource.ts";
import type { Pattern, Policy } from "../../../shared/policy/schema.ts";
import type { Stored } from "../../../simulator/table.ts";

export interface State {
  is: "waiting" | "blocked" | "crashed" | "running" | "done" | "exited" | "gone";
  label: string;
}

/** A pod's states, and those of its successors of the same name. Each lasts until the next. */
export interface Lane {
  name: string;
  nodes: Set<string>;
  states: (State & { from: number })[];
}

interface Owner {
  lanes: Map<string, Lane>;
  inner: Set<Owner>;
}

const STARTING: State = { is: "waiting", label: "Starting" };

/** Keeps what every job's pods went through, since any job may yet get stuck. */
export class Lanes {
  readonly #owners = new Map<string, Owner>();
  readonly #present = new Map<string, { lane: Lane; owner: Owner }>();
  readonly #policy: Policy;
  readonly #patterns: Pattern[];

  constructor(policy: Policy) {
    this.#policy = policy;
    this.#patterns = policy.patterns ?? [];
  }

  /** With the lanes of its parts and its child. */
  of(jobUid: string): Lane[] {
    const owners = new Set([this.#owner(jobUid)]);
    for (const owner of owners) for (const inner of owner.inner) owners.add(inner);
    return [...owners].flatMap(({ lanes }) => [...lanes.values()]);
  }

  readonly onChange = (resource: Resource, object: Stored, deleted: boolean, now: number): void => {
    if (resource === PODS) this.#pod(parsePod(object), deleted, now);
    else if (resource === EVENTS && !deleted) this.#event(object, now);
    else if (kindOf(resource, this.#policy)) {
      const { uid, owner } = parseMeta(object);
      if (owner) this.#owner(owner.uid).inner.add(this.#owner(uid));
    }
  };

  #owner(uid: string): Owner {
    const owner = this.#owners.get(uid) ?? { lanes: new Map(), inner: new Set() };
    this.#owners.set(uid, owner);
    return owner;
  }

  #pod(pod: Pod, deleted: boolean, now: number): void {
    const { uid, name } = pod.meta;
    const ref = ownerOfPod(pod);
    const job = ref && kindOf(ref, this.#policy) ? ref : inferredJobOf(pod, this.#policy);
    // A Spark driver owns its executors.
    const owner = (this.#present.get(uid) ?? this.#present.get(ref?.uid ?? ""))?.owner ?? (job && this.#owner(job.uid));
    if (!owner) return;
    const lane = owner.lanes.get(name) ?? { name, nodes: new Set<string>(), states: [] };
    owner.lanes.set(name, lane);
    if (pod.node) lane.nodes.add(pod.node);
    enter(lane, deleted ? { is: "gone", label: "" } : stateOf(pod, lane.states.at(-1), this.#patterns), now);
    if (deleted) this.#present.delete(uid);
    else this.#present.set(uid, { lane, owner });
  }

  /** Volume and sandbox errors show only in Events. */
  #event(object: Stored, now: number): void {
    const event = parseKubeEvent(object);
    const lane = event.warning ? this.#present.get(event.about)?.lane : undefined;
    const cause = lane?.states.at(-1)?.label === STARTING.label && diagnosePodEvent(event, this.#patterns)?.cause;
    if (lane && cause) enter(lane, { is: "blocked", label: cause }, now);
  }
}

function enter({ states }: Lane, state: State, now: number): void {
  if (states.at(-1)?.label !== state.label) states.push({ ...state, from: now });
}

function stateOf(pod: Pod, before: State | undefined, patterns: Pattern[]): State {
  const blocked = before?.is === "blocked" ? before : undefined;
  if (pod.phase === "Succeeded") return { is: "done", label: "Succeeded" };
  if (pod.phase === "Failed") return { is: "exited", label: describeFailure(pod) };
  if (pod.meta.deletedAt !== undefined) return { is: "waiting", label: "Terminating" };
  if (pod.nodeLostAt !== undefined) return { is: "blocked", label: "NodeLost" };
  for (const container of pod.containers) {
    const signal = startSignal(container);
    const cause = signal && diagnoseContainer(signal, patterns)?.cause;
    if (signal && cause) return (isBareBackOff(signal) && blocked) || { is: "blocked", label: cause };
    const run = isRunning(container) ? undefined : latestRun(container);
    if (!run?.exitCode) continue;
    const exit = exitOf(run);
    return { is: "crashed", label: container.restarts > 0 ? `${exit}, restart ${container.restarts}` : exit };
  }
  if (podHasStarted(pod)) return { is: "running", label: "Running" };
  if (!pod.node) return { is: "waiting", label: pod.gated ? "Gated" : "Unscheduled" };
  return pod.containers.some(isRunning) ? { is: "waiting", label: "Initializing" } : (blocked ?? STARTING);
}

const exitOf = ({ reason, exitCode }: Run) => (reason && reason !== "Error" ? reason : `Exit ${exitCode}`);

function describeFailure(pod: Pod): string {
  const run = failedContainer(pod)?.run;
  return ["Failed", pod.reason || (run && exitOf(run))].filter(Boolean).join(": ");
}
