import * as z from "zod";
import type { QueuePosition } from "../../events/change.ts";
import type { JobRef } from "../../events/envelope.ts";
import type { Cluster } from "../kubernetes/api/cluster.ts";
import { retryOnConflict } from "../kubernetes/api/retry-on-conflict.ts";
import { type Meta, parseMeta, type StringMap, text, timeOf } from "../kubernetes/objects/meta.ts";
import { LEASES, type Target } from "../kubernetes/objects/resource.ts";
import type { Policy } from "../policy/schema.ts";
import { digest } from "../runtime/digest.ts";
import { MINUTE } from "../runtime/duration.ts";
import { isoOf } from "../runtime/instant.ts";
import { type Spending, slotOf } from "./budget.ts";

/** One Lease per installation holds the pause and the recent actions, so that a conditional write can guard both. */
export const LEASE_NAME = "unstick";
export const LEASE_LABEL = "unstick.dev/ledger";

const PAUSED_AT = "unstick.dev/paused-at";
/** A pause that ends by itself, for an uninstall. */
const PAUSED_UNTIL = "unstick.dev/paused-until";
const RESUMED_AT = "unstick.dev/resumed-at";
const ACTIONS = "unstick.dev/actions";
const QUARANTINED = "unstick.dev/quarantined";

export interface ControlLease {
  /** Absent until the Lease exists. */
  version: string | undefined;
  paused: boolean;
  /** With `unstick pause`, which lasts until `unstick resume`. */
  pausedByHand?: boolean;
  /** The end of the pause that an uninstall sets. */
  pausedUntil?: number;
  resumedAt: number | undefined;
  /** The last heartbeat. Only an `unstick run` that enforces has one. */
  renewedAt?: number | undefined;
  /** When each job was last acted on. */
  actions: Spending[];
  /** When each node was chosen for a taint, by its name. */
  quarantined: Map<string, number>;
}

const targetIn = (namespace: string): Target => ({ resource: LEASES, namespace, name: LEASE_NAME });

function controlOf(meta: Meta | undefined, now: number): ControlLease {
  const annotations = meta?.annotations ?? {};
  const timesIn = (key: string) =>
    new Map(
      Array.from((annotations[key] ?? "").matchAll(/([^\s=]+)=(\d+)/g), ([, name = "", at]) => [name, Number(at)]),
    );
  const pausedUntil = timeOf(annotations[PAUSED_UNTIL]) ?? 0;
  const pausedByHand = annotations[PAUSED_AT] !== undefined;
  return {
    version: meta?.version,
    paused: pausedByHand || now < pausedUntil,
    pausedByHand,
    pausedUntil,
    resumedAt: Math.max(timeOf(annotations[RESUMED_AT]) ?? 0, now < pausedUntil ? 0 : pausedUntil) || undefined,
    actions: Array.from(timesIn(ACTIONS), ([key, at]) => {
      const [uid = "", team = ""] = key.split("/").reverse();
      return { uid, team, at };
    }),
    quarantined: timesIn(QUARANTINED),
  };
}

/** Before its first write, an installation is not paused and has its whole budget. */
export const UNUSED_LEASE = controlOf(undefined, 0);

export async function readControlLease(cluster: Cluster, home: string, now = Date.now()): Promise<ControlLease> {
  const lease = await cluster.get(targetIn(home));
  if (!lease) return UNUSED_LEASE;
  return { ...controlOf(parseMeta(lease), now), renewedAt: timeOf(heartbeatSchema.parse(lease).spec?.renewTime) };
}

export const HEARTBEAT_EVERY = MINUTE;
const heartbeatSchema = z.object({ spec: z.object({ renewTime: text }).nullish() });

/** The write is unconditional, since no decision depends on the heartbeat. */
export async function renewControlLease(cluster: Cluster, home: string, now: number): Promise<void> {
  // A Lease's times must have six decimals.
  const spec = { renewTime: isoOf(now).replace("Z", "000Z") };
  await cluster.write({ verb: "patch", target: targetIn(home), body: { spec } });
}

