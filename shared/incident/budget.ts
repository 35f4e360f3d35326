import type { QueuePosition } from "../../events/change.ts";

/** A job that has been acted on. `team` stands for its namespace. */
export interface Spending {
  uid: string;
  team: string;
  at: number;
}

export interface Budget {
  jobs: number;
  window: number;
}

/** A fifth of the budget is kept for namespaces that have used none of it. The namespaces that need more share the rest. */
function sharesOf({ jobs }: Budget, position: QueuePosition | undefined) {
  const common = jobs - Math.floor(jobs / 5);
  return { common, share: Math.max(1, Math.floor(common / Math.max(1, position?.namespaces ?? 1))) };
}

/** Whether the jobs ahead of this one need a whole window of the namespace's share. */
export const isFarBack = (budget: Budget, position: QueuePosition | undefined) =>
  (position?.ahead ?? 0) >= sharesOf(budget, position).share;

/** When a job that is due at `dueAt` may be acted on, if each job ahead of it in its namespace uses a slot first. */
export function slotOf(
  spent: Spending[],
  { uid, team }: Omit<Spending, "at">,
  budget: Budget,
  position: QueuePosition | undefined,
  dueAt: number,
): number {
  const { jobs, window } = budget;
  if (jobs === 0) return dueAt + window;
  const others = spent.filter((other) => other.uid !== uid && dueAt - other.at < window).sort((a, b) => a.at - b.at);
  const own = others.filter((other) => other.team === team);
  const { common, share } = sharesOf(budget, position);
  const place = own.length + (position?.ahead ?? 0);
  const ownSlot = (own[place % share]?.at ?? dueAt) + Math.floor(place / share) * window;
  const mustExpire = others.at(-(place === 0 ? jobs : common));
  return Math.max(dueAt, place < share ? dueAt : ownSlot, mustExpire ? mustExpire.at + window : dueAt);
}
