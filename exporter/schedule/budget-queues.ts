import type { QueuePosition } from "../../events/change.ts";
import type { WatchedIncident } from "../watch/incidents.ts";

interface Entry {
  uid: string;
  dueAt: number;
}

/** For each namespace, the jobs that wait for the budget, in the order in which their actions fall due. */
export class BudgetQueues {
  readonly #queues = new Map<string, Entry[]>();
  /** The jobs whose last message said that others were ahead. */
  readonly #wereBehind = new Set<string>();

  /** Returns the job that is now first in the namespace, if that job does not know it yet. */
  update({ job }: WatchedIncident, formerDueAt: number | undefined, dueAt: number | undefined): Entry | undefined {
    const { namespace, uid } = job;
    const queue = this.#queues.get(namespace) ?? [];
    const wasFirst = queue[0]?.uid === uid;
    if (formerDueAt !== undefined) queue.splice(indexOf(queue, { uid, dueAt: formerDueAt }), 1);
    if (dueAt === undefined) this.#wereBehind.delete(uid);
    else queue.splice(indexOf(queue, { uid, dueAt }), 0, { uid, dueAt });
    if (queue.length > 0) this.#queues.set(namespace, queue);
    else this.#queues.delete(namespace);
    // The jobs ahead of this one may have left while it was being checked.
    const moved = dueAt === undefined ? wasFirst : queue[0]?.uid === uid && this.#wereBehind.has(uid);
    return moved ? queue[0] : undefined;
  }

  /** The position to put in a message about the job. */
  positionOf({ job: { namespace, uid }, dueAt }: WatchedIncident, now: number): QueuePosition | undefined {
    if (dueAt === undefined) return undefined;
    // A namespace's first job is served from the reserve, so the namespace needs a share only once a second is due.
    const competing = [...this.#queues].filter(
      ([other, queue]) => other !== namespace && (queue[1]?.dueAt ?? now + 1) <= now,
    );
    const ahead = indexOf(this.#queues.get(namespace) ?? [], { uid, dueAt });
    if (ahead > 0) this.#wereBehind.add(uid);
    else this.#wereBehind.delete(uid);
    return { ahead, namespaces: competing.length + 1 };
  }
}

/** How many entries come before this one. */
function indexOf(queue: Entry[], { uid, dueAt }: Entry): number {
  let [low, high] = [0, queue.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    const other = queue[middle];
    if (other && (other.dueAt < dueAt || (other.dueAt === dueAt && other.uid < uid))) low = middle + 1;
    else high = middle;
  }
  return low;
}