async function annotate(
  cluster: Cluster,
  home: string,
  { version }: ControlLease,
  annotations: Record<string, string | null>,
) {
  const target = targetIn(home);
  if (version) {
    await cluster.write({ verb: "patch", target, body: { metadata: { resourceVersion: version, annotations } } });
    return;
  }
  const set: StringMap = Object.fromEntries(
    Object.entries(annotations).flatMap(([key, value]) => (value ? [[key, value]] : [])),
  );
  const metadata = { name: LEASE_NAME, namespace: home, labels: { [LEASE_LABEL]: "true" }, annotations: set };
  await cluster.write({ verb: "create", target, body: { apiVersion: LEASES.apiVersion, kind: LEASES.kind, metadata } });
}

/** Every function that acts writes this one Lease, so conflicts are common. */
const RETRIES = 13;

function amend<T>(cluster: Cluster, home: string, change: (control: ControlLease) => Promise<T>): Promise<T> {
  return retryOnConflict(async () => change(await readControlLease(cluster, home)), RETRIES);
}

/** Creates the Lease, so that `unstick pause` can find this installation before it has ever acted. */
export function createControlLease(cluster: Cluster, home: string): Promise<void> {
  return amend(cluster, home, async (control) => (control.version ? undefined : annotate(cluster, home, control, {})));
}

/** Resolves to false if the installation was already in that state. */
export function setPaused(cluster: Cluster, home: string, paused: boolean, now: number): Promise<boolean> {
  return amend(cluster, home, async (control) => {
    if (paused ? control.pausedByHand : !control.paused) return false;
    await annotate(
      cluster,
      home,
      control,
      paused ? { [PAUSED_AT]: isoOf(now) } : { [PAUSED_AT]: null, [PAUSED_UNTIL]: null, [RESUMED_AT]: isoOf(now) },
    );
    return true;
  });
}

export function pauseUntil(cluster: Cluster, home: string, until: number): Promise<void> {
  return amend(cluster, home, async (control) => {
    if (!control.pausedByHand) await annotate(cluster, home, control, { [PAUSED_UNTIL]: isoOf(until) });
  });
}

export type Reservation = { granted: true } | { granted: false; why: string; retryAt: number };

export const spenderOf = ({ uid, namespace }: JobRef) => ({ uid, team: digest(namespace, 8) });

/** Reserves a slot in the budget before an action. A job that already has a slot may be acted on again. */
export function reserveBudget(
  cluster: Cluster,
  home: string,
  { jobs, window }: Policy["budget"],
  job: JobRef,
  position: QueuePosition | undefined,
  now: number,
): Promise<Reservation> {
  if (jobs === "unlimited") return Promise.resolve({ granted: true });
  const spender = spenderOf(job);
  return amend<Reservation>(cluster, home, async (control) => {
    if (control.paused) return { granted: false, why: "unstick is paused", retryAt: now };
    const recent = control.actions.filter(({ at }) => now - at < window);
    const others = recent.filter(({ uid }) => uid !== job.uid);
    // The jobs ahead in the budget queue may have taken their slots since the queue was counted.
    const retryAt = slotOf(others, spender, { jobs, window }, position && { ...position, ahead: 0 }, now);
    if (retryAt > now && others.length === recent.length) return { granted: false, why: budgetSpent(jobs), retryAt };
    const entries = [...others, { ...spender, at: now }].map(({ team, uid, at }) => `${team}/${uid}=${at}`);
    await annotate(cluster, home, control, { [ACTIONS]: entries.join(" ") });
    return { granted: true };
  });
}

export const budgetSpent = (jobs: number) => `the budget of ${jobs} jobs is spent, or its namespace's share of it`;

/** Longer than a reserved taint takes to show in a list of the nodes. */
const RESERVATION_LASTS = 3 * MINUTE;

/**
 * Reserves a slot under the cap before a node is tainted. `objection` is given the nodes that other functions may be
 * tainting at this moment. Resolves to why the node may not be tainted, if so.
 */
export function reserveQuarantine(
  cluster: Cluster,
  home: string,
  node: string,
  objection: (reserved: string[]) => string | undefined,
  now: number,
): Promise<string | undefined> {
  return amend(cluster, home, async (control) => {
    const others = [...control.quarantined].filter(([name, at]) => name !== node && now - at < RESERVATION_LASTS);
    const why = control.paused ? "unstick is paused" : objection(others.map(([name]) => name));
    const entries = [...others, [node, now]].map(([name, at]) => `${name}=${at}`);
    if (!why) await annotate(cluster, home, control, { [QUARANTINED]: entries.join(" ") });
    return why;
  });
}
