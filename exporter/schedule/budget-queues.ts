import type { Line } from "../../events/change.ts";

interface Place {
  uid: string;
  dueAt: number;
}

/** For each namespace, the jobs that are to be acted on, in the order in which they fall due. */
export class BudgetQueues {
  readonly #lines = new Map<string, Place[]>();

  join(namespace: string, place: Place): void {
    const line = this.#lines.get(namespace) ?? [];
    line.splice(indexOf(line, place), 0, place);
    this.#lines.set(namespace, line);
  }

  /** Gives the UID of the job that has come to the front, if one has. */
  leave(namespace: string, place: Place): string | undefined {
    const line = this.#lines.get(namespace) ?? [];
    const index = indexOf(line, place);
    line.splice(index, 1);
    if (line.length === 0) this.#lines.delete(namespace);
    return index === 0 ? line[0]?.uid : undefined;
  }

  firstIn(namespace: string): string | undefined {
    return this.#lines.get(namespace)?.[0]?.uid;
  }

  placeOf(namespace: string, place: Place, now: number): Line {
    // One job alone is served from what is kept for it, and one that is not due takes nobody's share.
    const rivals = [...this.#lines].filter(
      ([other, line]) => other !== namespace && (line[1]?.dueAt ?? now + 1) <= now,
    );
    return { ahead: indexOf(this.#lines.get(namespace) ?? [], place), namespaces: rivals.length + 1 };
  }
}

/** How many places come before this one. */
function indexOf(line: Place[], { uid, dueAt }: Place): number {
  let [low, high] = [0, line.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    const other = line[middle];
    if (other && (other.dueAt < dueAt || (other.dueAt === dueAt && other.uid < uid))) low = middle + 1;
    else high = middle;
  }
  return low;
}
