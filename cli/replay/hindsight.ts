import type { Problem } from "../../events/published.ts";
import { type Declarations, kindOf } from "../../shared/kinds/registry.ts";
import { type Pod, parsePod } from "../../shared/kubernetes/objects/pod.ts";
import { podHasStarted } from "../../shared/kubernetes/objects/pod-facts.ts";
import { PODS, type Resource } from "../../shared/kubernetes/objects/resource.ts";
import type { Stored } from "../../simulator/table.ts";

interface Failure {
  jobUid: string;
  /** The UIDs of its pods that have yet to start. */
  unstarted: Set<string>;
  onRecovery(at: number): void;
}

/** Tells from the rest of a recording whether a job that the replay failed could have gone on. */
export class Hindsight {
  /** By the UID of the job, and of each pod that it waits for. */
  readonly #failures = new Map<string, Failure>();
  readonly #policy: Declarations;

  constructor(policy: Declarations) {
    this.#policy = policy;
  }

  /** Calls `onRecovery` once: when the job succeeds, or when every pod that was pending at the failure has started. */
  follow({ job, cause, class: causeClass, pods }: Problem, ended: Pod[], onRecovery: Failure["onRecovery"]): void {
    // The job's owner set the deadline, so a later start is of no use.
    if (cause === "StartDeadlineExceeded") return;
    const unstarted = ended.filter((pod) => pod.phase !== "Succeeded" && !podHasStarted(pod));
    // A start proves nothing of a pod that crashes or hangs.
    const lacksStart = causeClass !== "crashing" && unstarted.some(({ meta }) => meta.name === pods[0]?.name);
    const awaited = lacksStart ? unstarted.map(({ meta }) => meta.uid) : [];
    const failure = { jobUid: job.uid, unstarted: new Set(awaited), onRecovery };
    for (const uid of [job.uid, ...failure.unstarted]) this.#failures.set(uid, failure);
  }

  readonly onRecordedAfterWrite = (resource: Resource, object: Stored, now: number): void => {
    const { uid } = object.metadata;
    const failure = this.#failures.get(uid);
    if (!failure) return;
    const state = this.#stateOf(resource, object, failure);
    if (state === "started") failure.unstarted.delete(uid);
    if (state === "succeeded" || (state === "started" && failure.unstarted.size === 0)) failure.onRecovery(now);
    else if (state !== "failed") return;
    for (const [key, other] of this.#failures) if (other === failure) this.#failures.delete(key);
  };

  #stateOf(resource: Resource, object: Stored, { jobUid, unstarted }: Failure): string | undefined {
    if (resource !== PODS) return kindOf(resource, this.#policy)?.parse(object).state.is;
    const pod = parsePod(object);
    if (unstarted.has(pod.meta.uid)) return podHasStarted(pod) ? "started" : undefined;
    // A bare pod is its own job.
    return pod.meta.uid === jobUid && pod.phase === "Succeeded" ? "succeeded" : undefined;
  }
}
